package document

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/html"
)

var (
	hiddenTags    = strings.Fields("script style template noscript svg iframe nav")
	headingTags   = strings.Fields("h1 h2 h3 h4 h5 h6")
	paragraphTags = strings.Fields("p pre blockquote ul ol dl table section article header footer main aside figure form hr")
	lineTags      = strings.Fields("br div li tr dt dd caption figcaption summary option address")
)

// A webPage gathers the visible text of HTML. It works on tokens, because a
// parsed tree does not know its lines.
type webPage struct {
	sections []section // the last is being written
	content  []byte    // of the last section
	lines    []int     // the file's line for each line of content
	line     int       // the line being read
	gap      string    // what must come before the next word

	hiddenBy           string // the tag whose content is being skipped
	hiddenDepth        int
	inTitle, inHeading bool
	inPre              bool
}

func readHTML(content string) []Chunk {
	page := webPage{sections: []section{{}}, line: 1}
	tokens := html.NewTokenizer(strings.NewReader(content))
	for kind := tokens.Next(); kind != html.ErrorToken; kind = tokens.Next() {
		raw := string(tokens.Raw())
		name, _ := tokens.TagName()
		switch {
		case kind == html.TextToken && page.hiddenDepth == 0:
			page.text(raw)
		case kind == html.StartTagToken, kind == html.EndTagToken:
			page.tag(string(name), kind == html.StartTagToken)
		case kind == html.SelfClosingTagToken:
			tokens.NextIsNotRawText()
			page.tag(string(name), true)
			page.tag(string(name), false)
		}
		page.line += strings.Count(raw, "\n")
	}
	page.endSection()
	return splitSections(page.sections)
}

func (p *webPage) tag(name string, opens bool) {
	level := slices.Index(headingTags, name) + 1 // 0 if the tag is not a heading
	switch {
	case p.hiddenDepth > 0:
		if name == p.hiddenBy && opens {
			p.hiddenDepth++
		} else if name == p.hiddenBy {
			p.hiddenDepth--
		}
	case opens && slices.Contains(hiddenTags, name):
		p.hiddenBy = name
		p.hiddenDepth = 1
	case name == "title":
		p.inTitle = opens
	case level > 0 && opens:
		p.endSection()
		p.sections = append(p.sections, section{level: level, bare: true})
		p.inHeading = true
	case level > 0, slices.Contains(paragraphTags, name):
		p.endHeading()
		p.gap = "\n\n"
		if name == "pre" {
			p.inPre = opens
		}
	case slices.Contains(lineTags, name) && p.gap != "\n\n":
		p.gap = "\n"
	case (name == "td" || name == "th") && opens && !strings.Contains(p.gap, "\n"):
		p.gap = " | "
	}
}

func (p *webPage) text(raw string) {
	if p.inTitle {
		p.sections[0].heading = html.UnescapeString(raw)
		return
	}
	line := p.line
	for source := range strings.Lines(raw) {
		visible := html.UnescapeString(source)
		if p.inPre && strings.TrimSpace(visible) != "" {
			p.write(strings.TrimSuffix(visible, "\n"), line)
		} else {
			p.writeWords(visible, line)
		}
		if p.inPre && p.gap != "\n\n" && strings.HasSuffix(source, "\n") {
			p.gap = "\n"
		}
		line++
	}
}

func (p *webPage) writeWords(visible string, line int) {
	if p.gap == "" && strings.TrimLeftFunc(visible, unicode.IsSpace) != visible {
		p.gap = " "
	}
	p.write(strings.Join(strings.Fields(visible), " "), line)
	if p.gap == "" && strings.TrimRightFunc(visible, unicode.IsSpace) != visible {
		p.gap = " "
	}
}

// write adds words from one line of the file, after the gap that is due.
func (p *webPage) write(words string, line int) {
	switch {
	case words == "":
		return
	case len(p.lines) == 0:
		p.gap = ""
		p.lines = []int{line}
	case line != p.lines[len(p.lines)-1] && !strings.Contains(p.gap, "\n"):
		p.gap = strings.TrimRight(p.gap, " ") + "\n" // so that each line has one source
	}
	for range strings.Count(p.gap+words, "\n") {
		p.lines = append(p.lines, line)
	}
	p.content = append(append(p.content, p.gap...), words...)
	p.gap = ""
	if !p.inHeading {
		p.sections[len(p.sections)-1].bare = false
	}
}

func (p *webPage) endHeading() {
	if p.inHeading {
		p.sections[len(p.sections)-1].heading = string(p.content)
		p.inHeading = false
	}
}

func (p *webPage) endSection() {
	p.endHeading()
	last := &p.sections[len(p.sections)-1]
	lines := p.lines
	last.content = string(p.content)
	last.lines = func(line int) int { return lines[line] }
	p.content = nil
	p.lines = nil
}
