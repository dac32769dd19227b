package session

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

// A call gets one answer, whether by a request or by a message. The first to have its
// decision stored wins, and any later one is told what that was.

// decisionOf returns what some answers decide for one of their calls, given who sent them.
func decisionOf(answers runner.Answers, id, sender string) Decision {
	approval, hasApproval := answers.Approvals[id]
	_, hasError := answers.Errors[id]
	decision := Decision{Call: id, Kind: DecisionResult, By: text.Line(cmp.Or(approval.By, sender), ids.MaxName)}
	switch {
	case hasApproval && approval.Approved:
		decision.Kind = DecisionApproved
	case hasApproval:
		decision.Kind = DecisionDenied
	case hasError:
		decision.Kind = DecisionError
	}
	return decision
}

// decisionsOf returns what a request decides for the calls of its snapshot. The plan may be nil.
func decisionsOf(plan *compositor.Plan, req *runner.Request) []Decision {
	var decisions []Decision
	if prompts(req) {
		for _, call := range req.Snapshot.Waiting() {
			decisions = append(decisions, Decision{Call: call.ID, Kind: DecisionAbandoned, By: req.By})
		}
		return decisions
	}
	answers := req.Answers
	if plan != nil && len(answers.Approvals) > 0 { // their names are stored
		answers.Approvals = runner.MaskRequest(plan, runner.Request{Answers: runner.Answers{Approvals: answers.Approvals}, Secrets: req.Secrets}).Answers.Approvals
	}
	for _, id := range answers.IDs() {
		decisions = append(decisions, decisionOf(answers, id, req.By))
	}
	return decisions
}

// checkUndecided returns a conflict if a call has a decision.
func (h *Host) checkUndecided(ctx context.Context, session, call string) error {
	decision, err := h.mailboxStore.Decision(ctx, session, call)
	if decision == nil || err != nil {
		return storeError(err)
	}
	what := string(decision.Kind)
	switch decision.Kind {
	case DecisionResult:
		what = "given a result"
	case DecisionError:
		what = "given an error"
	}
	if decision.By != "" {
		what += fmt.Sprintf(" by %q", decision.By)
	}
	return conflict(ReasonAnswered, "the call %s has its answer already: it was %s at %s", call, what, decision.At.Format(time.RFC3339))
}

// explainAnswered returns the conflict for an opening that the store refused with [ErrAnswered].
func (h *Host) explainAnswered(ctx context.Context, o *Opening) error {
	for _, decision := range o.Decisions {
		if err := h.checkUndecided(ctx, o.Run.Session, decision.Call); err != nil {
			return err
		}
	}
	return heldError(o.Run.Session) // the decision is gone again, so a run is at work
}

// postingOnIdle returns an OnIdle that sends each answer as a message, so that it
// competes with the answers from elsewhere like any other.
func (j *journal) postingOnIdle(plan *compositor.Plan, req *runner.Request) func(context.Context, []runner.DeferredCall) runner.Answers {
	await := req.OnIdle
	secrets := req.Secrets
	return func(ctx context.Context, waiting []runner.DeferredCall) runner.Answers {
		answers := await(ctx, waiting)
		for _, id := range answers.IDs() {
			_, err := j.host.Send(j.ctx, plan, Message{Session: j.session, Answers: answers.For(id), Secrets: secrets})
			if err != nil {
				runner.Warnf(ctx, "an answer is not used: %v", err)
				_, _ = j.mailbox.Load().Sync(j.ctx) // another may have come first; if this fails, a later run takes that
			}
		}
		return runner.Answers{}
	}
}
