package eval

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"
	"golang.org/x/text/unicode/norm"

	"github.com/compose/compose/cmd/compose/internal/batch"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
)

const wholeOutput = "."

// An Expectation is the scorer that holds a field of the output against a column.
type Expectation struct {
	Field  string // a dotted path, or "." for the whole output
	Column string
}

// ParseExpectation reads FIELD=COLUMN.
func ParseExpectation(written string) (Expectation, error) {
	field, column, _ := strings.Cut(written, "=")
	x := Expectation{Field: strings.TrimSpace(field), Column: strings.TrimSpace(column)}
	if x.Field == "" || x.Column == "" || slices.Contains(x.path(), "") {
		return x, fmt.Errorf(`%q is not FIELD=COLUMN, as in "customer.name=name", or ".=answer" for the whole output`, written)
	}
	return x, nil
}

func (x Expectation) String() string { return x.Field + "=" + x.Column }

func (x Expectation) path() []string {
	if x.Field == wholeOutput {
		return nil
	}
	return strings.Split(strings.TrimPrefix(x.Field, "."), ".")
}

// pick returns the field of an output, or nil if that has none.
func (x Expectation) pick(output json.RawMessage) any {
	value, _ := schema.Decode(output) // a result's output is JSON
	for _, name := range x.path() {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		value = object[name]
		if i, err := strconv.Atoi(name); err == nil && i >= 0 && i < len(list) {
			value = list[i]
		}
	}
	return value
}

func (x Expectation) score(r *results) {
	r.Scorers = append(r.Scorers, scorer{Name: x.String(), Digest: digest(x.String()), expectation: &x})
	for row, t := range r.scored() {
		t.Marks = append(t.Marks, x.mark(row, t.Output))
	}
}

func (x Expectation) mark(row batch.Row, output json.RawMessage) mark {
	got := x.pick(output)
	want := row.Text(x.Column)
	if matchesCell(got, want) {
		return mark{Outcome: pass}
	}
	number, err := row.Number(x.Column)
	if _, isNumber := got.(json.Number); isNumber && err != nil {
		return mark{Outcome: broken, Reason: err.Error()}
	}
	if err == nil && matchesCell(got, number) {
		return mark{Outcome: pass}
	}
	return mark{Outcome: fail, Reason: fmt.Sprintf("want %s, got %s", shown(want), shown(got))}
}

func shown(value any) string {
	if value == nil || value == "" {
		return "nothing"
	}
	return text.Line(schema.Text(value), 200)
}

// matchesCell reports whether a value is what a cell says. An empty cell stands for no value,
// and a list or an object is written as JSON.
func matchesCell(got any, cell string) bool {
	switch got := got.(type) {
	case nil:
		return strings.TrimSpace(cell) == ""
	case bool:
		want, ok := schema.ParseBool(strings.TrimSpace(cell))
		return ok && want == got
	case []any, map[string]any:
		want, err := schema.Decode([]byte(cell))
		return err == nil && sameValue(got, want)
	}
	return sameText(schema.Text(got), cell)
}

func sameValue(got, want any) bool {
	switch got := got.(type) {
	case []any:
		list, ok := want.([]any)
		return ok && slices.EqualFunc(got, list, sameValue)
	case map[string]any:
		object, ok := want.(map[string]any)
		return ok && maps.EqualFunc(got, object, sameValue)
	case nil:
		return want == nil
	}
	return want != nil && sameText(schema.Text(got), schema.Text(want))
}

// plainNumber leaves out digits with a zero in front, which are a code such as 007. It bounds
// the exponent, since comparing takes as many digits.
var plainNumber = lazy.Regexp(`^[-+]?((0|[1-9]\d*)(\.\d+)?|\.\d+)([eE][-+]?\d{1,3})?$`)

// sameText compares without regard to case and outer space, and numbers by value.
func sameText(a, b string) bool {
	a = strings.TrimSpace(a)
	b = strings.TrimSpace(b)
	if plainNumber().MatchString(a) && plainNumber().MatchString(b) {
		return decimal.RequireFromString(a).Equal(decimal.RequireFromString(b))
	}
	// Some systems save an accent apart from its letter.
	return strings.EqualFold(norm.NFC.String(a), norm.NFC.String(b))
}
