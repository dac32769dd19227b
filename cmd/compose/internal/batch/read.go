package batch

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
)

// A Row is all that the file has of one row.
type Row struct {
	ID   string `json:"id"`
	Line int    `json:"-"`
	// Cells are by their columns' names as those are written. Each is a string, or in JSON
	// Lines any value. Empty ones are left out.
	Cells map[string]any `json:"cells"`

	separator   rune
	decimalMark string
}

// Read checks the rows as [Open] does, and returns those within the limit with all of their
// cells, those that no run is given too. It writes nothing.
func Read(ctx context.Context, o Options) ([]Row, error) {
	s, err := openSource(o)
	if err != nil {
		return nil, refusal(err)
	}
	defer s.close()
	s.keepsAll = true
	if err := s.findDecimalPoints(ctx); err != nil {
		return nil, refusal(err)
	}
	b := &Batch{Options: o, source: s}
	within, err := b.check(ctx)
	if err != nil {
		return nil, refusal(err)
	}
	var rows []Row
	err = s.each(ctx, func(w *row) bool {
		rows = append(rows, s.export(w))
		return len(rows) < len(within)
	})
	if err != nil {
		return nil, refusal(err)
	}
	return rows, nil
}

func (s *source) export(w *row) Row {
	r := Row{ID: idText(w.id), Line: w.line, Cells: map[string]any{}, separator: w.separator, decimalMark: s.decimalMark}
	for name, cell := range w.cells {
		r.Cells[s.columns[name]] = cell
	}
	return r
}

// Text returns the cell of a column, whose name matches as in [Columns]. A value of JSON
// Lines that is no string comes as JSON.
func (r Row) Text(column string) string {
	if cell := r.cell(column); cell != nil {
		return cellText(cell)
	}
	return ""
}

// Number is Text for a cell that may be a number, which it spells as JSON does. It fails if
// the value depends on a decimal mark that nobody has named.
func (r Row) Number(column string) (string, error) {
	if raw, isJSON := r.cell(column).(json.RawMessage); isJSON && raw[0] != '"' {
		return r.Text(column), nil
	}
	return readNumber(r.Text(column), fractional, r.decimalMark, mayHaveDecimalCommas(r.separator))
}

func (r Row) cell(column string) any {
	for written, cell := range r.Cells {
		if fold(written) == fold(column) {
			return cell
		}
	}
	return nil
}

// wantExpected has the columns of right answers read. It refuses one that would reach a run.
func (s *source) wantExpected() error {
	for _, column := range s.given.Expected {
		name := fold(column)
		const kept = "the column %q has the expected values, which the model must not see, but it is also %s"
		switch {
		case name == "":
			return fmt.Errorf("%q is not the name of a column", column)
		case slices.Contains(s.inputs(), name):
			return fmt.Errorf(kept, column, "an input of "+s.plan.Spec.Name+"; rename one of the two")
		case name == s.named.Prompt:
			return fmt.Errorf(kept, column, "the column of prompts")
		case name == s.named.Attach:
			return fmt.Errorf(kept, column, "the column of attachments")
		}
		s.wanted[name] = true
	}
	return nil
}
