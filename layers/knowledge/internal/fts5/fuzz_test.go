package fts5

import (
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Each byte of the script is a word for the row at hand, unless it is one of the signs below.
func FuzzWhatWasWrittenIsRead(f *testing.F) {
	f.Add("abcabc|cba.aaaa|.!z|zz.-!!a|b.~", uint8(0))
	f.Add("ABCDEFGHIJ|KLMN.!ABC.!AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA|B.!-~-!", uint8(30))
	f.Fuzz(func(t *testing.T, script string, pageSize uint8) {
		tb := newTable(t, 32+int(pageSize))
		var row [2][]string
		column := 0
		for i, sign := range []byte(script) {
			switch {
			case sign == '|':
				column = 1
			case sign == '.':
				tb.insert(1<<(i%40), row)
				row = [2][]string{}
				column = 0
			case sign == '-' && len(tb.ids) > 0:
				tb.delete(i % len(tb.ids))
			case sign == '!':
				tb.flush()
			case sign == '~':
				tb.exec("INSERT INTO t (t, rank) VALUES ('merge', ?)", i%9-4)
			default:
				row[column] = append(row[column], word(int(sign)%vocabulary))
			}
		}
		tb.flush()

		got, _, err := tb.read()
		if want := tb.written(); err != nil || !reflect.DeepEqual(want, got) {
			t.Errorf("%v\n%s", err, cmp.Diff(want, got))
		}
	})
}
