package batch

import (
	"bytes"
	"strings"
	"testing"
)

// FuzzTable holds that any file ends, with its rows in the order of their lines.
func FuzzTable(f *testing.F) {
	for _, seed := range []string{
		"Title\n\nid,prompt\n1,\"a, \"\"b\"\"\nc\"\n,\n2,d,e\n",
		"\ufeffsep=;\r\nID;Prompt\r\n1;a\r\n",
		"\xff\xfei\x00d\x00\t\x00x\x00\n\x001\x00\t\x002\x00",
		`{"id":1,"prompt":"a"}` + "\n\n" + `{"ID":"2","prompt":null,"x":[{}]}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		rows, err := readTable(bytes.NewReader(file), int64(len(file)), nil, selection{wanted: map[string]bool{"id": true, "prompt": true}})
		for line := 0; err == nil; {
			var r record
			if r, err = rows.next(); err != nil {
				return
			} else if r.line <= line || r.line > len(file) {
				t.Fatalf("a row on line %d follows one on line %d", r.line, line)
			}
			line = r.line
			for name, cell := range r.cells {
				if name != "id" && name != "prompt" || strings.ContainsRune(cellText(cell), 0) && rows.fixed {
					t.Fatalf("the cell %q holds %q", name, cell)
				}
			}
		}
	})
}
