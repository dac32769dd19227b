package session

import (
	"context"
	"errors"
	"fmt"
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

	// leaveQueued says what to do if the plan refuses a queued run that another
	// version of the spec accepted: leave the run in the queue, and do not fail it.
	leaveQueued bool
	// unscreened says that the request's text has yet to pass the plan's screens.
	unscreened bool
}

// requestWithoutPlan returns the request for a run that has no plan. Such a run has
// no screens either, so it gets none of the text that has yet to pass them.
func (a attempt) requestWithoutPlan() runner.Request {
	req := a.req
	if a.unscreened {
		req.Prompt = ""
		req.Attachments = nil
		req.History = nil
		req.Answers = runner.Answers{}
	}
	return req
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
	j, err := h.openJournal(ctx, run)
	if err != nil {
		return nil, err
	}
	defer h.closeJournal(j)
	if err := j.takeOver(run, a.file); err != nil {
		return nil, err
	}
	a.req.Recover = nil
	if !neverHeld(run) {
		// Only now can the previous owner add no more events.
		a.req.Recover, err = h.Events(j.ctx, run.ID, 0, 0)
		if err != nil {
			return nil, err
		}
	}
	head, stored, err := h.head(j.ctx, run.Session)
	if err != nil {
		return nil, storeError(err)
	}
	a.req.Snapshot, err = stored()
	if err != nil {
		return nil, err
	}
	j.mailbox.Store(h.newMailbox(run.Session, head))
	if len(a.req.Recover) > 0 {
		return j.executeOrDismiss(a)
	}
	if run.Status == Queued {
		return j.startQueued(a)
	}
	j.leave(Discard)
	return nil, runner.Errorf(runner.CodeInvalidRequest, "the run %s was interrupted before it started; make the request again", run.ID)
}

// cancelled reports whether someone has asked the run to stop.
func (j *journal) cancelled() bool { return errors.Is(context.Cause(j.running), context.Canceled) }

// executeOrDismiss makes the run with its plan. It makes it without, by
// [runner.Dismiss], if there is no plan, or if the plan refuses a run that was
// cancelled: such a run must be able to end whatever became of its spec.
func (j *journal) executeOrDismiss(a attempt) (*runner.Result, error) {
	if a.plan != nil {
		result, err := j.execute(a.plan, a.req)
		if result != nil || !j.cancelled() {
			return result, err
		}
	}
	return j.execute(nil, a.requestWithoutPlan())
}

// startQueued makes a run from its stored request.
func (j *journal) startQueued(a attempt) (*runner.Result, error) {
	stored, err := decodeQueued(a.run.Request)
	a.run.Request = nil // it can be large, and the run can be long
	if err != nil {
		return j.reject(storeError(err), a.req.OnEvent)
	}
	if field := missingField(stored.Needs, &a.req); field != "" {
		if !j.cancelled() {
			return nil, runner.Errorf(runner.CodeInvalidRequest,
				"the run %s was accepted with a request's %s, which cannot be stored; give it again to execute the run", j.run, field)
		}
		a.plan = nil // so the run ends, and calls nothing
	}
	stored.fill(&a.req)
	j.context = stored.Context
	if j.host.mailboxStore != nil {
		j.mail.claimed = decisionsOf(nil, &a.req)
	}
	a.req.Hosting.Arrived = a.run.Created
	a.unscreened = stored.Unscreened

	result, err := j.executeOrDismiss(a)
	if result != nil {
		return result, err
	}

	// The runner has refused the request. Either the run ends for that, or it stays
	// in the queue for a process that can do better.
	switch {
	case j.cancelled():
		return j.endRefused(a, err)
	case a.plan == nil:
		return nil, err
	case a.leaveQueued && stored.Plan != specVersion(a.plan):
		return nil, runner.AsError(fmt.Errorf("another version of the spec accepted the run, and it does not fit this one: %w", err))
	}
	return j.endRefused(a, err)
}

// missingField returns the first of the needed fields that a request lacks, or "".
func missingField(needed []string, req *runner.Request) string {
	given := unstorable(req)
	for _, field := range needed {
		if !slices.Contains(given, field) {
			return field
		}
	}
	return ""
}

// endRefused ends a queued run that the runner has refused. Its sender was told
// that the request is stored, so the session keeps its prompt for a resume if it
// can. Otherwise the run gets only its terminal event, and the session stays as it was.
func (j *journal) endRefused(a attempt, refusal error) (*runner.Result, error) {
	req := a.requestWithoutPlan()
	if req.Prompt != "" {
		result, err := j.failKeepingPrompt(req, refusal)
		if result != nil {
			return result, err
		}
	}
	return j.reject(refusal, req.OnEvent)
}

// failKeepingPrompt makes a run that only records its prompt, and fails with cause.
// That is what [runner.Dismiss] does if its context has ended with a [*runner.Error].
func (j *journal) failKeepingPrompt(req runner.Request, cause error) (*runner.Result, error) {
	j.stop(runner.AsError(cause))
	return j.execute(nil, req)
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
		result.Deferred = slices.Clone(head.Deferred)
		result.MoreDeferred = 0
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
