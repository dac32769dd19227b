package text

import (
	"bufio"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/transform"
)

// NewReader is [Decode] for a file that is too large to hold. Reading fails with
// an [*EncodingError], which has no column, at the first byte that is not text.
func NewReader(r io.Reader) io.Reader { return NewReaderAs(r, nil) }

// NewReaderAs is [NewReader] for a file whose encoding may have been declared. A
// byte order mark overrides that.
func NewReaderAs(r io.Reader, declared encoding.Encoding) io.Reader {
	checker := new(lineChecker)
	buffered := bufio.NewReader(r)
	head, _ := buffered.Peek(8) // a failure comes again with the first read
	if decoder := decoderOf(head, declared); decoder != nil {
		checker.declared = UTF16(head) == nil
		buffered = bufio.NewReader(decoder.Reader(buffered))
	}
	if first, _, err := buffered.ReadRune(); err == nil && first != '\ufeff' {
		_ = buffered.UnreadRune() // it was just read
	}
	return transform.NewReader(buffered, checker)
}

// A lineChecker passes on UTF-8, with every line ending as "\n".
type lineChecker struct {
	declared bool // the text comes from a decoder, which has replaced what it could not read
	lines    int
	afterCR  bool
}

func (c *lineChecker) Reset() { *c = lineChecker{declared: c.declared} }

func (c *lineChecker) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	for read < len(src) {
		r, size := utf8.DecodeRune(src[read:])
		switch {
		case !atEOF && !utf8.FullRune(src[read:]):
			return written, read, transform.ErrShortSrc
		case r == 0 || r == utf8.RuneError && size == 1:
			return written, read, &EncodingError{Line: c.lines + 1, Byte: src[read]}
		case r == utf8.RuneError && c.declared:
			return written, read, &EncodingError{Line: c.lines + 1, Declared: true}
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
