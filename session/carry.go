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
	defer h.letGo(j)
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
		return j.driveOrCancel(a.plan, a.req)
	}
	if run.Status == Queued {
		return j.startQueued(a)
	}
	j.leave(Discard)
	return nil, runner.Errorf(runner.CodeInvalidRequest, "the run %s was interrupted before it started; make the request again", run.ID)
}

func (j *journal) cancelled() bool { return errors.Is(context.Cause(j.running), context.Canceled) }

// driveOrCancel makes the run. A cancelled one ends even if its plan refuses it.
func (j *journal) driveOrCancel(plan *compositor.Plan, req runner.Request) (*runner.Result, error) {
	result, err := j.drive(plan, req)
	if result == nil && plan != nil && j.cancelled() {
		return j.drive(nil, req)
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
		if !slices.Contains(given, field) && !j.cancelled() {
			return nil, runner.Errorf(runner.CodeInvalidRequest,
				"the run %s was accepted with a request's %s, which cannot be stored; give it again to execute the run", j.run, field)
		}
	}
	stored.fill(&a.req)
	a.req.Arrived = a.run.Created

	result, refusal := j.driveOrCancel(a.plan, a.req)
	if result != nil {
		return result, refusal
	}
	if !j.cancelled() && (a.plan == nil || a.yield && stored.Plan != planDigest(a.plan)) {
		return nil, refusal
	}
	if a.req.Prompt != "" { // it was acknowledged, so the session keeps it for a resume
		j.stop(runner.AsError(refusal))
		if result, err := j.drive(nil, a.req); result != nil {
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
