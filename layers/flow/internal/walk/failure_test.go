package walk_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestAResumeTriesOnlyTheFailedStepAgainWithItsKey(t *testing.T) {
	w := newWorld(t, flowOf(`{id: a, call: echo}`, `{id: b, call: echo, with: {text: bad}}`, `{id: c, call: echo}`))
	w.expect(w.start(), "step_failed: the step b failed: it is broken")
	rig.Equal(t, w.result.Error.Reason, "b")
	w.expect(w.start(), "refused, pending_calls: the session's flow has not finished; …")

	clear(w.broken)
	w.expect(w.resume(), "succeeded: ")
	w.expectCalls("a", "b bad", "b bad", "c")
	rig.Equal(t, w.keys[1], w.keys[2])
}

func TestARetryWaitsAndKeepsItsKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, flowOf(`{id: a, call: echo, with: {text: bad}, retry: {max: 2, wait: 10s}}`))
		began := time.Now()
		w.expect(w.start(), "step_failed: the step a failed: it is broken")
		rig.Equal(t, time.Since(began), 20*time.Second)
		rig.Equal(t, w.keys, []string{w.keys[0], w.keys[0], w.keys[0]})
	})
}

func TestAfterAFailureBranchesFinishAndNoItemStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, flowOf(`{for_each: [a, bad, c, d], concurrency: 2, steps: [`+
			`{id: slow, if: "${item != 'bad'}", call: look}, {id: x, call: echo, with: {text: "${item}"}}]}`))
		w.takes = time.Second
		w.expect(w.start(), "step_failed: the step x[1] failed: it is broken")
		w.expectCalls("slow[0]", "x[0] a", "x[1] bad")

		clear(w.broken)
		w.expect(w.resume(), `succeeded: ["a","bad","c","d"]`)
		w.expectCalls("x[1] bad", "slow[2]", "x[2] c", "slow[3]", "x[3] d")
	})
}

func TestADenialIsAFailureThatNoRetryFollows(t *testing.T) {
	w := newWorld(t, flowOf(`{id: a, call: pay, retry: {max: 3}}`))
	w.expect(w.start(), "suspended [a approval]")
	w.expect(w.answer(false, "a"), "step_failed: the step a failed: A person denied this call, so it did not run.")
	w.expect(w.resume(), "suspended [a approval]")
	w.expectCalls()
	if reason := w.waitingIn("a").Reason; !strings.Contains(reason, "The last time: A person denied this call") {
		t.Errorf("whoever is asked again is told %q", reason)
	}
}

func TestAnAnswerRetriesNoOtherStep(t *testing.T) {
	w := newWorld(t, flowOf(`{parallel: [{id: a, call: pay}, {id: b, call: pay}]}`))
	w.expect(w.start(), "suspended [a approval] [b approval]")
	w.expect(w.answer(false, "a"), "step_failed: the step a failed: … [b approval]")
	w.expect(w.answer(true, "b"), "step_failed: the step a failed: A person denied this call, so it did not run.")
	w.expectCalls("b")
}

func TestAnUnknownOutcomeWaitsUnlessTheToolIsIdempotent(t *testing.T) {
	const step = `{id: a, call: %s, with: {text: lost}, retry: {max: 1}, on_error: continue}`
	w := newWorld(t, flowOf(fmt.Sprintf(step, "echo")))
	w.broken["lost"] = runner.ErrOutcomeUnknown
	w.expect(w.start(), "suspended [a uncertain]")
	w.expectCalls("a lost")
	result := runner.Answers{Calls: map[string]any{w.waitingIn("a").ID: "found"}}
	w.expect(w.run(runner.Request{Mode: runner.ModeResume, Answers: result}), "succeeded: found")
	w.expectCalls()

	w = newWorld(t, flowOf(fmt.Sprintf(step, "look")))
	w.broken["lost"] = runner.ErrOutcomeUnknown
	w.expect(w.start(), "succeeded: null")
	w.expectCalls("a lost", "a lost")
}

func TestAFunctionsOwnTimeoutAndItsPanicAreUnknownOutcomes(t *testing.T) {
	for _, text := range []string{"late", "panic"} {
		w := newWorld(t, flowOf(`{id: a, call: echo, with: {text: `+text+`}, retry: {max: 1}}`))
		w.broken["late"] = fmt.Errorf("the bank: %w", context.DeadlineExceeded)
		w.expect(w.start(), "suspended [a uncertain]")
		w.expectCalls("a " + text)
	}
}

func TestAnUncertainCallThatWasDeniedNeverRunsAgainUnasked(t *testing.T) {
	const step = `{id: a, call: echo, with: {text: lost}}`
	for waitsIn, source := range map[string]string{
		"a":     flowOf(step),
		"sub/a": flowOf(`{id: sub, call: helper, retry: {max: 2}}`) + helperLayer + "\n-- helper.yaml --\n" + flowOf(step),
	} {
		w := newWorld(t, source)
		w.broken["lost"] = runner.ErrOutcomeUnknown
		w.expect(w.start(), "suspended ["+waitsIn+" uncertain]")
		clear(w.broken)
		for range 2 {
			w.expect(w.answer(false, waitsIn), "step_failed: …chose not to run it again.")
			w.expect(w.resume(), "suspended ["+waitsIn+" uncertain]")
		}
		w.expectCalls("a lost")
		w.expect(w.answer(true, waitsIn), "succeeded: lost")
	}
}

func TestTheRetryOfASubAgentLeavesItsDeniedStepAlone(t *testing.T) {
	w := newWorld(t, flowOf(`{id: sub, call: helper, retry: {max: 2}}`)+helperLayer+"\n-- helper.yaml --\n"+
		flowOf(`{parallel: [{id: a, call: echo, with: {text: bad}}, {id: b, call: pay}]}`))
	w.expect(w.start(), "suspended [sub/b approval]")
	w.expect(w.answer(false, "sub/b"), "step_failed: …the step b failed: A person denied this call, so it did not run.")
}

func TestACancelStopsStepsThatMakeNoCall(t *testing.T) {
	w := newWorld(t, flowOf(`{call: echo}`, `{for_each: [1, 2], steps: [{value: 1}]}`))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cancelAfterCall := runner.Middleware{Tool: func(ctx context.Context, _ *runner.Tool, _ *runner.Call, run func(context.Context) (runner.ToolResult, error)) (runner.ToolResult, error) {
		defer cancel()
		return run(ctx)
	}}
	result, _ := runner.Run(ctx, w.plan, runner.Request{Middleware: []runner.Middleware{cancelAfterCall}})
	rig.Equal(t, result.Status, runner.Cancelled)
}

func TestAResultThatDoesNotFitItsStepIsRefused(t *testing.T) {
	w := newWorld(t, flowOf(`{id: a, call: later, schema: {type: object, properties: {n: {type: integer}}}}`)+
		"  - {name: more, type: tools, config: {tools: [{name: later, description: A tool., deferred: true}]}}\n")
	w.expect(w.start(), "suspended [a result]")
	give := func(n any) string {
		calls := map[string]any{w.waitingIn("a").ID: map[string]any{"n": n}}
		return w.run(runner.Request{Answers: runner.Answers{Calls: calls}})
	}
	w.expect(give("x"), "refused, invalid_request: the answer to … its result does not fit its schema…")
	w.expect(give(1), `succeeded: {"n":1}`)
}

func TestAPolicyJudgesAStepsCall(t *testing.T) {
	w := newWorld(t, flowOf(`{for_each: [small, large, huge], steps: [{id: x, call: echo, with: {text: "${item}"}, on_error: continue}]}`)+`
  - type: policy
    config:
      rules:
        - {tools: [echo], when: {text: {const: huge}}, action: deny}
        - {tools: [echo], when: {text: {const: large}}, action: confirm}
`)
	w.expect(w.start(), "suspended [x[1] approval]")
	w.expect(w.answer(true, "x[1]"), `succeeded: ["small","large",null]`)
}

func TestAProvidersErrorKeepsItsCode(t *testing.T) {
	w := newWorld(t, flowOf(`{id: a, call: echo}`, `{id: b, generate: Go.}`)+script(`{text: ok}`))
	down := runner.Request{Prompt: "Go.", Model: failingModel}
	w.expect(w.run(down), "rate_limit: the step b failed: …")
	w.expect(w.run(runner.Request{Mode: runner.ModeResume, Model: echoModel}), "succeeded: Go.")
	w.expectCalls("a")
}
