package document

import (
	"strings"
	"testing"

	"github.com/compose/compose/internal/charset"
)

func TestTextIsReadInTheEncodingThatIsDeclared(t *testing.T) {
	const kettle = "\xcb\xae\xba\xf8" // in GBK
	tests := []struct{ name, content, encoding, want, doubt string }{
		{"a.txt", kettle, "gbk", "水壶", ""},
		{"a.txt", "水壶", "gbk", "水壶", ""},
		{"a.txt", "\xff\xfe\x34\x6c", "gbk", "水", ""},
		{"a.txt", "o\x00k\x00", "utf-16le", "ok", ""},
		{"a.txt", "\n" + kettle + "\xff", "gbk", "水壶\uFFFD", "line 2 does not fit"},
		{"a.html", `<meta charset="gb2312"><p>` + kettle, "big5", "水壶", ""},
		{"a.html", `<meta http-equiv="Content-Type" content="text/html; charset=iso-8859-1">caf` + "\xe9", "", "café", ""},
		{"a.html", "<p>" + strings.Repeat(" ", 2000) + "café", "", "café", ""},
		{"a.html", `<meta charset="iso-8859-1">café`, "", "cafÃ©", "encoding windows-1252, as declared, but is valid UTF-8"},
		{"a.html", "\ufeff" + `<meta charset="iso-8859-1">café`, "", "café", ""},
		{"a.xml", `<?xml version="1.0" encoding='GBK'?>` + kettle, "", `<?xml version="1.0" encoding='GBK'?>水壶`, ""},
		{"a.txt", "caf\xe9", "", "café", "(byte 0xE9 on line 1), and such bytes were read as Windows-1252; save it as UTF-8, or set the key encoding"},
		{"a.txt", "Größe\nMaß\xc3", "", "Größe\nMaßÃ", "byte 0xC3 on line 2"},
	}
	for _, test := range tests {
		saved, err := charset.Lookup(test.encoding)
		if err != nil {
			t.Fatal(err)
		}
		read, err := Read(t.Context(), test.name, []byte(test.content), saved)
		if err != nil {
			t.Fatal(err)
		}
		if read.Chunks[0].Text != test.want || !strings.Contains(read.Doubt, test.doubt) || test.doubt == "" && read.Doubt != "" {
			t.Errorf("%q: got %+v, want %q and the doubt %q", test.content, read, test.want, test.doubt)
		}
	}
}
