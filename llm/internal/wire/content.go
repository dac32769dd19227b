package wire

import (
	"crypto/sha256"
	"strings"
	"unicode/utf8"

	"github.com/compose/compose/llm"
)

// plain marks the bytes that stand for themselves in a JSON string.
var plain = func() (t [256]bool) {
	for c := ' '; c < 256; c++ {
		t[c] = c != '"' && c != '\\'
	}
	return t
}()

// String appends s as a JSON string.
func String(b []byte, s string) []byte { return append(Escape(append(b, '"'), s), '"') }

// Escape appends s as the inside of a JSON string.
func Escape(b []byte, s string) []byte {
	if !utf8.ValidString(s) {
		s = strings.ToValidUTF8(s, "\uFFFD")
	}
	const hex = "0123456789abcdef"
	start := 0
	for i := range len(s) {
		c := s[i]
		if plain[c] {
			continue
		}
		b = append(b, s[start:i]...)
		start = i + 1
		switch c {
		case '"', '\\':
			b = append(b, '\\', c)
		case '\n':
			b = append(b, '\\', 'n')
		default:
			b = append(b, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(b, s[start:]...)
}

// Field appends literal JSON, such as `,"name":`, and then s as a string.
func Field(b []byte, literal, s string) []byte { return String(append(b, literal...), s) }

// Comma appends a comma unless b has just opened an array or an object.
func Comma(b []byte) []byte {
	last := b[len(b)-1]
	if last == '[' || last == '{' {
		return b
	}
	return append(b, ',')
}

// FileData stands for the base64 of an attachment in what [Format.Group] writes.
// JSON never holds this byte.
const FileData = "\x00"

// DataURL appends a, an image or a PDF, as a data URL in a JSON string.
func DataURL(b []byte, a llm.Attachment) []byte {
	b = append(b, `"data:`...)
	b = append(b, a.MediaType...)
	return append(b, ";base64,"+FileData+`"`...)
}

// Nothing stands for an empty message where a provider refuses one.
const Nothing = "(empty)"

// Args returns the arguments of a call in a request.
func Args(c llm.Call) string {
	if len(c.Args) == 0 {
		return "{}"
	}
	return string(c.Args)
}

const alphanumeric = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

// Alphanumeric reports whether s has only letters, digits and the bytes in also.
func Alphanumeric(s, also string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool {
		return !strings.ContainsRune(alphanumeric, r) && !strings.ContainsRune(also, r)
	})
}

// ShortID maps a call's id to nine letters and digits, which every host takes.
func ShortID(id string) string {
	sum := sha256.Sum256([]byte(id))
	for i := range 9 {
		sum[i] = alphanumeric[int(sum[i])%len(alphanumeric)]
	}
	return string(sum[:9])
}
