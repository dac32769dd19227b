package eval

import (
	"encoding/json"
	"testing"

	"github.com/compose/compose/cmd/compose/internal/batch"
)

func TestAFieldMatchesItsCellWhateverTheCaseSpaceOrSpelling(t *testing.T) {
	for _, c := range []struct {
		field, output, cell string
		want                outcome
	}{
		{".", `" Billing\n"`, "BILLING", pass},
		{".", `"ÉTÉ"`, "été", pass},
		{".", `"billing team"`, "billing", fail},
		{".", `"42.0"`, "42", pass},
		{".", `"-.5"`, "-0.50", pass},
		{".", `"0.5"`, ".5", pass},
		{".", `"café"`, "cafe\u0301", pass},
		{".", `"café"`, "cafe", fail},
		{".", `"7"`, "007", fail},
		{"n", `{"n": 1.50}`, "1.5", pass},
		{"n", `{"n": 1e3}`, "1000", pass},
		{"n", `{"n": 9007199254740993}`, "9007199254740992", fail},
		{"n", `{"n": 1e999999999}`, "1", fail},
		{"n", `{"n": 1200}`, "1,200", broken},
		{"n", `{"n": 0}`, "", fail},
		{"ok", `{"ok": true}`, "TRUE", pass},
		{"ok", `{"ok": false}`, "maybe", fail},
		{"a.1.b", `{"a": [{"b": "x"}, {"b": "y"}]}`, "y", pass},
		{"a.2.b", `{"a": [{"b": "x"}]}`, "x", fail},
		{"a", `{"a": null}`, "", pass},
		{"a", `{"b": 1}`, "null", fail},
		{"*", `{"a": "x"}`, "x", fail},
		{".", `{"a": [1, "X"], "b": null}`, `{"b": null, "a": [1.0, "x"]}`, pass},
		{".", `[1, 2]`, `[2, 1]`, fail},
	} {
		row := batch.Row{Cells: map[string]any{"Right Answer": c.cell}}
		got := Expectation{Field: c.field, Column: "right_answer"}.mark(row, json.RawMessage(c.output))
		if got.Outcome != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
