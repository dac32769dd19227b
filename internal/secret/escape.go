package secret

import (
	"html"
	"iter"
	"strings"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	// escapeStarts are the characters that begin an escape of JSON, of a URL, and
	// of HTML or XML.
	escapeStarts = `\%&`
	// maxNesting is how often a character may have been escaped in turn: a URL
	// inside JSON inside JSON is three.
	maxNesting = 3
	// maxEntity is the length of the longest entity that is read.
	maxEntity = len("&DiacriticalGrave;")
	// none is read where there is no character, or no valid escape.
	none rune = -1
)

func startsEscape(c rune) bool { return c == '\\' || c == '%' || c == '&' }

// A reader reads the characters of a text that may be escaped. Its methods take
// an offset, and return a character and the offset after it. Where they take a
// depth, they read the text as it is after that many rounds of unescaping.
type reader struct {
	text string
	// reachedEnd is set once a result may have been different if the text went on.
	reachedEnd bool
}

// readings yields each character that the text may stand for at an offset. For
// %252F these are "%" as it is, "%" from %25, and "/".
func (r *reader) readings(at int) iter.Seq2[rune, int] {
	return func(yield func(rune, int) bool) {
		c, end := r.literal(at)
		if c == none || !yield(c, end) {
			return
		}
		for depth := 0; depth < maxNesting && startsEscape(c); depth++ {
			unescaped, after := r.unescape(c, end, depth)
			if unescaped == none {
				continue
			}
			c, end = unescaped, after
			if !yield(c, end) {
				return
			}
		}
	}
}

// literal reads one character as it is. A mask is not read, so that it never
// becomes part of another match.
func (r *reader) literal(at int) (rune, int) {
	rest := r.text[at:]
	if rest != "" && rest[0] < utf8.RuneSelf && rest[0] != Mask[0] {
		return rune(rest[0]), at + 1
	}
	if strings.HasPrefix(rest, Mask) {
		return none, at
	}
	if strings.HasPrefix(Mask, rest) || !utf8.FullRuneInString(rest) {
		r.reachedEnd = true
	}
	if rest == "" {
		return none, at
	}
	c, size := utf8.DecodeRuneInString(rest)
	return c, at + size
}

func (r *reader) read(at, depth int) (rune, int) {
	c, end := r.literal(at)
	for inner := 0; inner < depth && startsEscape(c); inner++ {
		unescaped, after := r.unescape(c, end, inner)
		if unescaped != none {
			c, end = unescaped, after
		}
	}
	return c, end
}

// unescape reads the rest of an escape that began with start.
func (r *reader) unescape(start rune, at, depth int) (rune, int) {
	switch start {
	case '\\':
		return r.backslash(at, depth)
	case '%':
		return r.hexBytes("%", at, depth)
	}
	return r.entity(at, depth)
}

// backslash reads the escapes of JSON, and the like ones of most languages.
func (r *reader) backslash(at, depth int) (rune, int) {
	c, end := r.read(at, depth)
	switch c {
	case 'u':
		return r.codeUnits(end, depth)
	case 'x':
		return r.hexBytes(`\x`, end, depth)
	case 'b':
		return '\b', end
	case 'f':
		return '\f', end
	case 'n':
		return '\n', end
	case 'r':
		return '\r', end
	case 't':
		return '\t', end
	}
	// Any other sign stands for itself, unless it starts an escape of its own.
	if unicode.IsLetter(c) || unicode.IsDigit(c) || c == '%' || c == '&' {
		return none, at
	}
	return c, end
}

// codeUnits reads the digits of \uXXXX, and the second half of a surrogate pair.
func (r *reader) codeUnits(at, depth int) (rune, int) {
	first, end := r.hex("", 4, at, depth)
	if !utf16.IsSurrogate(first) {
		return first, end
	}
	second, end := r.hex(`\u`, 4, end, depth)
	c := utf16.DecodeRune(first, second)
	if c == utf8.RuneError {
		return none, at
	}
	return c, end
}

// hexBytes reads the digits of an escape such as %C3, and the further escapes
// that complete its UTF-8 character.
func (r *reader) hexBytes(prefix string, at, depth int) (rune, int) {
	value, end := r.hex("", 2, at, depth)
	if value < utf8.RuneSelf {
		return value, end
	}
	encoded := append(make([]byte, 0, utf8.UTFMax), byte(value))
	for !utf8.FullRune(encoded) {
		value, end = r.hex(prefix, 2, end, depth)
		encoded = append(encoded, byte(value)) // none becomes 0xFF, which is not UTF-8
	}
	c, size := utf8.DecodeRune(encoded)
	if size == 1 {
		return none, at
	}
	return c, end
}

// hex reads a prefix and then a number of so many hexadecimal digits.
func (r *reader) hex(prefix string, digits, at, depth int) (rune, int) {
	var c, value rune
	for _, want := range prefix {
		c, at = r.read(at, depth)
		if c != want {
			return none, at
		}
	}
	for range digits {
		c, at = r.read(at, depth)
		digit := strings.IndexRune("0123456789abcdef", unicode.ToLower(c))
		if digit < 0 {
			return none, at
		}
		value = value<<4 | rune(digit)
	}
	return value, at
}

// entity reads the rest of &amp;, &#47; or &#x2F;.
func (r *reader) entity(at, depth int) (rune, int) {
	written := append(make([]byte, 0, maxEntity), '&')
	for len(written) < maxEntity {
		var c rune
		c, at = r.read(at, depth)
		if c == ';' {
			return decodeEntity(string(written) + ";"), at
		}
		if c >= utf8.RuneSelf || c != '#' && !unicode.IsLetter(c) && !unicode.IsDigit(c) {
			break
		}
		written = append(written, byte(c))
	}
	return none, at
}

func decodeEntity(entity string) rune {
	decoded := html.UnescapeString(entity)
	c, size := utf8.DecodeRuneInString(decoded)
	if size != len(decoded) {
		return none
	}
	return c
}
