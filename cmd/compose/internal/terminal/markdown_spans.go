package terminal

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"charm.land/lipgloss/v2"
)

// spans renders the code, emphasis and links of one line. Underscores are left alone, as
// are stars inside a word, since those are more often a part of a name or a formula.
type spans struct {
	style  lipgloss.Style
	before rune // the last character that was rendered
}

// render returns what can be shown of a text, and the rest, whose meaning depends on what
// follows. If the text is whole there is no rest.
func (s *spans) render(text string, isWhole bool) (shown, rest string) {
	var out strings.Builder
	for text != "" {
		used := strings.IndexAny(text, "`*[\\")
		if used < 0 {
			used = len(text)
		}
		if used > 0 {
			out.WriteString(styled(s.style, text[:used]))
		} else {
			var span string
			span, used = s.span(text[:min(len(text), maxHeld)], isWhole || len(text) >= maxHeld)
			out.WriteString(span)
		}
		if used == 0 {
			break
		}
		s.before, _ = utf8.DecodeLastRuneInString(text[:used])
		text = text[used:]
	}
	return out.String(), text
}

// span renders what begins with a mark, and returns its length. That is 0 if more text is needed.
func (s *spans) span(text string, isWhole bool) (shown string, used int) {
	mark := runAt(text)
	rest := text[len(mark):]
	isOpen := rest == "" // whether more text could make a span of it
	switch text[0] {
	case '\\':
		if len(mark) == 1 && rest != "" && strings.ContainsAny(rest[:1], "`*") {
			return styled(s.style, rest[:1]), 2
		}
	case '`':
		end := closing(rest, mark, isWhole)
		if end >= 0 {
			return styled(s.style.Foreground(lipgloss.Cyan), rest[:end]), end + 2*len(mark)
		}
		isOpen = true
	case '*':
		if len(mark) > 3 || strings.HasPrefix(rest, " ") || unicode.IsLetter(s.before) || unicode.IsDigit(s.before) {
			break
		}
		end := closing(rest, mark, isWhole)
		if end >= 0 {
			return emphasized(s.style, mark, rest[:end]), end + 2*len(mark)
		}
		isOpen = true
	case '[':
		label, after, isClosed := strings.Cut(text[1:], "]")
		address, _, isEnded := strings.Cut(after, ")")
		isLink := strings.HasPrefix(after, "(") && !unicode.IsLetter(s.before)
		if isLink && isEnded && !strings.Contains(address, " ") {
			return inline(s.style, label) + " " + Faint.Render(address+")"), len(label) + len(address) + len("[])")
		}
		isOpen = !isClosed || after == "" || isLink && !isEnded
	}
	if isOpen && !isWhole {
		return "", 0
	}
	return styled(s.style, mark), len(mark)
}

func emphasized(style lipgloss.Style, mark, text string) string {
	if len(mark) != 2 {
		style = style.Italic(true)
	}
	if len(mark) != 1 {
		style = style.Bold(true)
	}
	return inline(style, text)
}

// inline renders a text that is whole.
func inline(style lipgloss.Style, text string) string {
	inner := spans{style: style}
	shown, _ := inner.render(text, true)
	return shown
}

// closing returns where a run of marks that equals the opening one stands in a text, or -1.
// Stars close only directly after a word, and not before one.
func closing(text, mark string, isWhole bool) int {
	for at := 0; at < len(text); {
		run := runAt(text[at:])
		end := at + len(run)
		if run == mark && at > 0 && (end < len(text) || isWhole) {
			next, _ := utf8.DecodeRuneInString(text[end:])
			isBeforeWord := next < utf8.RuneSelf && (unicode.IsLetter(next) || unicode.IsDigit(next))
			if mark[0] == '`' || text[at-1] != ' ' && !isBeforeWord {
				return at
			}
		}
		at = end
	}
	return -1
}

// runAt returns the first byte of a text, as often as it is repeated there.
func runAt(text string) string {
	n := 1
	for n < len(text) && text[n] == text[0] {
		n++
	}
	return text[:n]
}
