package secret

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// minBeforeWrap is how many bytes of a secret must match before a line break may
// interrupt it, as in wrapped base64. With fewer, a stream would hold back the
// end of nearly every line.
const minBeforeWrap = 4

// maxSkipped is how many characters may stand between two of a secret: \r\n.
const maxSkipped = 2

// padding is what stands between the characters of UTF-16 that is read as bytes:
// NUL, or the U+FFFD that has replaced it.
const padding = "\x00\uFFFD"

func isPadding(c rune) bool { return c == 0 || c == utf8.RuneError }

// A matcher compares the needles of an index with one text.
type matcher struct {
	reader
	index *index

	// current has the offset that each way of reading the text has come to. There can be
	// several ways: in a secret, \\ may be two backslashes or an escaped one.
	// Both slices are reused from match to match.
	current, next []int
}

// longest returns where the longest secret that starts at start ends, or start
// if there is none.
func (m *matcher) longest(start int) int {
	end := start
	for first := range m.readings(start) {
		for _, needle := range m.index.needles[byte(first)] {
			end = max(end, m.match(needle, start))
		}
	}
	return end
}

// match returns where a needle that starts at start ends, or 0 if it is not there.
func (m *matcher) match(needle string, start int) int {
	same := plainPrefix(needle, m.text[start:])
	m.current = append(m.current[:0], start+same)
	for i, want := range needle[same:] {
		m.advance(want, same+i >= minBeforeWrap)
		if len(m.current) == 0 {
			return 0
		}
	}
	return slices.Max(m.current)
}

// plainPrefix returns the length of the common start of a needle and a text, as
// far as there is only one way to read it.
func plainPrefix(needle, text string) int {
	n := min(len(needle), len(text))
	for i := range n {
		c := text[i]
		if c != needle[i] || c >= utf8.RuneSelf || c == Mask[0] || startsEscape(rune(c)) {
			return i
		}
	}
	return n
}

// advance moves each current offset past one more character of a needle, and
// drops those at which the text has another.
func (m *matcher) advance(want rune, mayWrap bool) {
	m.next = m.next[:0]
	for _, at := range m.current {
		m.find(want, at, mayWrap, 0)
	}
	slices.Sort(m.next)
	m.current, m.next = slices.Compact(m.next), m.current
}

// find adds to next the end of each reading of want at an offset, or behind the
// padding and line breaks there. So far it has passed over skipped of those.
func (m *matcher) find(want rune, at int, mayWrap bool, skipped int) {
	for got, end := range m.readings(at) {
		switch {
		case got == want, got == '+' && want == ' ': // a URL's query has + for a space
			m.next = append(m.next, end)
		case skipped < maxSkipped && (isPadding(got) || mayWrap && strings.ContainsRune("\r\n", got)):
			m.find(want, end, mayWrap, skipped+1)
		}
	}
}
