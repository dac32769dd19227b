package document

import (
	"strings"

	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"github.com/compose/compose/internal/lazy"
)

// outlineParser knows headings and the blocks that can hide one. Without
// lists, quotes and inline markup nothing nests, so its time is linear.
var outlineParser = parser.NewParser(parser.WithBlockParsers(
	util.Prioritized(parser.NewSetextHeadingParser(), 1),
	util.Prioritized(parser.NewThematicBreakParser(), 2),
	util.Prioritized(parser.NewCodeBlockParser(), 3),
	util.Prioritized(parser.NewATXHeadingParser(), 4),
	util.Prioritized(parser.NewFencedCodeBlockParser(), 5),
	util.Prioritized(parser.NewHTMLBlockParser(), 6),
	util.Prioritized(parser.NewParagraphParser(), 7),
))

var (
	frontMatter      = lazy.Regexp(`\A---[ \t]*\n(?:[\w"'#].*\n(?:.*\n)*?)??---[ \t]*(?:\n|\z)`)
	frontMatterTitle = lazy.Regexp(`(?m)^title:[ \t]*["']?(.*?)["']?[ \t]*$`)
)

func readMarkdown(content string) []Chunk {
	front := frontMatter().FindString(content)
	current := section{lines: countFrom(1)}
	if title := frontMatterTitle().FindStringSubmatch(front); title != nil {
		current.heading = title[1]
	}

	var sections []section
	start := 0
	line := 1
	body := []byte(content[len(front):])
	for node := outlineParser.Parse(text.NewReader(body)).FirstChild(); node != nil; node = node.NextSibling() {
		heading, ok := node.(*ast.Heading)
		if !ok || heading.Lines().Len() == 0 {
			current.bare = false
			continue
		}
		end := strings.LastIndexByte(content[:len(front)+heading.Lines().At(0).Start], '\n') + 1
		current.content = content[start:end]
		sections = append(sections, current)
		start = end
		line += strings.Count(current.content, "\n")
		current = section{level: heading.Level, heading: string(heading.Lines().Value(body)), bare: true, lines: countFrom(line)}
	}
	current.content = content[start:]
	return splitSections(append(sections, current))
}
