package batch

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

const (
	maxRowSize = runner.MaxMessageSize
	// The header is looked for in this much of a file's start.
	sampleSize = 256 << 10
	sampleRows = 50
	// noSeparator stands for a table of one column, whose commas are text.
	noSeparator = '\x1f'
)

// A record is one row as the file has it.
type record struct {
	line int
	// cells are by their column's folded name: a string from CSV, a
	// json.RawMessage from JSON Lines. Empty ones are left out.
	cells     map[string]any
	err       error // of this row alone
	separator rune  // between its cells; 0 in JSON Lines
}

// A table reads the rows of CSV or of JSON Lines, one at a time.
type table struct {
	// next returns io.EOF after the last row. No row can follow another error.
	next func() (record, error)
	// columns has the names so far as they are written, by their folded form.
	columns map[string]string
	// fixed says that there is a header, so that no column is yet to come.
	fixed bool
}

// fold makes "Order ID", "order_id" and "orderId" one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// A bounded reader fails once a row has used up its allowance.
type bounded struct {
	io.Reader
	left int
}

func (b *bounded) Read(p []byte) (int, error) {
	if b.left <= 0 {
		return 0, fmt.Errorf("has a row of more than %d MiB; is a quote not closed?", maxRowSize>>20)
	}
	n, err := b.Reader.Read(p)
	b.left -= n
	return n, err
}

// readTable tells the format by the content. The wanted columns, by their folded
// names, show which row is the header.
func readTable(file io.ReaderAt, size int64, wanted map[string]bool) (*table, error) {
	open := func() io.Reader { return text.NewReader(io.NewSectionReader(file, 0, size)) }
	sample, err := io.ReadAll(io.LimitReader(open(), sampleSize))
	switch start := string(bytes.TrimSpace(sample)); {
	case strings.HasPrefix(start, "PK\x03\x04"):
		return nil, errors.New("is a workbook or another ZIP file; save the sheet as CSV")
	case err != nil:
		return nil, err
	case start == "":
		return nil, errors.New("is empty")
	case start[0] == '[' && strings.HasPrefix(strings.TrimSpace(start[1:]), "{"):
		return nil, errors.New("is a JSON array; write one object a line, as jq -c '.[]' does")
	case start[0] == '{' || secondIsObject(start):
		return readJSONLines(&bounded{open(), maxRowSize}, wanted), nil
	}
	separator, header := findHeader(sample, wanted)
	return readCSV(&bounded{open(), maxRowSize}, separator, header, wanted)
}

// secondIsObject tells JSON Lines that start with a stray line, such as a comment.
func secondIsObject(start string) bool {
	lines := strings.SplitN(start, "\n", 3)
	return len(lines) > 1 && strings.HasPrefix(lines[1], `{"`) && json.Valid([]byte(lines[1]))
}

func readJSONLines(source *bounded, wanted map[string]bool) *table {
	t, lines, number := &table{columns: map[string]string{}}, bufio.NewReader(source), 0
	t.next = func() (record, error) {
		for {
			source.left = maxRowSize
			line, err := lines.ReadBytes('\n')
			if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
				return record{}, err
			}
			if number++; len(bytes.TrimSpace(line)) > 0 {
				cells, err := t.object(bytes.TrimPrefix(line, []byte("\ufeff")), wanted)
				return record{line: number, cells: cells, err: err}, nil
			}
		}
	}
	return t
}

// maxColumns bounds the names that are kept of JSON Lines whose keys all differ.
const maxColumns = 1000

func (t *table) object(line []byte, wanted map[string]bool) (cells map[string]any, err error) {
	if err := json.Unmarshal(line, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("a line is one whole JSON object, and this is not: %w", err)
	}
	object, cells := gjson.ParseBytes(line), map[string]any{}
	if !object.IsObject() {
		return nil, errors.New("this line is not a JSON object")
	}
	for key, value := range object.ForEach {
		name := fold(key.Str)
		used := wanted[name]
		if _, known := t.columns[name]; !known && (used || len(t.columns) < maxColumns) {
			t.columns[strings.Clone(name)] = strings.Clone(key.Str)
		}
		if _, twice := cells[name]; twice {
			return nil, fmt.Errorf("the key %q is there twice", key.Str)
		} else if used && value.Type != gjson.Null {
			cells[name] = json.RawMessage(value.Raw)
		}
	}
	return cells, nil
}

func newCSV(r io.Reader, separator rune) *csv.Reader {
	reader := csv.NewReader(r)
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}

// findHeader returns the separator, and the line, that give the most of the
// wanted columns. Of those that give as many it takes the first of the fullest.
func findHeader(sample []byte, wanted map[string]bool) (separator rune, line int) {
	best := []int{-1}
	for _, candidate := range []rune{noSeparator, ',', ';', '\t', '|'} {
		reader := newCSV(bytes.NewReader(sample), candidate)
		for range sampleRows {
			cells, err := reader.Read()
			if err != nil {
				continue // a title may have stray quotes
			}
			names := map[string]bool{}
			for _, cell := range cells {
				names[fold(cell)] = true
			}
			delete(names, "")
			found := len(slices.DeleteFunc(slices.Collect(maps.Keys(names)), func(name string) bool { return !wanted[name] }))
			at, _ := reader.FieldPos(0)
			if score := []int{found, len(names)}; slices.Compare(score, best) > 0 {
				best, separator, line = score, candidate, at
			}
		}
	}
	return max(separator, '\t'), line
}

func readCSV(source *bounded, separator rune, headerLine int, wanted map[string]bool) (*table, error) {
	buffered := bufio.NewReader(source)
	for range headerLine - 1 {
		if _, err := buffered.ReadBytes('\n'); err != nil {
			return nil, err
		}
	}
	rows := &csvRows{Reader: newCSV(buffered, separator), source: source, skipped: max(headerLine-1, 0), wanted: wanted}
	header, err := rows.Read()
	if err != nil {
		return nil, fmt.Errorf("has no header that can be read: %w", err)
	}
	t := &table{next: rows.next, columns: map[string]string{}, fixed: true}
	for _, written := range header {
		name := fold(written)
		if earlier, twice := t.columns[name]; twice && wanted[name] {
			return nil, fmt.Errorf("has the columns %q and %q, which are one name", earlier, written)
		} else if name != "" {
			t.columns[name] = strings.TrimSpace(written)
		}
		rows.header = append(rows.header, name)
	}
	return t, nil
}

type csvRows struct {
	*csv.Reader
	source  *bounded
	skipped int // lines above the header
	header  []string
	wanted  map[string]bool
}

func (c *csvRows) next() (record, error) {
	for {
		c.source.left = maxRowSize
		cells, err := c.Read()
		if bad, ok := errors.AsType[*csv.ParseError](err); ok {
			return record{line: c.skipped + bad.StartLine, err: errors.New(
				`a quote is not closed, or stands inside a cell; put such a cell in quotes, and write its own as ""`)}, nil
		} else if err != nil {
			return record{}, err
		}
		line, _ := c.FieldPos(0)
		empty := !slices.ContainsFunc(cells, func(cell string) bool { return strings.TrimSpace(cell) != "" })
		// Files that were joined have the header again. With one column that could be a value.
		again := len(cells) > 1 && slices.EqualFunc(cells, c.header, func(cell, name string) bool { return len(cell) < 200 && fold(cell) == name })
		if !empty && !again {
			return c.record(c.skipped+line, cells), nil
		}
	}
}

func (c *csvRows) record(line int, cells []string) record {
	r := record{line: line, cells: map[string]any{}, separator: c.Comma}
	if len(cells) < len(c.header) && slices.ContainsFunc(c.header[len(cells):], func(name string) bool { return name != "" }) {
		r.err = fmt.Errorf("the header has %d cells and this row %d; is it a note or a total, or is a cell missing?", len(c.header), len(cells))
	}
	for i, cell := range cells {
		switch cell = strings.TrimSpace(cell); {
		case cell == "":
		case i >= len(c.header):
			r.err = fmt.Errorf("the header has %d cells and this row %d; a cell that holds %q needs quotes", len(c.header), len(cells), c.Comma)
		case c.wanted[c.header[i]]:
			r.cells[c.header[i]] = cell
		}
	}
	return r
}
