package runner_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

func nestedLists(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

// encoding/json reads 10,000 levels, so it takes the deeper arguments alone, and not inside a snapshot.
func TestASessionWithDeepArgumentsCanBeReadBack(t *testing.T) {
	for _, depth := range []int{8999, 9999} {
		t.Run(fmt.Sprint(depth), func(t *testing.T) {
			ship, runs := confirmed("ship")
			s := rig.Start(t, withKit, kitOf(ship))
			expect(t, s.Prompt("Hi", call("ship", `{"a":`+nestedLists(depth)+"}"), say("ok")), "succeeded: ok")
			_, err := snapshot.Parse([]byte(s.JSON()))
			rig.Must(t, err)
			rig.Equal(t, runs.Load(), 0)
		})
	}
}

func TestASignalOrAnAnswerThatCouldNotBeReadBackIsRefused(t *testing.T) {
	s := rig.Start(t, withKit, kitOf(&runner.Tool{Name: "wait"}))
	waits := s.Prompt("Hi", call("wait", "")).Deferred[0]
	check := func(value string) []string {
		raw := json.RawMessage(value)
		signal := runner.Message{Kind: runner.MessageSignal, Signal: "paid", Value: raw}
		answer := runner.Message{Kind: runner.MessageAnswer, Answers: runner.Answers{Calls: map[string]any{"c1": raw}}}
		_, ofSignal := runner.CheckMessage(s.Plan, runner.Request{}, signal, nil)
		_, ofAnswer := runner.CheckMessage(s.Plan, runner.Request{}, answer, &waits)
		return []string{fmt.Sprint(ofSignal), fmt.Sprint(ofAnswer)}
	}
	rig.Match(t, check(nestedLists(9000)), "<nil>", "<nil>")
	rig.Match(t, check(`"\"`+nestedLists(9001)+`"`), "<nil>", "<nil>")
	rig.Match(t, check(nestedLists(9001)), `…"paid": it is nested more than 9000 levels deep`, "…c1 (wait): it is nested more than 9000 levels deep")
}
