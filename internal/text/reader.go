package text

import (
	"bufio"
	"io"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// NewReader is [Decode] for a file that is too large to hold. Reading fails with
// an [*EncodingError], which has no column, at the first byte that is not text.
func NewReader(r io.Reader) io.Reader {
	buffered := bufio.NewReader(r)
	head, _ := buffered.Peek(8) // a failure comes again with the first read
	if wide := UTF16(head); wide != nil {
		buffered = bufio.NewReader(wide.NewDecoder().Reader(buffered))
	}
	if first, _, err := buffered.ReadRune(); err == nil && first != '\ufeff' {
		_ = buffered.UnreadRune() // it was just read
	}
	return transform.NewReader(buffered, new(lineChecker))
}

// A lineChecker passes on UTF-8, with every line ending as "\n".
type lineChecker struct {
	lines   int
	afterCR bool
}

func (c *lineChecker) Reset() { *c = lineChecker{} }

func (c *lineChecker) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		r, size := utf8.DecodeRune(src[read:])
		switch {
		case !atEOF && !utf8.FullRune(src[read:]):
			return written, read, transform.ErrShortSrc
		case r == 0 || r == utf8.RuneError && size == 1:
			return written, read, &EncodingError{Line: c.lines + 1, Byte: src[read]}
		case written+size > len(dst):
			return written, read, transform.ErrShortDst
		case r == '\n' && c.afterCR:
			// The "\r" before it has already been written as "\n".
		case r == '\n' || r == '\r':
			dst[written] = '\n'
			written++
			c.lines++
		default:
			written += copy(dst[written:], src[read:read+size])
		}
		read += size
		c.afterCR = r == '\r'
	}
	return written, read, nil
}
