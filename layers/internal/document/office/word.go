package office

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Section is a Word file's text from one heading to the next.
type Section struct {
	Level   int // from 1 to 9, or 0 for text that is under no heading
	Heading string
	Blocks  []string // its paragraphs and tables
}

// A wordFile is a Word file that is being read.
type wordFile struct {
	prose
	styles   map[string]*node // by their id
	lists    *lists
	notes    map[noteID]string
	marks    int      // how many notes have been referred to
	due      []string // the notes that the current paragraph refers to
	sections []Section
}

type noteID struct{ element, id string }

func readWord(a *archive, main string) []Section {
	related := a.relations(main)
	w := &wordFile{styles: map[string]*node{}, notes: map[noteID]string{}, sections: []Section{{}}}
	w.prose = prose{archive: a, relations: related, marker: w.listMarker, note: w.noteMark}
	a.eachKept(related.first("styles"), func(n *node) { w.styles[n.attr("styleId")] = n }, "style")
	w.lists = readLists(a, related.first("numbering"))
	plain := prose{archive: a}
	for _, kind := range []string{"footnote", "endnote", "comment"} {
		a.each(related.first(kind+"s"), func(n *node) {
			w.notes[noteID{kind + "Reference", n.attr("id")}] = oneLine(plain.blocks(n))
		}, kind)
	}

	a.each(main, w.add, "p", "tbl", "del", "moveFrom", "AlternateContent", "altChunk")

	var margins []string
	seen := map[string]bool{}
	for _, part := range related.all {
		if part.kind != "header" && part.kind != "footer" {
			continue
		}
		a.each(part.target, func(n *node) {
			line := oneLine(plain.blocks(n))
			isPageNumber := strings.Trim(line, "0123456789 ") == ""
			if !isPageNumber && !seen[line] {
				seen[line] = true
				margins = append(margins, line)
			}
		}, "hdr", "ftr")
	}
	if margins != nil {
		w.sections = append(w.sections, Section{Heading: "Headers and footers", Blocks: margins})
	}
	return w.sections
}

// add takes one element of the body.
func (w *wordFile) add(n *node) {
	if n.name == "altChunk" {
		w.archive.fail(errors.New("it embeds text in another format, which only Word converts; open it in Word and save it again"))
		return
	}
	blocks := w.blocks(n)
	if level := w.headingLevel(n); level > 0 && len(blocks) > 0 {
		w.sections = append(w.sections, Section{Level: level, Heading: oneLine(blocks[:1])})
		blocks = blocks[1:]
	}
	last := &w.sections[len(w.sections)-1]
	last.Blocks = append(last.Blocks, slices.Concat(blocks, w.due)...)
	w.due = nil
}

// stylesOf returns a paragraph's style, and then those that it is based on.
func (w *wordFile) stylesOf(paragraph *node) []*node {
	const maxStyles = 16 // they may form a circle
	var chain []*node
	style := w.styles[paragraph.at("pPr", "pStyle").attr("val")]
	for style != nil && len(chain) < maxStyles {
		chain = append(chain, style)
		style = w.styles[style.at("basedOn").attr("val")]
	}
	return chain
}

// property returns a paragraph's own property, or else its styles', or nil.
func (w *wordFile) property(paragraph *node, path ...string) *node {
	for _, holder := range append([]*node{paragraph}, w.stylesOf(paragraph)...) {
		if found := holder.at("pPr").at(path...); found != nil {
			return found
		}
	}
	return nil
}

// headingLevel returns 0 for an element that is no heading.
func (w *wordFile) headingLevel(n *node) int {
	const bodyText = 9
	if outline := w.property(n, "outlineLvl"); outline != nil {
		level := outline.intAttr("val", bodyText)
		if level < 0 || level >= bodyText {
			return 0
		}
		return level + 1
	}
	// A built-in style's id may be translated, but its name is not.
	names := []string{n.at("pPr", "pStyle").attr("val")}
	for _, style := range w.stylesOf(n) {
		names = append(names, style.at("name").attr("val"))
	}
	for _, name := range names {
		digits, isHeading := strings.CutPrefix(strings.ToLower(name), "heading")
		level, _ := strconv.Atoi(strings.TrimSpace(digits))
		if isHeading && level >= 1 && level <= 9 {
			return level
		}
	}
	if strings.EqualFold(names[min(1, len(names)-1)], "title") {
		return 1
	}
	return 0
}

func (w *wordFile) listMarker(paragraph *node) string {
	return w.lists.next(w.property(paragraph, "numPr", "numId").attr("val"), w.property(paragraph, "numPr", "ilvl").intAttr("val", 0))
}

// noteMark returns the mark of a note, whose text then follows the paragraph.
func (w *wordFile) noteMark(reference *node) string {
	note := w.archive.count(w.notes[noteID{reference.name, reference.attr("id")}])
	if note == "" {
		return ""
	}
	if reference.name == "commentReference" {
		w.due = append(w.due, "[Comment: "+note+"]")
		return ""
	}
	w.marks++
	mark := fmt.Sprintf("[^%d]", w.marks)
	w.due = append(w.due, mark+": "+note)
	return mark
}
