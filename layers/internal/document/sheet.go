package document

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/document/office"
)

const (
	// maxGap is the most empty cells in a row that are written out. After more, the next
	// cell is given by its address.
	maxGap = 3
	// headerRows is how many of a sheet's first rows may be its header.
	headerRows = 50
)

// sheetPart has a line for each row, such as "A2: Cod | 3.50".
func sheetPart(sheet office.Sheet) part {
	name := text.Line(sheet.Name, maxHeadingChars)
	var lines strings.Builder
	for _, row := range sheet.Rows {
		for i, cell := range row.Cells {
			switch {
			case i == 0:
				lines.WriteString("\n" + row.Address(cell) + ": ")
			case cell.Column-row.Cells[i-1].Column-1 > maxGap:
				lines.WriteString(" | " + row.Address(cell) + ": ")
			default:
				lines.WriteString(strings.Repeat(" |", max(cell.Column-row.Cells[i-1].Column, 1)) + " ")
			}
			lines.WriteString(strings.ReplaceAll(cell.Text, "\n", " "))
		}
	}
	return part{
		label:   "[Sheet " + name + "]",
		content: strings.TrimPrefix(lines.String(), "\n"),
		chunks:  func() []Chunk { return sheetChunks(name, sheet.Rows) },
	}
}

// sheetChunks makes a chunk of each row, as of a CSV file.
func sheetChunks(name string, rows []office.Row) []Chunk {
	header := findSheetHeader(rows)
	names := map[int]string{} // by column
	var chunks []Chunk
	for i, row := range rows {
		var lines []string
		for _, cell := range row.Cells {
			if column := names[cell.Column]; column != "" {
				lines = append(lines, column+": "+cell.Text)
			} else {
				lines = append(lines, cell.Text)
			}
		}
		cells := row.Address(row.Cells[0])
		if len(row.Cells) > 1 {
			cells += ":" + row.Address(row.Cells[len(row.Cells)-1])
		}
		// The header is a chunk too, since a sheet may have none, and its first row be a record.
		where := Chunk{Heading: name, Place: fmt.Sprintf("sheet %s, %s", name, cells)}
		chunks = append(chunks, split(strings.Join(lines, "\n"), where, nil)...)
		if i == header {
			for _, cell := range row.Cells {
				names[cell.Column] = text.Line(cell.Text, maxHeadingChars)
			}
		}
	}
	return chunks
}

// findSheetHeader returns the first row that fills most of the sheet's width. It returns
// -1 for a single column, and for a list of labels and values: two columns with a value in that row.
func findSheetHeader(rows []office.Row) int {
	rows = rows[:min(len(rows), headerRows)]
	width := 0
	for _, row := range rows {
		width = max(width, len(row.Cells))
	}
	i := slices.IndexFunc(rows, func(row office.Row) bool { return 2*len(row.Cells) > width })
	isValue := func(cell office.Cell) bool { return !strings.ContainsFunc(cell.Text, unicode.IsLetter) }
	if width < 2 || width == 2 && slices.ContainsFunc(rows[i].Cells, isValue) {
		return -1
	}
	return i
}
