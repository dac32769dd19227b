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
	Declared     bool // the text does not fit the encoding that was declared for it; Byte is not known
}

func (e *EncodingError) Error() string {
	if e.Declared {
		return fmt.Sprintf("is not in the encoding that was given for it (line %d)", e.Line)
	}
	if e.Byte == 0 {
		return "holds a NUL byte, so it is not text, or its encoding is UTF-16 with no byte order mark; save it as UTF-8"
	}
	return fmt.Sprintf("is not UTF-8 (byte 0x%02X on line %d; Windows-1252 or Latin-1?); save it as UTF-8", e.Byte, e.Line)
}

// Decode reads UTF-8, or UTF-16 with a byte order mark, and turns every line
// ending into "\n". Its error is an [*EncodingError].
func Decode(data []byte) (string, error) {
	s := lineFeeds(byMark(data, nil))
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

// DecodeAny is [Decode] for text that is read whatever its faults: see [Repair].
// It fails only on binary data.
func DecodeAny(data []byte) (string, error) { return DecodeAs(data, nil) }

// DecodeAs is [DecodeAny] for text whose encoding may have been declared.
func DecodeAs(data []byte, declared encoding.Encoding) (string, error) {
	return Decode(ToUTF8(data, declared))
}

// ToUTF8 converts data by its byte order mark, which it drops, or else by the
// declared encoding. With neither, it is [Repair]. Line endings stay as they are.
func ToUTF8(data []byte, declared encoding.Encoding) []byte {
	return Repair(byMark(data, declared))
}

// Repair keeps what is UTF-8, and reads each other byte as Windows-1252. So one
// bad byte changes nothing around it.
func Repair(data []byte) []byte {
	if utf8.Valid(data) {
		return data
	}
	repaired := make([]byte, 0, len(data)+len(data)/8)
	for len(data) > 0 {
		r, size := utf8.DecodeRune(data)
		if r == utf8.RuneError && size == 1 {
			r = charmap.Windows1252.DecodeByte(data[0])
		}
		repaired = utf8.AppendRune(repaired, r)
		data = data[size:]
	}
	return repaired
}

// SentAsText reports whether a file that is no image or PDF is put before a model as
// it is. Whatever looks for secrets or forbidden text must read every such file,
// though [DecodeAny] refuses those that hold a NUL byte.
func SentAsText(data []byte) bool { return utf8.Valid(data) }

const byteOrderMark = "\ufeff"

// byMark decodes data by its byte order mark, or else by the declared encoding,
// which may be nil. It passes UTF-8 on unchecked.
func byMark(data []byte, declared encoding.Encoding) []byte {
	if decoder := decoderOf(data, declared); decoder != nil {
		data, _ = decoder.Bytes(data) // what is invalid is replaced
	}
	return bytes.TrimPrefix(data, []byte(byteOrderMark))
}

// decoderOf returns the decoder for a text that starts with head, or nil for UTF-8.
func decoderOf(head []byte, declared encoding.Encoding) *encoding.Decoder {
	if wide := UTF16(head); wide != nil {
		return wide.NewDecoder()
	}
	if declared == nil || bytes.HasPrefix(head, []byte(byteOrderMark)) {
		return nil
	}
	return declared.NewDecoder()
}

// UTF16 returns the encoding of data if it has a byte order mark of UTF-16, or else nil.
// The encoding takes the mark for a character, so text is encoded back to the same bytes.
func UTF16(data []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(data, []byte("\xff\xfe\x00\x00")): // UTF-32
		return nil
	case bytes.HasPrefix(data, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case bytes.HasPrefix(data, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	}
	return nil
}

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func lineFeeds(data []byte) string {
	if bytes.IndexByte(data, '\r') < 0 {
		return string(data)
	}
	return lineEndings.Replace(string(data))
}
