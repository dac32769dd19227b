package batch

import (
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestANumberIsReadRightlyOrRefused(t *testing.T) {
	plan := rig.Plan(t, `
inputs: {count: {type: integer, minimum: 2, default: 2}, price: {type: number, default: 0}, code: {type: string, default: ""}}
layers:
  - {type: prompt, config: {user: Go.}}
  - {type: model, config: {provider: script, script: [{text: Done.}]}}
`)
	const askForMark = "depends on the file's decimal mark"
	for _, test := range []struct{ rows, mark, want string }{
		{"id;count\n1;2.000", "", `rows:2: the input "count": the value of "2.000" ` + askForMark},
		{"id,count\n1,2.000", "", askForMark},
		{`{"count": "2.000"}`, "", askForMark},
		{"id;price\n1;-1.250", "", askForMark},
		{"id;price\n1;1,5", "", askForMark},
		{"id,count\n1,\"1,200\"", "", askForMark},
		{"id;price\n1;1.5", ",", `"1.5" is no number with the decimal mark ","`},
		{"id;price\n1;1,5", ".", `"1,5" is no number with the decimal mark "."`},
		{"id,count\n1,1.23457E+11", "", "rounded by a spreadsheet"},
		{"id;count\n1;2.000", ",", "count=2000 "},
		{"id;count\n1;2.000", ".", "count=2 "},
		{"id;price\n1;-1.234.567,50", ",", "price=-1234567.50 "},
		{"id,price\n1,\"1,234.5\"", ".", "price=1234.5 "},
		{"id,price\n1,1.250", "", "price=1.250 "},
		{"id;price\n1;1.250\n2;3.5", "", "price=1.250 "},
		{"id;price\n1;1.250\n2;3", "", askForMark},
		{"id;price\n1;0.125", "", "price=0.125 "},
		{"id;count\n1;12.0", "", "count=12 "},
		{`{"count": 2.000}`, ",", "count=2 "},
		{"id;code\n1;2.000", ",", "code=2.000 "},
	} {
		o := options(t, test.rows, echo)
		o.Plan = plan
		o.DecimalMark = test.mark
		if got := firstInputs(t, o); !strings.Contains(got, test.want) {
			t.Errorf("%q with the mark %q: got %s, want %s", test.rows, test.mark, got, test.want)
		}
	}
}

// firstInputs returns the first row's inputs as the spec gets them, or why the file is refused.
func firstInputs(t *testing.T, o Options) (got string) {
	b, err := Open(t.Context(), o)
	if err != nil {
		return err.Error()
	}
	defer b.Close()
	check(t, b.source.each(t.Context(), func(w *row) bool {
		bound, err := o.Plan.Inputs.Bind(w.inputs)
		check(t, err)
		for name, value := range bound {
			got += name + "=" + cellText(value) + " "
		}
		return false
	}))
	return got
}
