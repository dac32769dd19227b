package session_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

func (d *desk) cancelSession() {
	d.Helper()
	must(d.host.Run(d.Context(), d.plan, session.Request{Session: "s", Request: runner.Request{Mode: runner.ModeCancel}}))
}

func (d *desk) wantNothingDue() {
	d.Helper()
	_, err := d.try(wake)
	d.wantRefusal(err, runner.CodeInvalidRequest, runner.ReasonNothingDue, "")
}

// duringFirstTurn returns a request in which something happens while the model is first asked.
func duringFirstTurn(req runner.Request, happen func(), answer *llm.Message) runner.Request {
	hasHappened := false
	req.Middleware = []runner.Middleware{{Model: func(ctx context.Context, call *runner.ModelCall, next runner.ModelHandler) (*llm.Response, error) {
		if hasHappened {
			return next(ctx, call)
		}
		hasHappened = true
		happen()
		if answer != nil {
			return &llm.Response{Message: *answer}, nil
		}
		return next(ctx, call)
	}}}
	return req
}

func TestAnExpiryDoesNotStartACancelledFlowAgain(t *testing.T) {
	d := newDesk(t, `  - {type: policy, config: {rules: [{tools: ship, action: confirm, expires: 1h}]}}
  - type: flow
    config:
      steps:
        - parallel:
            - {id: shipped, call: ship, on_error: continue}
            - {id: later, steps: [{sleep: 3h}, {call: send}]}`)
	first := say("Go")
	first.Now = func() time.Time { return time.Now().Add(-2 * time.Hour) }
	d.host = session.New(plainStore{d.store}) // whose run leaves the expiry to the next
	d.run(runner.Suspended, first)
	cancel := runner.Request{Mode: runner.ModeCancel, Now: first.Now}
	d.run(runner.Cancelled, cancel)

	d.host = session.New(d.store)
	d.run(runner.Cancelled, wake)
	d.equal("the listed calls", d.pending(true), []string(nil))
	d.equal("what a resume waits for", d.run(runner.Suspended, bareResume).Deferred[0].Kind, snapshot.KindTime)
}

func TestACancelDropsTheMessagesThatItLeavesWithNoUse(t *testing.T) {
	d := newDesk(t, "")
	d.run(runner.Succeeded, say("1 refund"))
	d.check(d.post(session.Message{Answers: decide("refund-1", true, "")}))
	d.check(d.post(session.Message{Signal: "stray"}))
	d.cancelSession()
	d.wantNothingDue()
	d.equal("the dropped messages, and the effects", []int{len(eventsOf[*runner.MessageDropped](d)), len(d.effects)}, []int{2, 0})
}

func TestACancelledRunLeavesTheBackgroundToTheNext(t *testing.T) {
	d := newDesk(t, "")
	d.run(runner.Succeeded, say("1 refund"))
	d.check(d.post(session.Message{Answers: decide("refund-1", true, "")}))
	queued := must(d.host.Accept(t.Context(), d.plan, session.Request{Session: "s", Request: wake}))
	d.check(d.host.Cancel(t.Context(), queued.ID))
	result, _ := d.host.Execute(t.Context(), d.plan, queued.ID, runner.Request{})
	d.equal("the status", result.Status, runner.Cancelled)
	d.run(runner.Succeeded, wake)
	d.equal("how often it ran", d.times("s", "refund-1"), 1)
}

func TestAWakeTakesNothingWhileALayerIsDown(t *testing.T) {
	d := newDesk(t, "  - type: flaky")
	d.run(runner.Succeeded, say("1 refund lookup"))
	d.isDown = true
	d.run(runner.Failed, runner.Request{Answers: decide("refund-1", true, "")}) // that approval is left unused
	d.check(d.post(session.Message{Prompt: "2"}))
	_, err := d.try(wake)
	d.wantRefusal(err, runner.CodeLayerError, "", "it is down")

	d.isDown = false
	d.run(runner.Succeeded, wake)
	d.equal("how often it ran", d.times("s", "refund-1"), 1)
	d.equal("the last thing said", d.said()[2], "2")
}

func TestAPromptFollowsASubAgentThatWasCancelled(t *testing.T) {
	d := newDesk(t, `  - {name: hand, type: agent, config: {spec: hand.yaml}}
-- hand.yaml --
description: Waits.
layers:
  - {type: flow, config: {steps: [{wait_for: paid}]}}`)
	d.run(runner.Suspended, say("1 hand"))
	d.check(d.post(session.Message{Prompt: "2"}))
	d.wantNothingDue()
	d.cancelSession()
	d.run(runner.Succeeded, wake)
	d.equal("what was said", d.said(), []string{"1 hand", "2"})
}

func TestAnOutcomeGetsItsTurn(t *testing.T) {
	deny := func(d *desk) func() {
		return func() {
			must(d.host.Send(t.Context(), d.plan, session.Message{Session: "s", Answers: decide("refund-1", false, "")}))
		}
	}
	t.Run("after the last turn of a run", func(t *testing.T) {
		d := newDesk(t, "")
		d.run(runner.Succeeded, say("1 refund"))
		last := duringFirstTurn(say("2"), deny(d), nil)
		last.Limits.MaxTurns = 1
		d.equal("the answers", []string{d.run(runner.Succeeded, last).Text(), d.run(runner.Succeeded, wake).Text()}, []string{"Answer 3", "Answer 4"})
	})
	t.Run("beside the output's call", func(t *testing.T) {
		d := newDesk(t, "")
		d.run(runner.Succeeded, say("1 refund"))
		d.plan = newDesk(t, "  - {type: output, config: {schema: {type: object}, retries: 0}}").plan
		output := &llm.Message{Role: llm.RoleAssistant, Calls: []llm.Call{{ID: "o", Name: "final_output", Args: json.RawMessage(`{"refund":"waits"}`)}}}
		result, _ := d.try(duringFirstTurn(say("2"), deny(d), output)) // the desk's model gives no further output
		d.equal("the earlier answers and the turns", []any{result.EarlierAnswers, result.Usage.Requests}, []any{[]string{`{"refund":"waits"}`}, 2})
	})
}

func TestOnExitWaitsForAPromptThatIsHeld(t *testing.T) {
	d := newDesk(t, "  - {type: flow, config: {steps: [{call: ship}]}}\non_exit: {default: delete}")
	id := d.run(runner.Suspended, say("1")).Deferred[0].ID
	d.check(d.post(session.Message{Prompt: "2"}))
	d.equal("the held prompts", d.run(runner.Succeeded, runner.Request{Answers: decide(id, true, "")}).UndeliveredPrompts, 1)
	id = d.run(runner.Suspended, wake).Deferred[0].ID
	d.run(runner.Succeeded, runner.Request{Answers: decide(id, true, "")})
	d.wantRefusal(d.post(session.Message{Prompt: "3"}), runner.CodeInvalidRequest, "", "is over")
}
