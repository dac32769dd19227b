package batch

import (
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

func TestARowDoesNotTakeTheSessionThatHasTheNameOfItsDeletedOne(t *testing.T) {
	o := stored(t, options(t, "id,unit_count,prompt\n1,3,Mine\n", echo))
	_, err := run(t.Context(), o)
	check(t, err)
	line, err := os.ReadFile(o.Out)
	check(t, err)
	name := gjson.GetBytes(line, "session").Str
	_, err = o.Host.Delete(t.Context(), []string{name}, nil)
	check(t, err)
	another := runner.Request{Prompt: "Another's", Inputs: map[string]any{"unit_count": 9}}
	_, err = o.Host.Run(t.Context(), o.Plan, session.Request{Session: name, Request: another})
	check(t, err)

	check(t, os.WriteFile(o.Out, nil, 0o600))
	if _, err := run(t.Context(), o); err == nil || !strings.Contains(err.Error(), "deleted") {
		t.Fatalf("got the error %v, and the results %q", err, results(t, o))
	}
	o.RestartRows = true
	_, err = run(t.Context(), o)
	check(t, err)
	if got := results(t, o); len(got) != 1 || got[0] != "1: 3 main Mine" {
		t.Errorf("the results are %q", got)
	}
}
