package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Clean replaces NUL and invalid UTF-8, which providers and databases refuse.
func Clean(s string) string {
	if !utf8.ValidString(s) { // many times faster than a repair that finds nothing
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	return strings.ReplaceAll(s, "\x00", "\uFFFD")
}

// Printable makes s safe for a terminal: control characters, other than line
// feeds and tabs, and overrides of the text's direction become visible.
func Printable(s string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t':
			return r
		case r == '\r':
			return -1
		case r < ' ':
			return '\u2400' + r // its picture, such as ␛
		case unicode.IsControl(r), '\u202a' <= r && r <= '\u202e', '\u2066' <= r && r <= '\u2069':
			return unicode.ReplacementChar
		}
		return r
	}, s)
}

// Line is the start of s as one printable line of at most limit characters.
func Line(s string, limit int) string {
	line := Printable(strings.Join(strings.Fields(Head(s, 4*limit)), " "))
	if head := Head(line, limit-1); len(head) < len(Head(line, limit)) && Head(line, limit) != line {
		return head + "…"
	}
	return line
}

// Panic returns a recovered value as an error of one short line, with no stack.
func Panic(recovered any) error { return fmt.Errorf("panic: %s", Line(fmt.Sprint(recovered), 200)) }
