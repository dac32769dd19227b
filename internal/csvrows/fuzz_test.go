package csvrows_test

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/internal/csvrows"
)

func FuzzStrictCSVReadsAsInEncodingCSV(f *testing.F) {
	f.Add("id,prompt\r\n1,\"a, \"\"b\"\"\r\nc\"\n,\n2,d,e", uint8(0))
	f.Add("a\t\t\"b\tc\"\n\n\"\"\t d \n", uint8(2))
	f.Fuzz(func(t *testing.T, file string, choice uint8) {
		separator := rune(csvrows.Separators[int(choice)%len(csvrows.Separators)])
		strict := csv.NewReader(strings.NewReader(file))
		strict.Comma = separator
		strict.FieldsPerRecord = -1
		records, err := strict.ReadAll()
		if err != nil || strings.Contains(file, "\r\r") { // decoding has turned such endings into line feeds
			return
		}

		reader := csvrows.NewReader(strings.NewReader(file), csvrows.Format{Separator: separator})
		for _, want := range records {
			for i := range want {
				want[i] = strings.TrimSpace(want[i])
			}
			if strings.Join(want, "") == "" {
				continue
			}
			if row, err := reader.Read(); err != nil || !slices.Equal(row.Cells, want) {
				t.Fatalf("got %q, %v, want %q", row.Cells, err, want)
			}
		}
		if row, err := reader.Read(); !errors.Is(err, io.EOF) {
			t.Errorf("got %q, %v after the last row", row.Cells, err)
		}
	})
}
