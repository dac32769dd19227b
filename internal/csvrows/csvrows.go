// Package csvrows reads CSV as spreadsheets and people write it: with any of the
// usual separators, rows of uneven width, space around cells, and empty rows.
package csvrows

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"strings"
)

// Separators are those that a file may have, the most common first.
const Separators = ",;\t|"

// sampleRows is how many rows are looked at to find a table's shape.
const sampleRows = 50

// ErrQuote is the error of one row. Those after it can still be read.
var ErrQuote = errors.New(`a quote is not closed, or text follows its closing quote; put the whole cell in quotes, and write its own as ""`)

// A Format says how a file is read.
type Format struct {
	Separator rune
	// A quote in a cell that does not start with one is always text. LazyQuotes also
	// takes any other stray quote as text, so that no row has an [ErrQuote].
	LazyQuotes bool
}

// A Row has at least one cell that is not empty.
type Row struct {
	Cells []string // without the space around them
	// FirstLine and LastLine count from 1. They differ if a cell has a line break.
	FirstLine, LastLine int
}

// Filled returns how many cells are not empty.
func (r Row) Filled() int {
	n := 0
	for _, cell := range r.Cells {
		if cell != "" {
			n++
		}
	}
	return n
}

// A Reader gives the rows of a file, one at a time.
type Reader struct{ records *csv.Reader }

// NewReader returns a reader of UTF-8 text.
func NewReader(r io.Reader, format Format) *Reader {
	if !format.LazyQuotes {
		r = &requoter{lines: bufio.NewReader(r), separator: []byte(string(format.Separator))}
	}
	records := csv.NewReader(r)
	records.Comma = format.Separator
	records.LazyQuotes = format.LazyQuotes
	records.FieldsPerRecord = -1
	// A quote may follow a space. With tabs this would swallow the empty cells.
	records.TrimLeadingSpace = format.Separator != '\t'
	return &Reader{records}
}

// Read returns the next row, or io.EOF after the last. With [ErrQuote] the row
// has only its lines.
func (r *Reader) Read() (Row, error) {
	for {
		row, err := r.readRecord()
		if err != nil || row.Filled() > 0 {
			return row, err
		}
	}
}

func (r *Reader) readRecord() (Row, error) {
	cells, err := r.records.Read()
	if bad, ok := errors.AsType[*csv.ParseError](err); ok {
		return Row{FirstLine: bad.StartLine, LastLine: bad.Line}, ErrQuote
	}
	if err != nil {
		return Row{}, err
	}
	last := len(cells) - 1
	row := Row{Cells: cells}
	row.FirstLine, _ = r.records.FieldPos(0)
	row.LastLine, _ = r.records.FieldPos(last)
	row.LastLine += strings.Count(strings.TrimRight(cells[last], "\n"), "\n")
	for i, cell := range cells {
		cells[i] = strings.TrimSpace(cell)
	}
	return row, nil
}

// Sample returns those of the first 50 rows that can be read, for finding a file's
// separator and header. A title above the header may well have a stray quote.
func Sample(r io.Reader, format Format) []Row {
	reader := NewReader(r, format)
	var rows []Row
	for range sampleRows {
		row, err := reader.Read()
		if err == nil {
			rows = append(rows, row)
		} else if !errors.Is(err, ErrQuote) {
			break
		}
	}
	return rows
}
