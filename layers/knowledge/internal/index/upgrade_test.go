package index

import (
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/paper"
)

func TestAnIndexOfAnEarlierReaderIsReadAgainInPlace(t *testing.T) {
	workbook := paper.Sheet(`<row r="3"><c t="str"><v>Otters</v></c></row>`)
	options := folder(t, files{"a.xlsx": string(workbook), "b.txt": "caf\xe9"})
	old, _ := build(t, options)
	// The earlier reader had neither table, and no version at the end of a stamp.
	_, err := old.db.ExecContext(t.Context(), "DROP TABLE places; DROP TABLE doubts; UPDATE files SET stamp = substr(stamp, 1, length(stamp) - 2)")
	if err != nil {
		t.Fatal(err)
	}

	x, report := build(t, options)
	if report.Read != 2 || len(report.Doubts) != 1 || !strings.HasPrefix(report.Doubts[0].Message, "b.txt: it is not all UTF-8") {
		t.Errorf("the update reports %+v", report)
	}
	if hits := search(t, x, Query{Text: "otters"}); len(hits) != 1 || hits[0].Place != "sheet Stock, A3" {
		t.Errorf("found %+v", hits)
	}
}
