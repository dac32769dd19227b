package yamltree

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// PosOf returns where the byte at an offset of a scalar's Text is written. For
// white space it is the place of what follows. Where that cannot be told, as in a
// tree that came from Go, it is the place of the node.
//
// Folding and indentation change only white space. So the nth other character of
// the text is the nth in the file, once quotes and escapes are allowed for.
func (n *Node) PosOf(offset int) Pos {
	if n.source == nil || n.Pos.Line == 0 || offset < 0 || offset > len(n.Text) {
		return n.Pos
	}
	c := cursor{rest: *n.source, pos: Pos{n.Pos.File, 1, 1}}
	for c.rest != "" && c.pos != n.Pos {
		c.advance(1)
	}
	quote := c.enterScalar()
	for i, want := range n.Text {
		if unicode.IsSpace(want) {
			continue
		}
		got, at := c.nextVisible(quote)
		if got != want {
			return n.Pos
		}
		if i >= offset {
			return at
		}
	}
	return c.pos
}

// A cursor moves through a file and keeps count of its line and column.
type cursor struct {
	rest string
	pos  Pos
}

// advance passes over so many characters.
func (c *cursor) advance(count int) {
	for ; count > 0 && c.rest != ""; count-- {
		r, size := utf8.DecodeRuneInString(c.rest)
		c.rest = c.rest[size:]
		c.pos.Column++
		if r == '\n' {
			c.pos.Line++
			c.pos.Column = 1
		}
	}
}

// skipTo moves to the next of the given characters, or to the end.
func (c *cursor) skipTo(characters string) {
	for c.rest != "" && !c.isAt(characters) {
		c.advance(1)
	}
}

func (c *cursor) isAt(characters string) bool {
	return c.rest != "" && strings.IndexByte(characters, c.rest[0]) >= 0
}

// enterScalar moves past a scalar's anchor and tag, and past its opening quote or
// the header of its block. It returns the quote, or 0.
func (c *cursor) enterScalar() byte {
	for c.isAt("&!") {
		c.skipTo(" \t\n")
		for c.isAt(" \t\n") {
			c.advance(1)
		}
	}
	if c.isAt(`"'`) {
		quote := c.rest[0]
		c.advance(1)
		return quote
	}
	if c.isAt("|>") {
		c.skipTo("\n")
	}
	return 0
}

// nextVisible reads the next character of a scalar that is not white space, and
// returns its place too. At the end of the file the character is -1.
func (c *cursor) nextVisible(quote byte) (rune, Pos) {
	for c.rest != "" {
		at := c.pos
		r, _ := utf8.DecodeRuneInString(c.rest)
		width := 1
		if quote == '\'' && r == '\'' {
			width = 2
		}
		if quote == '"' && r == '\\' {
			r, width = unescape(c.rest)
		}
		c.advance(width)
		if !unicode.IsSpace(r) {
			return r, at
		}
	}
	return -1, c.pos
}

var (
	hexDigits    = map[byte]int{'x': 2, 'u': 4, 'U': 8}
	shortEscapes = map[byte]rune{
		'0': 0, 'a': '\a', 'b': '\b', 't': '\t', 'n': '\n', 'v': '\v', 'f': '\f', 'r': '\r', 'e': 0x1b,
		'N': 0x85, '_': 0xa0, 'L': 0x2028, 'P': 0x2029,
	}
)

// unescape returns the character of the escape that a text starts with, and the
// escape's length.
func unescape(text string) (r rune, width int) {
	if len(text) < 2 {
		return -1, 1
	}
	if short, ok := shortEscapes[text[1]]; ok {
		return short, 2
	}
	width = 2 + hexDigits[text[1]]
	if width == 2 || width > len(text) {
		return rune(text[1]), 2
	}
	code, _ := strconv.ParseInt(text[2:width], 16, 32) // the parser has checked it
	r = rune(code)
	if utf16.IsSurrogate(r) && r < 0xdc00 && strings.HasPrefix(text[width:], `\u`) { // JSON writes such a pair
		low, lowWidth := unescape(text[width:])
		return utf16.DecodeRune(r, low), width + lowWidth
	}
	return r, width
}
