package document

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
)

// sampleRows is how many rows are looked at to find a table's shape.
const sampleRows = 50

type row struct {
	cells []string
	lines [2]int
}

// readCSV makes a chunk of each row, with every cell named by its column.
func readCSV(content string) ([]Chunk, error) {
	separator, width := tableShape(content)
	rows, err := readRows(content, separator, -1)
	header := findHeader(rows, width)
	var chunks []Chunk
	for i, r := range rows {
		var names []string
		switch {
		case i == header && i+1 < len(rows), strings.EqualFold(r.cells[0], "sep="):
			continue
		case i > header && header >= 0:
			names = rows[header].cells
		}
		chunks = append(chunks, split(describeRow(names, r.cells), Chunk{Lines: r.lines}, nil)...)
	}
	return chunks, err
}

// findHeader returns the first row that fills most of the table's width, or -1.
// Titles may stand above it, and so may labels that each span several columns.
func findHeader(rows []row, width int) int {
	i := slices.IndexFunc(rows, func(r row) bool { return 2*filled(r.cells) > width })
	if i < 0 || i+2 >= len(rows) {
		return i
	}
	spans := rows[i].cells[0] != "" && filled(rows[i].cells) < width
	if next := rows[i+1].cells; spans && filled(next) == width && !strings.ContainsAny(strings.Join(next, ""), "0123456789") {
		return i + 1
	}
	return i
}

func describeRow(names, cells []string) string {
	var lines []string
	for i, cell := range cells {
		switch {
		case cell == "":
		case i < len(names) && names[i] != "":
			lines = append(lines, names[i]+": "+cell)
		default:
			lines = append(lines, cell)
		}
	}
	return strings.Join(lines, "\n")
}

// tableShape finds the separator that gives the most rows one width above 1.
func tableShape(content string) (separator rune, width int) {
	separator, width = ',', 1
	most := 0
	for _, candidate := range ",;\t|" {
		rows, _ := readRows(content, candidate, sampleRows)
		counts := map[int]int{}
		for _, r := range rows {
			n := len(r.cells)
			if counts[n]++; n > 1 && (counts[n] > most || counts[n] == most && n > width) {
				separator, width, most = candidate, n, counts[n]
			}
		}
	}
	return separator, width
}

// readRows reads up to limit rows that are not empty, or all if it is negative.
func readRows(content string, separator rune, limit int) ([]row, error) {
	reader := csv.NewReader(strings.NewReader(content))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = separator, -1, true
	reader.TrimLeadingSpace = separator != '\t'
	var rows []row
	for len(rows) != limit {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return rows, err
		}
		first, _ := reader.FieldPos(0)
		last, _ := reader.FieldPos(len(cells) - 1)
		last += strings.Count(strings.TrimRight(cells[len(cells)-1], "\n"), "\n")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		if filled(cells) > 0 {
			rows = append(rows, row{cells, [2]int{first, last}})
		}
	}
	return rows, nil
}

func filled(cells []string) (n int) {
	for _, cell := range cells {
		if cell != "" {
			n++
		}
	}
	return n
}
