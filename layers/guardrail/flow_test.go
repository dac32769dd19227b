package guardrail_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/guardrail"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
)

// payingFlow takes the config of its guardrail, and whether its tool is idempotent.
const payingFlow = `
layers:
- {name: rail, type: guardrail, config: {%s}}
- {type: tools, config: {tools: [{func: pay, idempotent: %t}]}}
- type: flow
  config:
    steps: [{id: pay, call: pay, retry: {max: 2}}]
    output: "The receipt is ${steps.pay}."
`

// paying returns a layer type whose tool "pay" calls pay.
func paying(pay func() (string, error)) compositor.Type {
	return tools.Type(tools.Func("pay", "Pay.", func(context.Context, struct{}) (string, error) { return pay() }))
}

func TestARetryDoesNotRepeatACallWhoseResultWasBlocked(t *testing.T) {
	const blocked = "step_failed: the step pay failed: The result of this call was blocked…"
	for name, c := range map[string]struct {
		idempotent bool
		failure    error
		wantCalls  int
		want       string
	}{
		"it took effect":   {false, nil, 1, "suspended [… pay uncertain]"},
		"it is idempotent": {true, nil, 3, blocked},
		"it had failed":    {false, errors.New("forbidden"), 3, blocked},
	} {
		t.Run(name, func(t *testing.T) {
			calls := 0
			s := rig.Start(t, fmt.Sprintf(payingFlow, "pattern: forbidden", c.idempotent), paying(func() (string, error) {
				calls++
				return "forbidden", c.failure
			}))
			rig.Match(t, []string{rig.Outcome(s.Prompt("Pay."))}, c.want)
			rig.Equal(t, calls, c.wantCalls)
			for _, waiting := range s.Deferred {
				rig.Match(t, []string{waiting.Reason}, "…its result was blocked.")
			}
		})
	}
}

func TestABlockedResultLeavesAnUncertainStepWaiting(t *testing.T) {
	calls := 0
	source := fmt.Sprintf(payingFlow, "applies_to: [tool_result], pattern: forbidden", false)
	s := rig.Start(t, source, paying(func() (string, error) {
		calls++
		return "", runner.ErrOutcomeUnknown
	}))
	id := s.Prompt("Pay.").Deferred[0].ID
	rig.Match(t, []string{
		rig.Outcome(s.Resume("calls: {" + id + ": forbidden}")),
		rig.Outcome(s.Resume("calls: {" + id + ": R7}")),
	}, "content_filter: an answer was blocked… pay uncertain]", "succeeded: The receipt is R7.")
	rig.Equal(t, calls, 1)
}

func TestAStepWhoseResultACancelLeftUncheckedIsInterrupted(t *testing.T) {
	for idempotent, want := range map[bool]string{false: "suspended [… pay uncertain]", true: "succeeded: The receipt is R7."} {
		synctest.Test(t, func(t *testing.T) {
			first, cancel := context.WithCancel(t.Context())
			defer cancel()
			hangsOnce := guardrail.Func("hangs", func(ctx context.Context, _ runner.Text) (guardrail.Verdict, error) {
				if first.Err() == nil {
					cancel()
					<-ctx.Done()
				}
				return guardrail.Verdict{Pass: true}, nil
			})
			source := fmt.Sprintf(payingFlow, "applies_to: [tool_result], func: hangs", idempotent)
			s := rig.Start(t, source, guardrail.Type(hangsOnce), paying(func() (string, error) { return "R7", nil }))
			rig.Equal(t, s.Run(first, runner.Request{Prompt: "Pay."}).Status, runner.Cancelled)
			rig.Match(t, []string{rig.Outcome(s.Resume(""))}, want)
		})
	}
}

func TestARequestWithNoPromptStartsNoFlowAfterABlockedOne(t *testing.T) {
	calls := 0
	s := rig.Start(t, fmt.Sprintf(payingFlow, "pattern: forbidden", false), paying(func() (string, error) {
		calls++
		return "R7", nil
	}))
	rig.Match(t, []string{
		rig.Outcome(s.Prompt("Pay.")),
		rig.Outcome(s.Prompt("Pay what is forbidden.")),
		rig.Outcome(s.Run(t.Context(), runner.Request{})),
	}, "succeeded…", "content_filter…", "invalid_request: there is nothing to resume…")
	rig.Equal(t, calls, 1)
}

// billing waits for a signal, which would never come if the step "bill" did not run.
const billing = `
-- billing.yaml --
layers:
- {type: tools, config: {tools: [{func: pay}]}}
- type: flow
  config:
    steps:
    - parallel:
      - {id: paid, wait_for: paid}
      - {id: work, steps: [{id: first, call: pay}, {id: bill, call: pay}]}
`

func TestABlockedSignalFailsTheRunAlsoIfASubAgentTakesIt(t *testing.T) {
	const source = `
layers:
- {name: rail, type: guardrail, config: {pattern: forbidden}}
- {name: billing, type: agent, config: {spec: billing.yaml}}
- {type: flow, config: {steps: [{call: billing}]}}`
	store, err := sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "store.db"))
	rig.Must(t, err)
	defer store.Close()
	host := session.New(store)

	calls := 0
	var plan *compositor.Plan
	plan = rig.Plan(t, source+billing, paying(func() (string, error) {
		calls++
		if calls > 1 {
			return "billed", nil
		}
		_, err := host.Send(t.Context(), plan, session.Message{Session: "s", Signal: "paid", Value: json.RawMessage(`"forbidden"`)})
		return "sent", err
	}))
	run := func() string {
		result, _ := host.Run(t.Context(), plan, session.Request{Session: "s"})
		return rig.Outcome(result)
	}
	rig.Match(t, []string{run(), run()}, "content_filter: a signal was blocked…", "suspended [… wait_for signal]")
	rig.Equal(t, calls, 2)
}
