// Package text handles text from outside: it decodes files as people save
// them, and cleans and cuts text for a model or a terminal.
package text

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// An EncodingError locates the first byte of a file that is not text.
type EncodingError struct {
	Line, Column int
	Byte         byte
}

func (e *EncodingError) Error() string {
	if e.Byte == 0 {
		return "holds a NUL byte, so it is not text; save it as UTF-8"
	}
	return fmt.Sprintf("is not UTF-8 (byte 0x%02X on line %d; Windows-1252 or Latin-1?); save it as UTF-8", e.Byte, e.Line)
}

// Decode reads UTF-8 or UTF-16, with or without a byte order mark, and turns
// every line ending into "\n". Its error is an [*EncodingError].
func Decode(data []byte) (string, error) {
	s := lineFeeds(toUTF8(data))
	if utf8.ValidString(s) && strings.IndexByte(s, 0) < 0 {
		return s, nil
	}
	bad := &EncodingError{Line: 1, Column: 1}
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == 0 || r == utf8.RuneError && size == 1 {
			bad.Byte = s[0]
			break
		}
		bad.Column++
		if r == '\n' {
			bad.Line++
			bad.Column = 1
		}
		s = s[size:]
	}
	return "", bad
}

// DecodeAny is [Decode] for documents: what is not Unicode is read as
// Windows-1252. It fails only on binary data.
func DecodeAny(data []byte) (string, error) {
	data = toUTF8(data)
	if !utf8.Valid(data) {
		data, _ = charmap.Windows1252.NewDecoder().Bytes(data) // any byte is valid in this encoding
	}
	return Decode(data)
}

// SentAsText reports whether a file that is no image or PDF is put before a model as
// it is. Whatever looks for secrets or forbidden text must read every such file,
// though [DecodeAny] refuses those that hold a NUL byte.
func SentAsText(data []byte) bool { return utf8.Valid(data) }

func toUTF8(data []byte) []byte {
	if wide := UTF16(data); wide != nil {
		if decoded, err := wide.NewDecoder().Bytes(data); err == nil {
			data = decoded
		}
	}
	return bytes.TrimPrefix(data, []byte("\ufeff"))
}

// UTF16 returns the encoding of data if that is UTF-16, or else nil. It takes a
// byte order mark for a character, so text is encoded back to the same bytes.
func UTF16(data []byte) encoding.Encoding {
	switch {
	case len(data) < 2 || bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")): // the latter is UTF-32
		return nil
	case data[0] == 0xff && data[1] == 0xfe, startsAsUTF16(data, 1):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case data[0] == 0xfe && data[1] == 0xff, startsAsUTF16(data, 0):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

// startsAsUTF16 reports whether data opens with ASCII characters of two bytes
// each, whose high byte is at the given offset.
func startsAsUTF16(data []byte, high int) bool {
	for i := 0; i+1 < min(len(data), 8); i += 2 {
		if low := data[i+1-high]; data[i+high] != 0 || low < '\t' || low > '~' {
			return false
		}
	}
	return len(data)%2 == 0
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func lineFeeds(data []byte) string {
	if bytes.IndexByte(data, '\r') < 0 {
		return string(data)
	}
	return lineEndings.Replace(string(data))
}
