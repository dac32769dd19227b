package batch

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestARowThatIsTooLargeIsRefusedByItsLine(t *testing.T) {
	const refusal = "has a row of more than 32 MiB from line 5 on; is a quote not closed?"
	long := strings.Repeat("x", maxRowSize+16<<10)
	for name, start := range map[string]string{
		"CSV":        "Title\nid,prompt\n1,\"a\nb\"\n2,\"",
		"JSON Lines": "{}\n\n{}\n{}\n",
	} {
		t.Run(name, func(t *testing.T) {
			file := strings.NewReader(start + long)
			rows, err := readTable(file, file.Size(), nil, selection{wanted: map[string]bool{"prompt": true}})
			for err == nil {
				_, err = rows.next()
			}
			rig.Equal(t, err.Error(), refusal)
		})
	}
}

func TestARowOfTheLargestSizeIsRead(t *testing.T) {
	row := strings.Repeat("x", maxRowSize) + "\r\n"
	read, err := io.Copy(io.Discard, &bounded{Reader: strings.NewReader(row)})
	rig.Equal(t, []any{int(read), err}, []any{len(row), nil})
}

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
