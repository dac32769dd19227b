package runner_test

import (
	"context"
	"testing"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func TestARequestsLimitsHoldForItsRun(t *testing.T) {
	s := limited(t, "max_turns: 5")
	res := s.Run(t.Context(), runner.Request{Prompt: "Hi", Limits: spec.Limits{MaxTurns: 1}}, call("look", ""))
	expect(t, res, "limit_exceeded: the run reached limits.max_turns (1)")
	expect(t, s.Resume("", call("look", ""), say("ok")), "succeeded: ok")
	rig.Equal(t, s.Warnings(), nil)

	hasPrefix(t, s.Run(t.Context(), runner.Request{Prompt: "Hi", Limits: spec.Limits{ParallelTools: -1}}), "invalid_request: a request's limits must not be negative")
	capped := spec.Limits{MaxCost: new(decimal.NewFromInt(1))}
	hasPrefix(t, s.Run(t.Context(), runner.Request{Prompt: "Hi", Limits: capped}), "invalid_request: a limit on cost needs a price")
}

func TestAChoiceOfToolsHoldsUntilThePromptIsAnswered(t *testing.T) {
	ship, _ := confirmed("ship")
	wipe, wiped := echo("wipe")
	s := rig.Start(t, withKit, kitOf(ship, wipe))
	offered := func() (names []string) {
		for _, tool := range s.Requests[0].Tools {
			names = append(names, tool.Name)
		}
		return names
	}
	s.Run(t.Context(), runner.Request{Prompt: "Hi", Tools: []string{"ship"}}, call("ship", ""))
	s.Resume("approvals: {c1: true}", call("wipe", ""), say("ok"))
	rig.Equal(t, offered(), []string{"ship"})
	rig.Equal(t, wiped.Load(), 0)

	s.Prompt("Again", say("ok"))
	rig.Equal(t, offered(), []string{"ship", "wipe"})
	s.Run(t.Context(), runner.Request{Prompt: "Hi", Tools: []string{}}, say("ok"))
	rig.Equal(t, offered(), nil)
	expect(t, s.Run(t.Context(), runner.Request{Prompt: "Hi", Tools: []string{"shop"}}),
		`invalid_request: the request chooses the tool "shop", which the spec does not have; did you mean "ship"?`)
}

func TestARequestsSecretsAreMasked(t *testing.T) {
	leak := tool("leak", func(context.Context, *runner.Call) (string, error) { return "it is tenant-token-1", nil })
	s := rig.Start(t, withKit, kitOf(leak))
	s.Request.Secrets = []string{"tenant-token-1"}
	rig.Match(t, s.Use(call("leak", "")), "it is [redacted]")
}

func TestAGuardsReasonReachesTheApprover(t *testing.T) {
	ship, _ := confirmed("ship")
	guard := runner.GuardFunc(func(context.Context, *runner.Call) runner.Verdict {
		return runner.Verdict{Action: runner.Confirm, Reason: "It is Friday."}
	})
	res := rig.Start(t, withKit, kitOf(ship)).Run(t.Context(), runner.Request{Prompt: "Hi", Guard: guard}, call("ship", ""))
	rig.Equal(t, res.Deferred[0].Reason, "It is Friday.")
}
