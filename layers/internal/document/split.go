package document

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/compose/compose/internal/text"
)

const (
	// maxChunkBytes is about 400 tokens, which small embedding models take whole.
	maxChunkBytes   = 1600
	maxHeadingChars = 100
)

// breaks are the places to end a chunk, best first.
var breaks = [][]string{{"\n\n"}, {".\n", "}\n"}, {"\n"}, {". ", "? ", "! ", "。", "？", "！"}, {" ", "\t", "，", "、"}}

// A lineMap gives the file's line for a line of extracted text, counted from 0.
type lineMap func(line int) int

func countFrom(first int) lineMap { return func(line int) int { return first + line } }

// split cuts content into chunks. Each is a copy of template with its own Text, and
// with its own Lines unless lines is nil.
func split(content string, template Chunk, lines lineMap) []Chunk {
	var chunks []Chunk
	for line := 0; content != ""; {
		piece := content[:firstBreak(content)]
		content = content[len(piece):]
		// Blank lines go, but the first line keeps its indentation.
		blank := len(piece) - len(strings.TrimLeftFunc(piece, unicode.IsSpace))
		start := strings.LastIndexByte(piece[:blank], '\n') + 1
		template.Text = strings.TrimRightFunc(piece[start:], unicode.IsSpace)
		if template.Text != "" {
			if lines != nil {
				first := line + strings.Count(piece[:start], "\n")
				template.Lines = [2]int{lines(first), lines(first + strings.Count(template.Text, "\n"))}
			}
			chunks = append(chunks, template)
		}
		line += strings.Count(piece, "\n")
	}
	return chunks
}

// firstBreak returns the length of content's first chunk.
func firstBreak(content string) int {
	if len(content) <= maxChunkBytes {
		return len(content)
	}
	limit := min(maxChunkBytes, len(content)*3/4) // leave no scrap at the end
	for _, marks := range breaks {
		end := 0
		for _, mark := range marks {
			if i := strings.LastIndex(content[:limit], mark); i >= limit/4 {
				end = max(end, i+len(mark))
			}
		}
		if end > 0 {
			return end
		}
	}
	for !utf8.RuneStart(content[limit]) {
		limit--
	}
	return limit
}

// A section is the text from one heading to the next.
type section struct {
	level   int // 0 before the first heading
	heading string
	content string // the heading's own lines included
	bare    bool   // it holds nothing but the heading
	lines   lineMap
}

// splitSections chunks each section under its trail of headings.
func splitSections(sections []section) []Chunk {
	var chunks []Chunk
	var trail [10]string // by level
	for i, s := range sections {
		clear(trail[s.level:])
		trail[s.level] = text.Line(s.heading, maxHeadingChars)
		if s.bare && i+1 < len(sections) && sections[i+1].level > s.level {
			continue // no chunk is needed: the sections below carry its heading
		}
		var headings []string
		for _, heading := range trail {
			if heading != "" && (headings == nil || heading != headings[len(headings)-1]) {
				headings = append(headings, heading)
			}
		}
		chunks = append(chunks, split(s.content, Chunk{Heading: strings.Join(headings, " > ")}, s.lines)...)
	}
	return chunks
}
