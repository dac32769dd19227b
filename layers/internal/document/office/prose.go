package office

import (
	"strings"
)

// prose turns paragraphs, tables and drawings into text. Word and PowerPoint give
// those elements the same names.
type prose struct {
	archive   *archive
	relations relations // of the part that is being read

	// Only Word has these.
	marker func(paragraph *node) string // the bullet or number before it
	note   func(reference *node) string // the mark of a footnote or the like
}

// blocks returns the text of each paragraph, table and chart in n.
func (p *prose) blocks(n *node) []string {
	if n == nil || isLeftOut(n) {
		return nil
	}
	switch n.name {
	case "p":
		return p.paragraph(n)
	case "tbl":
		return nonEmpty(p.table(n))
	case "chart":
		return nonEmpty(p.chart(p.relations.byID[n.relationID("id")].target))
	case "relIds":
		return p.diagram(p.relations.byID[n.relationID("dm")].target)
	}
	var all []string
	for _, child := range shownChildren(n) {
		all = append(all, p.blocks(child)...)
	}
	return all
}

// isLeftOut reports whether an element holds nothing that a reader of the file sees.
func isLeftOut(n *node) bool {
	switch n.name {
	case "del", "moveFrom": // tracked changes
		return true
	case "pPr", "rPr", "rt": // formatting, and the pronunciation above a word
		return true
	case "r":
		return isOn(n.at("rPr", "vanish"))
	case "sp":
		kind := placeholder(n)
		return kind == "sldNum" || kind == "dt"
	}
	return false
}

func isOn(property *node) bool {
	value := property.attr("val")
	return property != nil && value != "0" && value != "false" && value != "off"
}

// shownChildren leaves out the copies of a drawing that are there for older programs.
func shownChildren(n *node) []*node {
	if n.name == "AlternateContent" && len(n.children) > 0 {
		return n.children[:1]
	}
	return n.children
}

// paragraph returns a paragraph's own text, and then that of the text boxes in it.
func (p *prose) paragraph(n *node) []string {
	var line strings.Builder
	boxes := p.writeRuns(&line, n)
	own := p.archive.count(strings.TrimSpace(line.String()))
	if p.marker != nil && (own != "" || n.at("pPr", "rPr", "del") == nil) {
		marker := p.marker(n) // an empty item takes a number too
		if own != "" {
			own = p.archive.count(marker) + own
		}
	}
	return append(nonEmpty(own), boxes...)
}

func (p *prose) writeRuns(line *strings.Builder, n *node) (boxes []string) {
	if isLeftOut(n) {
		return nil
	}
	if raised := raisedNumber(n); raised != "" {
		line.WriteString(raised)
		return nil
	}
	switch n.name {
	case "sym":
		line.WriteRune(symbol(n))
	case "checkBox":
		line.WriteRune(checkBox(n))
	case "t":
		line.Write(n.text)
	case "tab", "ptab":
		line.WriteByte('\t')
	case "br", "cr":
		line.WriteByte('\n')
	case "noBreakHyphen":
		line.WriteByte('-')
	case "footnoteReference", "endnoteReference", "commentReference":
		if p.note != nil {
			line.WriteString(p.note(n))
		}
	case "drawing", "txbxContent":
		return p.blocks(n)
	default:
		before, after := equationMarks(n)
		line.WriteString(before)
		for _, child := range shownChildren(n) {
			boxes = append(boxes, p.writeRuns(line, child)...)
		}
		line.WriteString(after)
	}
	return boxes
}

// table gives a line to each row, with bars between the cells.
func (p *prose) table(n *node) string {
	const maxSpan = 63 // Word's most columns
	var lines []string
	for _, row := range n.find("tr") {
		if row.at("trPr", "del") != nil {
			continue
		}
		cells := make([]string, min(max(row.at("trPr", "gridBefore").intAttr("val", 0), 0), maxSpan))
		for _, cell := range row.find("tc") {
			cells = append(cells, oneLine(p.blocks(cell)))
			for range min(cell.at("tcPr", "gridSpan").intAttr("val", 1), maxSpan) - 1 {
				cells = append(cells, "")
			}
		}
		if strings.Join(cells, "") != "" {
			p.archive.count(strings.Repeat(" | ", len(cells)-1)) // the cells' own text has been counted
			lines = append(lines, strings.TrimSpace(strings.Join(cells, " | ")))
		}
	}
	return strings.Join(lines, "\n")
}

// chart gives a chart's titles, and a line of values for each series.
func (p *prose) chart(part string) string {
	var lines []string
	plain := prose{archive: p.archive}
	p.archive.each(part, func(n *node) {
		if n.name == "title" {
			lines = append(lines, plain.blocks(n)...)
		} else {
			lines = append(lines, nonEmpty(p.series(n))...)
		}
	}, "title", "ser")
	return strings.Join(lines, "\n")
}

func (p *prose) series(n *node) string {
	labels := map[string]string{}
	for _, point := range append(n.at("cat").find("pt"), n.at("xVal").find("pt")...) {
		if labels[point.attr("idx")] == "" { // an outer level of labels comes later
			labels[point.attr("idx")] = point.at("v").content()
		}
	}
	var values []string
	for _, point := range append(n.at("val").find("pt"), n.at("yVal").find("pt")...) {
		value := labels[point.attr("idx")] + " " + numberFormat{}.show(point.at("v").content(), false)
		values = append(values, p.archive.count(strings.TrimSpace(value)))
	}
	line := strings.Join(values, ", ")
	if names := n.at("tx").find("v"); len(names) > 0 {
		line = names[0].content() + ": " + line
	}
	return line
}

// diagram returns the text of SmartArt.
func (p *prose) diagram(part string) []string {
	var all []string
	plain := prose{archive: p.archive}
	p.archive.each(part, func(n *node) { all = append(all, plain.blocks(n)...) }, "p")
	return all
}

func oneLine(blocks []string) string {
	return strings.Join(strings.Fields(strings.Join(blocks, " ")), " ")
}

func nonEmpty(text string) []string {
	if text == "" {
		return nil
	}
	return []string{text}
}
