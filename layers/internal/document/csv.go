package document

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/compose/compose/internal/csvrows"
)

// readCSV makes a chunk of each row, with every cell named by its column.
func readCSV(content string) ([]Chunk, error) {
	separator, width := tableShape(content)
	rows, err := readRows(content, separator)
	header := findHeader(rows, width)
	var chunks []Chunk
	for i, r := range rows {
		// The header is a chunk only if no row follows it. "sep=" is a hint for Excel.
		if i == header && i+1 < len(rows) || strings.EqualFold(r.Cells[0], "sep=") {
			continue
		}
		var names []string
		if i > header && header >= 0 {
			names = rows[header].Cells
		}
		chunks = append(chunks, split(describeRow(names, r.Cells), Chunk{Lines: [2]int{r.FirstLine, r.LastLine}}, nil)...)
	}
	return chunks, err
}

// findHeader returns the first row that fills most of the table's width, or -1.
// Titles may stand above it, and so may labels that each span several columns.
func findHeader(rows []csvrows.Row, width int) int {
	i := slices.IndexFunc(rows, func(r csvrows.Row) bool { return 2*r.Filled() > width })
	if i < 0 || i+2 >= len(rows) {
		return i
	}
	spans := rows[i].Cells[0] != "" && rows[i].Filled() < width
	next := rows[i+1]
	if spans && next.Filled() == width && !strings.ContainsAny(strings.Join(next.Cells, ""), "0123456789") {
		return i + 1
	}
	return i
}

func describeRow(names, cells []string) string {
	var lines []string
	for i, cell := range cells {
		if cell == "" {
			continue
		}
		if i < len(names) && names[i] != "" {
			cell = names[i] + ": " + cell
		}
		lines = append(lines, cell)
	}
	return strings.Join(lines, "\n")
}

// tableShape guesses the separator and the number of columns: the pair, with at
// least two columns, that the most rows agree on.
func tableShape(content string) (separator rune, width int) {
	separator = ','
	width = 1
	most := 0
	for _, candidate := range csvrows.Separators {
		counts := map[int]int{} // of rows, by their width
		for _, r := range csvrows.Sample(strings.NewReader(content), lenientCSV(candidate)) {
			n := len(r.Cells)
			counts[n]++
			if n > 1 && (counts[n] > most || counts[n] == most && n > width) {
				separator = candidate
				width = n
				most = counts[n]
			}
		}
	}
	return separator, width
}

// lenientCSV lets a stray quote pass, since the row is worth searching all the same.
func lenientCSV(separator rune) csvrows.Format {
	return csvrows.Format{Separator: separator, LazyQuotes: true}
}

func readRows(content string, separator rune) ([]csvrows.Row, error) {
	reader := csvrows.NewReader(strings.NewReader(content), lenientCSV(separator))
	var rows []csvrows.Row
	for {
		row, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return rows, nil
		}
		if err != nil {
			return rows, err
		}
		rows = append(rows, row)
	}
}
