package batch

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/compose/compose/internal/csvrows"
)

// noSeparator stands for a table of one column, whose commas are text.
const noSeparator = '\x1f'

// findHeader returns the separator, and the line, that give the most of the
// wanted columns. Of those that give as many it takes the first of the fullest.
func findHeader(sample []byte, wanted map[string]bool) (separator rune, line int) {
	separator = '\t'
	best := []int{-1}
	for _, candidate := range string(noSeparator) + csvrows.Separators {
		for _, row := range csvrows.Sample(bytes.NewReader(sample), csvrows.Format{Separator: candidate}) {
			score := headerScore(row, wanted)
			if slices.Compare(score, best) > 0 {
				best = score
				separator = candidate
				line = row.FirstLine
			}
		}
	}
	return separator, line
}

// headerScore returns how many wanted names a row has, and how many names in all.
func headerScore(row csvrows.Row, wanted map[string]bool) []int {
	names := map[string]bool{}
	for _, cell := range row.Cells {
		names[fold(cell)] = true
	}
	delete(names, "")
	found := 0
	for name := range names {
		if wanted[name] {
			found++
		}
	}
	return []int{found, len(names)}
}

func readCSV(source *bounded, separator rune, headerLine int, kept selection) (*table, error) {
	buffered := bufio.NewReader(source)
	skipped := max(headerLine-1, 0)
	for range skipped {
		if _, err := buffered.ReadBytes('\n'); err != nil {
			return nil, err
		}
	}
	body := &csvBody{
		rows:      csvrows.NewReader(buffered, csvrows.Format{Separator: separator}),
		source:    source,
		separator: separator,
		skipped:   skipped,
		kept:      kept,
	}
	header, err := body.rows.Read()
	if err != nil {
		return nil, fmt.Errorf("has no header that can be read: %w", err)
	}
	source.startRow(skipped + header.LastLine)

	t := &table{next: body.next, columns: map[string]string{}, fixed: true}
	for _, written := range header.Cells {
		name := fold(written)
		earlier, twice := t.columns[name]
		if twice && kept.keeps(name) {
			return nil, fmt.Errorf("has the columns %q and %q, which are one name", earlier, written)
		}
		if name != "" {
			t.columns[name] = written
		}
		body.header = append(body.header, name)
	}
	return t, nil
}

// A csvBody makes records of the rows below the header.
type csvBody struct {
	rows      *csvrows.Reader
	source    *bounded
	separator rune
	skipped   int      // lines above the header
	header    []string // folded
	kept      selection
}

func (c *csvBody) next() (record, error) {
	for {
		row, err := c.rows.Read()
		c.source.startRow(c.skipped + row.LastLine)
		line := c.skipped + row.FirstLine
		switch {
		case errors.Is(err, csvrows.ErrQuote):
			return record{line: line, err: err}, nil
		case err != nil:
			return record{}, err
		case !c.repeatsHeader(row.Cells):
			return c.record(line, row.Cells), nil
		}
	}
}

// repeatsHeader finds the header again in files that were joined. With one column
// such a row could be a value.
func (c *csvBody) repeatsHeader(cells []string) bool {
	sameName := func(cell, name string) bool { return len(cell) < 200 && fold(cell) == name }
	return len(cells) > 1 && slices.EqualFunc(cells, c.header, sameName)
}

func (c *csvBody) record(line int, cells []string) record {
	r := record{line: line, cells: map[string]any{}, separator: c.separator}
	named := func(name string) bool { return name != "" }
	if len(cells) < len(c.header) && slices.ContainsFunc(c.header[len(cells):], named) {
		r.err = fmt.Errorf("the header has %d cells and this row %d; is it a note or a total, or is a cell missing?", len(c.header), len(cells))
	}
	for i, cell := range cells {
		if cell == "" {
			continue
		}
		if i >= len(c.header) {
			r.err = fmt.Errorf("the header has %d cells and this row %d; a cell that holds %q needs quotes", len(c.header), len(cells), c.separator)
		} else if c.kept.keeps(c.header[i]) {
			r.cells[c.header[i]] = cell
		}
	}
	return r
}
