// Package charset finds the encoding that a setting, a header or a page declares.
// It gives nil for UTF-8, which is how text is read when nothing is declared.
package charset

import (
	"bytes"
	"cmp"
	"fmt"
	"mime"
	"strings"
	"unicode/utf8"

	htmlcharset "golang.org/x/net/html/charset"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
)

// codePages has Windows' names for the encodings that browsers know only by others.
var codePages = map[string]string{"cp874": "windows-874", "cp932": "shift_jis", "cp936": "gbk", "cp949": "euc-kr", "cp950": "big5"}

// Lookup returns the encoding that browsers or Windows know by a name. An empty name is UTF-8.
func Lookup(name string) (encoding.Encoding, error) {
	if name == "" {
		return nil, nil
	}
	found, err := htmlindex.Get(cmp.Or(codePages[strings.ToLower(name)], name))
	if err != nil || found == encoding.Replacement {
		return nil, fmt.Errorf("%q is not a known encoding; use a name such as windows-1252, windows-1251, gbk, big5, shift_jis, euc-kr or utf-16le", name)
	}
	if found == unicode.UTF8 {
		return nil, nil
	}
	return found, nil
}

// OfContent returns the encoding that a Content-Type names. If it names none that
// is known, an HTML or XML text may name its own.
func OfContent(contentType string, data []byte) encoding.Encoding {
	mediaType, parameters, _ := mime.ParseMediaType(contentType) // both are empty if it is malformed
	name := parameters["charset"]
	if found, err := Lookup(name); err == nil && name != "" {
		return found
	}
	return Own(data, mediaType == "text/html" || mediaType == "application/xhtml+xml")
}

// Own returns the encoding that a text names in its XML declaration or, if it is
// HTML, in a meta tag near its start.
func Own(data []byte, isHTML bool) encoding.Encoding {
	head := data[:min(len(data), 1020)]
	name := xmlEncoding(head)
	if name == "" && isHTML {
		name = metaEncoding(head)
	}
	found, _ := Lookup(name) // an unknown name declares nothing
	if canonical, _ := htmlindex.Name(found); canonical == "utf-16le" || canonical == "utf-16be" {
		return nil // the declaration could be read as ASCII, so it is wrong
	}
	return found
}

// Doubt returns a warning for a text that is read in a declared encoding though it is
// UTF-8 with characters beyond ASCII, or else "". The warning has no subject.
func Doubt(declared encoding.Encoding, data []byte) string {
	isUTF8 := utf8.Valid(data) && utf8.RuneCount(data) < len(data)
	if declared == nil || !isUTF8 || bytes.HasPrefix(data, []byte("\ufeff")) { // a mark overrides the declaration
		return ""
	}
	name, _ := htmlindex.Name(declared) // it came from that index
	return fmt.Sprintf("was read in the encoding %s, as declared, but is valid UTF-8, so some characters may be garbled", name)
}

func xmlEncoding(head []byte) string {
	if !bytes.HasPrefix(head, []byte("<?xml")) {
		return ""
	}
	declaration, _, _ := bytes.Cut(head, []byte("?>"))
	_, rest, _ := bytes.Cut(declaration, []byte("encoding"))
	words := bytes.FieldsFunc(rest, func(r rune) bool { return r == '=' || r == '"' || r == '\'' || r <= ' ' })
	if len(words) == 0 {
		return ""
	}
	return string(words[0])
}

// metaEncoding returns "utf-8" for a page that declares nothing. The library would
// guess then, so it is shown only the page's ASCII, followed by some UTF-8.
func metaEncoding(head []byte) string {
	ascii := bytes.Map(func(r rune) rune {
		if r >= utf8.RuneSelf {
			return ' '
		}
		return r
	}, head)
	_, name, _ := htmlcharset.DetermineEncoding(append(ascii, "é "...), "")
	return name
}
