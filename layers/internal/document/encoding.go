package document

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"

	"github.com/compose/compose/internal/charset"
	"github.com/compose/compose/internal/text"
)

// decode reads a text file by its byte order mark, or else by the encoding that it
// declares. Otherwise it is UTF-8 if it can be, and in the given encoding if not.
func decode(data []byte, isHTML bool, given encoding.Encoding) (content, doubt string, err error) {
	declared := charset.Own(data, isHTML)
	// ISO-2022-JP has escapes and UTF-16 has NUL bytes, but both pass for UTF-8.
	if declared == nil && (!utf8.Valid(data) || bytes.ContainsAny(data, "\x00\x1b")) {
		declared = given
	}
	content, err = text.DecodeAs(data, declared)
	if err != nil {
		return "", "", fmt.Errorf("it %w, or set the key encoding to utf-16le if it is that", err)
	}
	if doubt := charset.Doubt(declared, data); doubt != "" {
		return content, "it " + doubt + "; correct its declaration", nil
	}
	if declared != nil && !bytes.HasPrefix(data, []byte("\ufeff")) {
		if before, _, found := strings.Cut(content, "\uFFFD"); found {
			doubt = fmt.Sprintf("line %d does not fit the encoding that the file or the key encoding names, so some text may be garbled", strings.Count(before, "\n")+1)
		}
		return content, doubt, nil
	}
	if utf8.Valid(data) {
		return content, "", nil
	}
	_, err = text.Decode(data)
	if bad, ok := errors.AsType[*text.EncodingError](err); ok {
		doubt = fmt.Sprintf("it is not all UTF-8 (byte 0x%02X on line %d), and such bytes were read as Windows-1252; "+
			"save it as UTF-8, or set the key encoding to a name such as windows-1252 or gbk", bad.Byte, bad.Line)
	}
	return content, doubt, nil
}
