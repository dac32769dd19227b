package csvrows_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/csvrows"
)

func TestRowsComeTrimmedWithTheirLines(t *testing.T) {
	for name, test := range map[string]struct {
		format csvrows.Format
		file   string
		want   []string
	}{
		"empty rows":                          {csvrows.Format{Separator: ','}, "a , b\n\n , \nc\n", []string{`1-1 ["a" "b"]`, `4-4 ["c"]`}},
		"a line break":                        {csvrows.Format{Separator: ';'}, "a; \"b\nc\"\nd", []string{`1-2 ["a" "b\nc"]`, `3-3 ["d"]`}},
		"empty cells, tabs":                   {csvrows.Format{Separator: '\t'}, "a\t\tb", []string{`1-1 ["a" "" "b"]`}},
		"a stray quote":                       {csvrows.Format{Separator: ','}, "5\" nail,a \"b\"\r\nc", []string{`1-1 ["5\" nail" "a \"b\""]`, `2-2 ["c"]`}},
		"a stray quote among quoted cells":    {csvrows.Format{Separator: ';'}, "\"a\n\"\";\";5\";;\"b\n\nc\";6\"", []string{`1-4 ["a\n\";" "5\"" "" "b\n\nc" "6\""]`}},
		"space around quotes":                 {csvrows.Format{Separator: '\t'}, " \"a\" \t\t\"b\" \n", []string{`1-1 ["a" "" "b"]`}},
		"a quote left open":                   {csvrows.Format{Separator: ','}, "a\n5\",\"b\nc,d\n", []string{`1-1 ["a"]`, `2-3 quote`}},
		"a quote left open until a stray one": {csvrows.Format{Separator: ','}, "\"a\n5\" nail,\"\nb", []string{`1-2 quote`, `3-3 ["b"]`}},
		"text after a closing quote":          {csvrows.Format{Separator: ','}, "\"a\" \"b\"\nc", []string{`1-1 quote`, `2-2 ["c"]`}},
		"a lazy quote":                        {csvrows.Format{Separator: ',', LazyQuotes: true}, "5\" nail", []string{`1-1 ["5\" nail"]`}},
	} {
		t.Run(name, func(t *testing.T) {
			reader := csvrows.NewReader(strings.NewReader(test.file), test.format)
			var got []string
			for {
				row, err := reader.Read()
				if errors.Is(err, io.EOF) {
					break
				}
				content := fmt.Sprintf("%q", row.Cells)
				if errors.Is(err, csvrows.ErrQuote) {
					content = "quote"
				}
				got = append(got, fmt.Sprintf("%d-%d %s", row.FirstLine, row.LastLine, content))
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}
