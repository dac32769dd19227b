package batch

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding"

	"github.com/compose/compose/cmd/compose/internal/attach"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

// Columns name the columns that are not inputs.
type Columns struct {
	ID     string // default: "id" if there is one, else rows are numbered from 1
	Prompt string // default: "prompt" if there is one, unless the spec has such an input
	Attach string // of paths under the file's folder

	// Expected name the columns that have right answers. They must be there, and be none of
	// those that a run is given.
	Expected []string
	// AllRead says that the caller has a use for every column, so that none is warned of.
	AllRead bool
}

// A key stands for some text, so that memory does not grow with that.
type key [12]byte

func keyOf(parts ...any) (k key) {
	sum := sha256.Sum256([]byte(schema.Text(parts)))
	return key(sum[:len(k)])
}

func (k key) String() string { return hex.EncodeToString(k[:]) }

func (k key) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

func (k *key) UnmarshalText(digits []byte) error {
	if len(digits) != hex.EncodedLen(len(k)) {
		return fmt.Errorf("%q is not a row's key", digits)
	}
	_, err := hex.Decode(k[:], digits)
	return err
}

// A row is a record as a request.
type row struct {
	line   int
	id     json.RawMessage // a string or a number
	key    key             // of the id
	prompt string
	inputs map[string]any
	paths  []string
	err    error

	// Of its record.
	cells     map[string]any
	separator rune
}

// idText returns an id as text, in which 7 and "7" are one.
func idText(id json.RawMessage) string {
	if value := gjson.ParseBytes(id); value.Type == gjson.String {
		return value.Str
	}
	return string(id)
}

// A source is the file of rows, which is read once for each pass.
type source struct {
	path     string
	file     *os.File
	size     int64
	encoding encoding.Encoding
	folder   *os.Root // nil without attachments
	plan     *compositor.Plan

	keepsAll     bool // records have every cell, and not only the wanted ones
	digestsFiles bool // a row's digest covers the contents of its attachments

	decimalMark string
	numeric     map[string]numberKind // by input
	pointed     map[string]bool       // the inputs whose columns are known to have decimal points

	given   Columns
	named   Columns           // folded, with the defaults
	wanted  map[string]bool   // those, and the inputs
	columns map[string]string // that the last pass met
	without map[string]int    // the first line that has no id, and no prompt
}

func openSource(o Options) (*source, error) {
	path := o.Rows
	plan := o.Plan
	columns := o.Columns
	info, err := os.Stat(path)
	if path == "-" || err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is not a file; the rows are read twice, first to check them", path)
	}
	if err != nil {
		return nil, err
	}
	s := &source{path: path, size: info.Size(), plan: plan, given: columns, without: map[string]int{}}
	s.encoding = o.Encoding
	s.decimalMark = o.DecimalMark
	s.digestsFiles = o.Disposable
	s.named = Columns{ID: fold(cmp.Or(columns.ID, "id")), Prompt: fold(cmp.Or(columns.Prompt, "prompt")), Attach: fold(columns.Attach)}
	if columns.Prompt == "" && slices.Contains(s.inputs(), "prompt") {
		s.named.Prompt = ""
	}
	s.pointed = map[string]bool{}
	s.numeric = map[string]numberKind{}
	for _, name := range plan.Inputs.Names() {
		s.numeric[name] = numberKindOf(plan.Inputs, name)
	}
	s.wanted = map[string]bool{}
	for _, name := range append(s.inputs(), s.named.ID, s.named.Prompt, s.named.Attach) {
		s.wanted[name] = name != ""
	}
	if err := s.wantExpected(); err != nil {
		return nil, err
	}
	s.file, err = os.Open(path)
	if err != nil {
		return nil, err
	}
	if columns.Attach != "" {
		s.folder, err = os.OpenRoot(filepath.Dir(path))
		if err != nil {
			s.file.Close()
			return nil, err
		}
	}
	return s, nil
}

func (s *source) close() {
	s.file.Close()
	if s.folder != nil {
		s.folder.Close()
	}
}

func (s *source) inputs() (folded []string) {
	for _, name := range s.plan.Inputs.Names() {
		folded = append(folded, fold(name))
	}
	return folded
}

// each visits the rows in order, until visit returns false.
func (s *source) each(ctx context.Context, visit func(*row) bool) error {
	t, err := readTable(s.file, s.size, s.encoding, selection{wanted: s.wanted, all: s.keepsAll})
	if err != nil {
		return fmt.Errorf("%s %w", s.path, err)
	}
	s.columns = t.columns
	if t.fixed {
		if err := s.checkColumns(); err != nil {
			return fmt.Errorf("%s %w", s.path, err)
		}
	}
	for number := 1; ctx.Err() == nil; number++ {
		r, err := t.next()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return fmt.Errorf("%s %w", s.path, err)
		}
		if !visit(s.row(r, number)) {
			return nil
		}
	}
	return ctx.Err()
}

// checkColumns reports a column that is needed and not there.
func (s *source) checkColumns() error {
	needed := append([]string{s.given.ID, s.given.Prompt, s.given.Attach}, s.given.Expected...)
	for _, name := range s.plan.Inputs.Names() {
		if s.plan.Inputs.Required(name) {
			needed = append(needed, name)
		}
	}
	written := slices.Sorted(maps.Values(s.columns))
	have := s.listColumns()
	for _, name := range needed {
		if name == "" || s.columns[fold(name)] != "" {
			continue
		}
		if meant := text.Closest(name, written); meant != "" {
			return fmt.Errorf("has no column %q (did you mean %q?); its columns are: %s", name, meant, have)
		}
		return fmt.Errorf("has no column %q; its columns are: %s", name, have)
	}
	for _, name := range []string{s.named.ID, s.named.Prompt} {
		if line := s.without[name]; line > 0 && s.columns[name] != "" {
			return fmt.Errorf("has no %q on line %d, as later lines do", s.columns[name], line)
		}
	}
	if !slices.ContainsFunc(append(s.inputs(), s.named.Prompt, s.named.Attach), func(name string) bool { return s.columns[name] != "" }) {
		return fmt.Errorf(`has no column "prompt" and none for an input of the spec; name one with --prompt-column. Its columns are: %s`, have)
	}
	return nil
}

// listColumns names the file's columns, for an error.
func (s *source) listColumns() string {
	return text.Line(strings.Join(slices.Sorted(maps.Values(s.columns)), ", "), 300)
}

// unused describes the columns that nothing reads.
func (s *source) unused() (names []string) {
	missing := slices.DeleteFunc(s.plan.Inputs.Names(), func(name string) bool { return s.columns[fold(name)] != "" })
	for name, written := range s.columns {
		if s.wanted[name] {
			continue
		}
		described := strconv.Quote(written)
		if meant := text.Closest(written, missing); meant != "" {
			described += fmt.Sprintf(" (did you mean the input %q?)", meant)
		} else if s.given.AllRead {
			continue
		}
		names = append(names, described)
	}
	slices.Sort(names)
	return names
}

func (s *source) row(r record, number int) *row {
	w := &row{line: r.line, cells: r.cells, separator: r.separator, err: r.err}
	for _, name := range []string{s.named.ID, s.named.Prompt} {
		if s.columns[name] == "" && r.err == nil {
			s.without[name] = cmp.Or(s.without[name], r.line)
		}
	}
	s.readID(w, number)
	s.readInputs(w, s.decimalMark)

	w.prompt = cellText(r.cells[s.named.Prompt])
	promptColumn := s.columns[s.named.Prompt]
	if promptColumn != "" && strings.TrimSpace(w.prompt) == "" {
		w.fail(fmt.Errorf("its %q is empty", promptColumn))
	}
	paths := cellText(r.cells[s.named.Attach])
	if err := json.Unmarshal([]byte(paths), &w.paths); err != nil {
		w.paths = strings.FieldsFunc(paths, func(r rune) bool { return r == '\n' || r == ';' })
	}
	return w
}

// fail keeps the first thing that is wrong with a row.
func (w *row) fail(err error) { w.err = cmp.Or(w.err, err) }

// readID gives a row the id in its cell, or else its number.
func (s *source) readID(w *row, number int) {
	w.id = json.RawMessage(strconv.Itoa(number))
	if id, given := w.cells[s.named.ID]; given {
		w.id, _ = schema.Encode(id) // it is text, or JSON already
	} else if column := s.columns[s.named.ID]; column != "" {
		w.fail(fmt.Errorf("its %q is empty", column))
	}
	kind := gjson.ParseBytes(w.id).Type
	if kind != gjson.String && kind != gjson.Number || idText(w.id) == "" {
		w.fail(errors.New("an id is text or a number, and not empty"))
	}
	w.key = keyOf(idText(w.id))
}

func (s *source) readInputs(w *row, decimalMark string) {
	w.inputs = map[string]any{}
	for _, name := range s.plan.Inputs.Names() {
		if cell, given := w.cells[fold(name)]; given {
			value, err := s.input(name, cell, w.separator, decimalMark)
			w.inputs[name] = value
			w.fail(err)
		}
	}
}

func cellText(cell any) string {
	if raw, ok := cell.(json.RawMessage); ok {
		cell, _ = schema.Decode(raw) // its line was valid
	}
	return schema.Text(cell)
}

// digest tells what a row asks for from anything else.
func (s *source) digest(w *row) key { return s.digestUnder("", w) }

// digestUnder also covers a spec's name, as the sessions of a version 0 ledger do.
func (s *source) digestUnder(specName string, w *row) key {
	inputs, _ := s.plan.Inputs.Bind(w.inputs)
	maps.DeleteFunc(inputs, func(name string, _ any) bool { return w.inputs[name] == nil }) // a default may change
	parts := []any{specName, idText(w.id), w.prompt, inputs, append([]string{}, w.paths...)}
	if s.digestsFiles {
		req, _ := s.request(w) // a row whose files cannot be read does not run
		for _, file := range req.Attachments {
			parts = append(parts, fmt.Sprintf("%x", sha256.Sum256(file.Data)))
		}
	}
	return keyOf(parts...)
}

// request reads a row's attachments.
func (s *source) request(w *row) (runner.Request, error) {
	req := runner.Request{Mode: runner.ModePrompt, Prompt: w.prompt, Inputs: w.inputs}
	if w.err != nil {
		return req, w.err
	}
	paths := make([]string, len(w.paths))
	for i, path := range w.paths {
		paths[i] = strings.TrimSpace(strings.ReplaceAll(path, `\`, "/"))
	}
	var err error
	req.Attachments, err = attach.Read(s.folder.Open, paths...)
	if err != nil {
		return req, fmt.Errorf("cannot attach a file under %s: %w", s.folder.Name(), err)
	}
	return req, nil
}
