package office

import (
	"strconv"
	"strings"
)

const listLevels = 9

// lists numbers the items of a Word file, whose text refers to "clause 3.2" though
// the file holds no such number.
type lists struct {
	definitions map[string]*listDefinition
	uses        map[string]*node // by the id that paragraphs give
	begun       map[string]bool  // the uses that have had an item
}

// A listDefinition is shared by the lists that look alike, and so is its count.
type listDefinition struct {
	levels [listLevels]*node
	counts [listLevels]int // of the items since each level last started
	starts [listLevels]int
}

func readLists(a *archive, part string) *lists {
	l := &lists{definitions: map[string]*listDefinition{}, uses: map[string]*node{}, begun: map[string]bool{}}
	a.eachKept(part, func(n *node) {
		if n.name == "num" {
			l.uses[n.attr("numId")] = n
			return
		}
		definition := new(listDefinition)
		for _, level := range n.find("lvl") {
			if i := level.intAttr("ilvl", -1); i >= 0 && i < listLevels {
				definition.levels[i] = level
				definition.starts[i] = level.at("start").intAttr("val", 1)
			}
		}
		l.definitions[n.attr("abstractNumId")] = definition
	}, "abstractNum", "num")
	return l
}

// next counts an item, and returns what stands before its text.
func (l *lists) next(id string, level int) string {
	if id == "" || id == "0" || level < 0 || level >= listLevels {
		return ""
	}
	list := l.definitions[l.uses[id].at("abstractNumId").attr("val")]
	if list == nil || list.levels[level] == nil || list.format(level) == "bullet" {
		return strings.Repeat("  ", level) + "- "
	}
	if !l.begun[id] {
		l.begun[id] = true
		list.restart(l.uses[id])
	}
	for outer := range level {
		list.counts[outer] = max(list.counts[outer], 1)
	}
	list.counts[level]++
	clear(list.counts[level+1:])

	marker := list.levels[level].at("lvlText").attr("val")
	for i := range level + 1 {
		marker = strings.Replace(marker, "%"+strconv.Itoa(i+1), numeral(list.starts[i]+list.counts[i]-1, list.format(i)), 1)
	}
	if marker == "" {
		return ""
	}
	return marker + " "
}

func (d *listDefinition) format(level int) string { return d.levels[level].at("numFmt").attr("val") }

// restart begins anew the levels for which a use of the definition says so.
func (d *listDefinition) restart(use *node) {
	for _, override := range use.find("lvlOverride") {
		i := override.intAttr("ilvl", -1)
		if start := override.at("startOverride"); start != nil && i >= 0 && i < listLevels {
			d.starts[i] = start.intAttr("val", 1)
			d.counts[i] = 0
		}
	}
}

func numeral(n int, format string) string {
	written := strconv.Itoa(n)
	switch {
	case format == "none":
		return ""
	case n < 1 || n > 399:
		return written
	case strings.HasSuffix(format, "Letter"):
		written = strings.Repeat(string(rune('a'+(n-1)%26)), (n-1)/26+1)
	case strings.HasSuffix(format, "Roman"):
		tens := []string{"", "x", "xx", "xxx", "xl", "l", "lx", "lxx", "lxxx", "xc"}
		ones := []string{"", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix"}
		written = strings.Repeat("c", n/100) + tens[n/10%10] + ones[n%10]
	}
	if strings.HasPrefix(format, "upper") {
		return strings.ToUpper(written)
	}
	return written
}
