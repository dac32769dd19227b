// Package tokens counts what a request costs in a model's window. It holds no
// vocabulary: how text is counted is up to the caller.
package tokens

import (
	"bytes"
	"unicode/utf8"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

const (
	framing  = 6 // the role and the delimiters of a message, a call, a tool or a file
	perImage = 1600
	perPage  = 3000 // of a PDF, which providers read both as text and as a picture
	// A PDF that hides its pages in compressed objects is taken to have one for so many bytes.
	bytesPerPage = 50 << 10
	// Signed or encrypted reasoning is sent back in base64, and billed as what it stands for.
	bytesPerOpaqueToken = 5
)

// A Counter counts the tokens of text.
type Counter func(text string) int

// Bound is a [Counter] that reads nothing: no token is shorter than a byte.
func Bound(text string) int { return len(text) }

// Estimate is a [Counter] that needs no vocabulary and errs on the high side.
func Estimate(text string) int {
	twelfths := 0
	for _, r := range text {
		switch {
		case r == ' ':
			twelfths += 3
		case 'a' <= r && r <= 'z':
			twelfths += 4
		case r < utf8.RuneSelf:
			twelfths += 12
		case r < 0x800: // accented Latin, Greek, Cyrillic, Hebrew, Arabic
			twelfths += 16
		case r <= 0xFFFF: // CJK and the scripts of India
			twelfths += 24
		default: // emoji
			twelfths += 42
		}
	}
	return min((twelfths+11)/12, len(text))
}

// Request counts a whole request.
func (count Counter) Request(req *llm.Request) int {
	n := count(req.System) + count.Tools(req.Tools)
	for _, m := range req.Messages {
		n += count.Message(m)
	}
	return n
}

// Tools counts the definitions of tools.
func (count Counter) Tools(tools []llm.Tool) int {
	n := 0
	for _, t := range tools {
		n += framing + count(t.Name) + count(t.Description) + count(string(t.Parameters))
	}
	return n
}

// Message counts a message with its calls and files.
func (count Counter) Message(m *llm.Message) int {
	n := framing + count(m.Text)
	for _, c := range m.Calls {
		n += framing + count(c.Name) + count(string(c.Args))
	}
	for _, a := range m.Attachments {
		n += framing + count(a.Name) + count.attachment(a)
	}
	if m.Opaque != nil { // reasoning goes back to a provider only with this
		n += max(count(m.Reasoning), len(m.Opaque.Data)/bytesPerOpaqueToken)
	}
	return n
}

// IsText reports whether a file reaches a model as text.
func IsText(a llm.Attachment) bool { return !a.IsImage() && !a.IsPDF() && text.SentAsText(a.Data) }

func (count Counter) attachment(a llm.Attachment) int {
	switch {
	case IsText(a):
		return count(string(a.Data))
	case a.IsPDF():
		return perPage * pages(a.Data)
	}
	return perImage
}

func pages(pdf []byte) int {
	n := 0
	for _, key := range []string{"/Type/Page", "/Type /Page"} {
		n += bytes.Count(pdf, []byte(key)) - bytes.Count(pdf, []byte(key+"s"))
	}
	if n == 0 {
		return 1 + len(pdf)/bytesPerPage
	}
	return n
}
