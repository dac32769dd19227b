package session

import (
	"context"
	"errors"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
)

// An attempt takes an earlier run, queued or interrupted, to its end.
type attempt struct {
	run  *Run
	plan *compositor.Plan // nil if the spec is gone
	req  runner.Request   // what cannot be stored; the rest is added
	file string           // the snapshot file that is to get the outcome
	// yield leaves a queued run in the queue if the plan refuses it, and is not the
	// one that accepted it.
	yield bool
}

// carryOn takes an earlier run to its end, or returns the end that it had.
func (h *Host) carryOn(ctx context.Context, a attempt) (*runner.Result, error) {
	run := a.run
	if !run.Ended.IsZero() {
		return h.repeat(context.WithoutCancel(ctx), run, a.req.OnEvent)
	}
	if run.Held {
		return nil, heldError(run.Session)
	}
	j, err := h.hold(ctx, run)
	if err != nil {
		return nil, err
	}
	defer h.release(j)
	if err := j.takeOver(run, a.file); err != nil {
		return nil, err
	}
	// Only now can the previous owner add no more events.
	a.req.Recover, err = h.Events(j.ctx, run.ID, 0, 0)
	if err != nil {
		return nil, err
	}
	a.req.Snapshot, err = h.Snapshot(j.ctx, run.Session)
	if err != nil {
		return nil, err
	}
	if len(a.req.Recover) > 0 {
		return j.executeOrCancel(a.plan, a.req, a.req)
	}
	if run.Status == Queued {
		return j.startQueued(a)
	}
	j.leave(Discard)
	return nil, runner.Errorf(runner.CodeInvalidRequest, "the run %s was interrupted before it started; make the request again", run.ID)
}

func (j *journal) cancelled() bool { return errors.Is(context.Cause(j.running), context.Canceled) }

// executeOrCancel makes the run. A cancelled one ends even if its plan refuses it
// or is nil: it is then dismissed, with the second request.
func (j *journal) executeOrCancel(plan *compositor.Plan, req, dismissal runner.Request) (*runner.Result, error) {
	if plan == nil {
		return j.execute(nil, dismissal)
	}
	result, err := j.execute(plan, req)
	if result == nil && j.cancelled() {
		return j.execute(nil, dismissal)
	}
	return result, err
}

// startQueued makes a run from its stored request.
func (j *journal) startQueued(a attempt) (*runner.Result, error) {
	stored, err := decodeStored[storedRequest](a.run.Request)
	if err != nil {
		return j.reject(storeError(err), a.req.OnEvent)
	}
	given := unstorable(&a.req)
	for _, field := range stored.Needs {
		if slices.Contains(given, field) {
			continue
		}
		if !j.cancelled() {
			return nil, runner.Errorf(runner.CodeInvalidRequest,
				"the run %s was accepted with a request's %s, which cannot be stored; give it again to execute the run", j.run, field)
		}
		a.plan = nil // it may not start as it is
	}
	stored.fill(&a.req)
	a.req.Arrived = a.run.Created
	dismissal := a.req
	if stored.Unscreened { // with no plan nothing screens its text, so none of it is kept
		dismissal.Prompt = ""
		dismissal.Attachments = nil
		dismissal.Answers = runner.Answers{}
	}

	result, refusal := j.executeOrCancel(a.plan, a.req, dismissal)
	if result != nil {
		return result, refusal
	}
	if !j.cancelled() && (a.plan == nil || a.yield && stored.Plan != planDigest(a.plan)) {
		return nil, refusal
	}
	if dismissal.Prompt != "" { // it was acknowledged, so the session keeps it for a resume
		j.stop(runner.AsError(refusal))
		if result, err := j.execute(nil, dismissal); result != nil {
			return result, err
		}
	}
	return j.reject(refusal, a.req.OnEvent)
}

// repeat returns what a run returned when it ended.
func (h *Host) repeat(ctx context.Context, run *Run, onEvent func(runner.Event)) (*runner.Result, error) {
	last, result, err := h.terminal(ctx, run)
	if err != nil {
		return nil, err
	}
	head, err := h.Snapshot(ctx, run.Session)
	if err != nil {
		return nil, err
	}
	if lastRun(head) == run.ID {
		result.Snapshot = head
	}
	if onEvent != nil {
		onEvent(last)
	}
	if result.Status == runner.Cancelled {
		return result, context.Canceled
	}
	if result.Error != nil {
		return result, result.Error
	}
	return result, nil
}
