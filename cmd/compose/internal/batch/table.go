package batch

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"golang.org/x/text/encoding"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

const (
	maxRowSize = runner.MaxMessageSize
	// The header is looked for in this much of a file's start.
	sampleSize = 256 << 10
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

// A bounded reader fails once a row is larger than maxRowSize. Its callers read ahead,
// so it may let a few KiB more pass.
type bounded struct {
	io.Reader
	lastLine int // of the row before
	size     int // that has been read since that row
}

// startRow says that a row begins after the given line.
func (b *bounded) startRow(lastLine int) {
	b.lastLine = lastLine
	b.size = 0
}

func (b *bounded) Read(p []byte) (int, error) {
	if b.size > maxRowSize+len("\r\n") {
		return 0, fmt.Errorf("has a row of more than %d MiB from line %d on; is a quote not closed?", maxRowSize>>20, b.lastLine+1)
	}
	n, err := b.Reader.Read(p)
	b.size += n
	return n, err
}

// encodingAdvice adds the flag that would help to a reader's error about the encoding.
type encodingAdvice struct{ io.Reader }

func (a encodingAdvice) Read(p []byte) (int, error) {
	n, err := a.Reader.Read(p)
	bad, isBad := errors.AsType[*text.EncodingError](err)
	switch {
	case isBad && bad.Declared:
		err = fmt.Errorf("%w; check --encoding", err)
	case isBad && bad.Byte == 0:
		err = fmt.Errorf("%w, or pass --encoding utf-16le if it is that", err)
	case isBad:
		err = fmt.Errorf("%w, or name its encoding, as in --encoding windows-1252", err)
	}
	return n, err
}

// A selection says which cells a record keeps.
type selection struct {
	wanted map[string]bool // by folded name; these show which row is the header
	all    bool            // the other cells with a name are kept too
}

func (s selection) keeps(name string) bool { return s.wanted[name] || s.all && name != "" }

// readTable tells the format by the content.
func readTable(file io.ReaderAt, size int64, saved encoding.Encoding, kept selection) (*table, error) {
	open := func() io.Reader { return encodingAdvice{text.NewReaderAs(io.NewSectionReader(file, 0, size), saved)} }
	sample, err := io.ReadAll(io.LimitReader(open(), sampleSize))
	start := string(bytes.TrimSpace(sample))
	switch {
	case strings.HasPrefix(start, "PK\x03\x04"):
		return nil, errors.New("is a workbook or another ZIP file; save the sheet as CSV")
	case err != nil:
		return nil, err
	case start == "":
		return nil, errors.New("is empty")
	case start[0] == '[' && strings.HasPrefix(strings.TrimSpace(start[1:]), "{"):
		return nil, errors.New("is a JSON array; write one object a line, as jq -c '.[]' does")
	case start[0] == '{' || secondIsObject(start):
		return readJSONLines(&bounded{Reader: open()}, kept), nil
	}
	separator, header := findHeader(sample, kept.wanted)
	return readCSV(&bounded{Reader: open()}, separator, header, kept)
}

// secondIsObject tells JSON Lines that start with a stray line, such as a comment.
func secondIsObject(start string) bool {
	lines := strings.SplitN(start, "\n", 3)
	return len(lines) > 1 && strings.HasPrefix(lines[1], `{"`) && json.Valid([]byte(lines[1]))
}

func readJSONLines(source *bounded, kept selection) *table {
	t := &table{columns: map[string]string{}}
	lines := bufio.NewReader(source)
	number := 0
	t.next = func() (record, error) {
		for {
			source.startRow(number)
			line, err := lines.ReadBytes('\n')
			if err != nil && (len(line) == 0 || !errors.Is(err, io.EOF)) {
				return record{}, err
			}
			number++
			if len(bytes.TrimSpace(line)) > 0 {
				cells, err := t.object(bytes.TrimPrefix(line, []byte("\ufeff")), kept)
				return record{line: number, cells: cells, err: err}, nil
			}
		}
	}
	return t
}

// maxColumns bounds the names that are kept of JSON Lines whose keys all differ.
const maxColumns = 1000

func (t *table) object(line []byte, kept selection) (cells map[string]any, err error) {
	if err := json.Unmarshal(line, new(json.RawMessage)); err != nil {
		return nil, fmt.Errorf("a line is one whole JSON object, and this is not: %w", err)
	}
	object := gjson.ParseBytes(line)
	if !object.IsObject() {
		return nil, errors.New("this line is not a JSON object")
	}
	cells = map[string]any{}
	for key, value := range object.ForEach {
		name := fold(key.Str)
		used := kept.keeps(name)
		if _, known := t.columns[name]; !known && (used || len(t.columns) < maxColumns) {
			t.columns[strings.Clone(name)] = strings.Clone(key.Str)
		}
		if _, twice := cells[name]; twice {
			return nil, fmt.Errorf("the key %q is there twice", key.Str)
		}
		if used && value.Type != gjson.Null {
			cells[name] = json.RawMessage(value.Raw)
		}
	}
	return cells, nil
}
