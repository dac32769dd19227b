package text

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// The inbox's dom.js has the same rules for the browser.

const (
	nonJoiner         = '\u200c'
	joiner            = '\u200d'
	emojiPresentation = '\ufe0f'
)

// blanks are symbols that are drawn as nothing: Braille's empty pattern, the
// placeholder for an object, Khitan's filler and music's null notehead.
const blanks = "\u2800\ufffc\U00016fe4\U0001d159"

// joiningScripts need joiners and non-joiners for ordinary spelling.
var joiningScripts = []*unicode.RangeTable{
	unicode.Arabic, unicode.Bengali, unicode.Devanagari, unicode.Kannada,
	unicode.Malayalam, unicode.Sinhala, unicode.Tamil, unicode.Telugu,
}

// IsHidden reports whether a character cannot be seen, passes for a space, or
// changes how its neighbours are shown.
func IsHidden(r rune) bool {
	if r < utf8.RuneSelf {
		return unicode.IsControl(r)
	}
	return !unicode.IsPrint(r) ||
		unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) ||
		strings.ContainsRune(blanks, r)
}

// Exact returns s with each hidden character as a JSON escape, such as \u200b.
// It is for what a person has to judge: arguments, names and targets. Compact
// JSON stays valid, and keeps its value.
func Exact(s string) string {
	return escape(s, func(_, _, _ rune) bool { return false })
}

// ExactProse is [Exact] for a question. It keeps lines and tabs, and the single
// joiners and selectors that emoji and some scripts are spelled with.
func ExactProse(s string) string {
	return escape(strings.ReplaceAll(s, "\r\n", "\n"), belongsInProse)
}

func belongsInProse(before, r, after rune) bool {
	switch r {
	case '\n', '\t':
		return true
	case emojiPresentation:
		return isPictograph(before)
	case joiner, nonJoiner:
		inWord := unicode.In(before, joiningScripts...) && unicode.In(after, joiningScripts...)
		inEmoji := (isPictograph(before) || before == emojiPresentation) && isPictograph(after)
		return inWord || r == joiner && inEmoji
	}
	return false
}

// isPictograph also holds for the modifiers that give an emoji its skin tone.
func isPictograph(r rune) bool {
	return r >= '\u2190' && r != utf8.RuneError && unicode.In(r, unicode.So, unicode.Sk)
}

// escape writes out the hidden characters that keep does not accept in their place.
func escape(s string, keep func(before, r, after rune) bool) string {
	var out strings.Builder
	var before rune
	for i, r := range s {
		shown := !IsHidden(r)
		if !shown {
			after, _ := utf8.DecodeRuneInString(s[i+utf8.RuneLen(r):])
			shown = keep(before, r, after)
		}
		if shown {
			out.WriteRune(r)
		} else {
			for _, unit := range utf16.AppendRune(nil, r) {
				fmt.Fprintf(&out, `\u%04x`, unit)
			}
		}
		before = r
	}
	return out.String()
}
