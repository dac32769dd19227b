package walk_test

import (
	"context"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

var (
	failingModel llm.ModelFunc = func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
		return nil, &llm.Error{Code: llm.CodeRateLimit, Message: "slow down"}
	}
	// echoModel repeats the last message.
	echoModel llm.ModelFunc = func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
		return &llm.Response{Message: llm.Message{Text: req.Messages[len(req.Messages)-1].Text}, Finish: llm.FinishStop}, nil
	}
)

const helperLayer = "  - {name: helper, type: agent, config: {spec: helper.yaml}}\n"

func TestASubAgentWaitsInsideItsStep(t *testing.T) {
	w := newWorld(t, flowOf(`{for_each: [a, b], steps: [{id: ask, call: helper, with: {task: "${item}"}}]}`)+helperLayer+
		"\n-- helper.yaml --\n"+toolbox+"  - type: history\n"+script(`{tool_calls: [{name: pay}]}`, `{text: Paid.}`))
	w.expect(w.start(), "suspended [ask[0] approval] [ask[1] approval]")
	w.expect(w.answer(true, "ask[1]"), "suspended [ask[0] approval]")
	w.expect(w.answer(true, "ask[0]"), `succeeded: ["Paid.","Paid."]`)
	w.expectCalls("", "")
}

func TestAFlowInAFlowGoesOnFromWhereItStopped(t *testing.T) {
	inner := flowOf(`{id: a, call: pay, with: {text: "${prompt}"}}`, `{id: b, call: echo, with: {text: bad}}`, `{value: {paid: "${steps.a}"}}`)
	w := newWorld(t, flowOf(`{id: sub, call: helper, with: {task: rent}}`, `{value: "${steps.sub.paid}"}`)+helperLayer+"\n-- helper.yaml --\n"+inner)
	w.expect(w.start(), "suspended [sub/a approval]")
	w.expect(w.answer(true, "sub/a"), "step_failed: the step sub failed: the sub-agent failed: the step b failed: it is broken")
	clear(w.broken)
	w.expect(w.resume(), "succeeded: rent")
	w.expectCalls("a rent", "b bad", "b bad")
	rig.Equal(t, w.keys[1], w.keys[2])
}

func TestASubAgentsFlowThatWasStoppedBetweenStepsGoesOnWhileAnotherBranchWaits(t *testing.T) {
	inner := flowOf(`{parallel: [{id: x, call: pay}, {id: work, steps: [{id: a, call: echo}, {id: b, call: echo}]}]}`)
	for caller, outer := range map[string]string{
		"a flow":  flowOf(`{id: sub, call: helper}`),
		"a model": "layers:\n  - type: history\n" + script(`{tool_calls: [{name: helper}]}`),
	} {
		t.Run(caller, func(t *testing.T) {
			w := newWorld(t, outer+helperLayer+"\n-- helper.yaml --\n"+inner)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			cancelAfterA := func(ctx context.Context, _ *runner.Tool, call *runner.Call, run func(context.Context) (runner.ToolResult, error)) (runner.ToolResult, error) {
				if call.Step == "a" {
					defer cancel()
				}
				return run(ctx)
			}
			cancelled, _ := runner.Run(ctx, w.plan, runner.Request{Prompt: "Go.", Intercept: cancelAfterA})
			w.snapshot = cancelled.Snapshot
			w.expectCalls("a")
			w.expect(w.resume(), "suspended […x approval]")
			w.expectCalls("b")
		})
	}
}

func TestASubAgentThatFailsWhileItsCallsWaitLeavesAWarning(t *testing.T) {
	inner := flowOf(`{parallel: [{id: x, call: pay}, {id: b, call: echo, with: {text: bad}}]}`)
	w := newWorld(t, flowOf(`{id: sub, call: helper}`)+helperLayer+"\n-- helper.yaml --\n"+inner)
	w.expect(w.start(), "suspended [sub/x approval]")
	rig.Match(t, (&rig.Session{Events: w.events}).Warnings(), `the sub-agent "helper" has stopped (step_failed b)…`)
}

func TestAModelCallsAFlowAsASubAgent(t *testing.T) {
	inner := flowOf(`{for_each: [a, b], steps: [{id: x, call: pay, with: {text: "${item}"}}]}`)
	w := newWorld(t, "layers:\n  - type: history\n"+helperLayer+script(`{tool_calls: [{name: helper, arguments: {task: Go.}}]}`, `{text: Done.}`)+
		"\n-- helper.yaml --\n"+inner)
	w.expect(w.start(), "suspended [x[0] approval] [x[1] approval]")
	rig.Equal(t, w.snapshot.Version, 2)
	w.expect(w.answer(true, "x[0]"), "suspended [x[1] approval]")
	w.expect(w.answer(true, "x[1]"), "succeeded: Done.")
	rig.Equal(t, w.snapshot.Messages[2].Text, `["a","b"]`)
}

func TestASubAgentWhoseAnswerDoesNotFitIsAskedAgain(t *testing.T) {
	w := newWorld(t, flowOf(`{id: a, call: helper, with: {task: Go.}, schema: {type: object}, retry: {max: 2}}`)+helperLayer+
		"\n-- helper.yaml --\nlayers:\n"+script(`{text: No JSON.}`))
	w.expect(w.start(), "step_failed: …its result is not JSON…")
	rig.Equal(t, w.result.Usage.Requests, 3)
}

func TestAModelIsToldWhatAFailedFlowHasDone(t *testing.T) {
	inner := flowOf(`{id: paid, call: echo}`, `{id: mail, call: echo, with: {text: bad}}`)
	w := newWorld(t, "layers:\n  - type: history\n"+helperLayer+script(`{tool_calls: [{name: helper}]}`, `{text: Sorry.}`)+"\n-- helper.yaml --\n"+inner)
	w.expect(w.start(), "succeeded: Sorry.")
	w.expect(w.snapshot.Messages[2].Text, "the sub-agent failed: the step mail failed: it is broken\n…would repeat them: paid")
}

func TestAGenerationSeesOnlyItsOwnText(t *testing.T) {
	w := newWorld(t, flowOf(`{generate: First.}`, `{generate: "Second: ${prompt}", system: Be brief.}`)+script(`{text: unused}`)+"  - type: history\n")
	var last llm.Request
	model := llm.ModelFunc(func(ctx context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
		last = *req
		return echoModel(ctx, req, stream)
	})
	w.expect(w.run(runner.Request{Prompt: "Go.", Model: model}), "succeeded: Second: Go.")
	rig.Equal(t, rig.Lines(last.Messages), []string{"user: Second: Go."})
	rig.Equal(t, last.System, "Be brief.")
	rig.Equal(t, len(last.Tools), 0)
}
