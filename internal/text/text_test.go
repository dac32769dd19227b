package text_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/text"
)

func TestDecode(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-8":        "abcdé\n",
		"BOM and CRLF": "\ufeffabcdé\r\n",
		"CR":           "abcdé\r",
		"UTF-16LE":     "\xff\xfea\x00b\x00c\x00d\x00\xe9\x00\r\x00\n\x00",
		"UTF-16BE":     "\xfe\xff\x00a\x00b\x00c\x00d\x00\xe9\x00\n",
	} {
		if got, err := text.Decode([]byte(data)); got != "abcdé\n" || err != nil {
			t.Errorf("%s reads as %q, %v", name, got, err)
		}
	}
	_, err := text.Decode([]byte("a\né\xe9"))
	rig.Equal(t, fmt.Sprintf("%#v", err), "&text.EncodingError{Line:2, Column:2, Byte:0xe9, Declared:false}")
	got, _ := text.DecodeAny([]byte("caf\xe9 \x80"))
	rig.Equal(t, got, "café €")
	got, _ = text.DecodeAny([]byte("Größe\xc3 Maß"))
	rig.Equal(t, got, "GrößeÃ Maß")
	_, err = text.DecodeAny([]byte("\x89PNG\x00"))
	rig.Equal(t, fmt.Sprint(err), "holds a NUL byte, so it is not text, or its encoding is UTF-16 with no byte order mark; save it as UTF-8")
}

func TestTextForATerminal(t *testing.T) {
	rig.Equal(t, text.Printable("a\x1b[2J\r\n\tb\u202e\u009b"), "a␛[2J\n\tb\uFFFD\uFFFD")
	rig.Equal(t, text.Line(" é\n\n é ", 3), "é é")
	rig.Equal(t, text.Line("éééé", 3), "éé…")
}

func TestCutKeepsReferencesWhole(t *testing.T) {
	s := "see docs/first-page.md " + strings.Repeat("and ", 20) + "https://example.com/last"
	rig.Equal(t, text.Cut(s, 15), "see docs/f\n[cut: kept 15 of 127 characters; the rest mentions docs/first-page.md https://example.com/last]\n/last")
}

func TestReferences(t *testing.T) {
	const s = `e.g. 3.14 and/or 12:30 src/main.c:12:7: (notes.txt), "notes.txt" /usr/bin/env scans/A.PDF http://a.b/c?d=1.`
	rig.Equal(t, text.References(s, 100), []string{"src/main.c", "notes.txt", "/usr/bin/env", "scans/A.PDF", "http://a.b/c?d=1"})
	rig.Equal(t, text.References(s, 20), []string{"src/main.c", "notes.txt"})
}

func TestHint(t *testing.T) {
	for word, want := range map[string]string{
		"mdoel":    `; did you mean "model"?`,
		"Base-URL": `; did you mean "base_url"?`,
		"weather":  "; expected one of: base_url, model",
	} {
		rig.Equal(t, text.Hint(word, []string{"model", "base_url"}), want)
	}
	rig.Equal(t, text.Hint("a", nil), "")
}
