package worker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/spec"
)

// expiryPage is how many expired calls are read from the store at once.
const expiryPage = 500

var errAnswered = errors.New("the call was answered meanwhile")

// resumeExpired queues a run for each session in which a waiting call has expired,
// up to limit for each spec. The runner gives such a call its timeout or denial.
func (w *Worker) resumeExpired(ctx context.Context, limit int) error {
	if len(w.config.Specs) == 0 {
		return w.resumeExpiredOf(ctx, "", limit)
	}

	// Mostly nothing has expired, and one query says so for all specs.
	expired, err := w.host.Pending(ctx, session.PendingFilter{ExpiresBefore: time.Now(), Limit: 1})
	if err != nil || len(expired) == 0 {
		return err
	}
	// The calls of other specs are not read: there may be many, and they stay.
	for _, name := range w.config.Specs {
		if err := w.resumeExpiredOf(ctx, name, limit); err != nil {
			return err
		}
	}
	return nil
}

// resumeExpiredOf is resumeExpired for one spec, or for all if specName is empty.
func (w *Worker) resumeExpiredOf(ctx context.Context, specName string, limit int) error {
	filter := session.PendingFilter{Spec: specName, ExpiresBefore: time.Now(), Limit: expiryPage}
	resumed := 0
	tried := map[string]bool{} // sessions; one run closes all of a session's expired calls
	for resumed < limit {
		calls, err := w.host.Pending(ctx, filter)
		if err != nil {
			return err
		}
		for _, call := range calls {
			filter.After = call.Cursor
			if tried[call.Session] {
				continue
			}
			tried[call.Session] = true
			if w.tryResume(ctx, call) {
				resumed++
			}
		}
		if len(calls) < filter.Limit {
			break
		}
	}
	return nil
}

// tryResume reports whether it has queued a run for an expired call.
func (w *Worker) tryResume(ctx context.Context, call session.Pending) bool {
	// The run's id follows from the call, so that the store refuses a second one.
	// A resume that fails would otherwise be made again at every sweep.
	runID := fmt.Sprintf("r-%.8x", sha256.Sum256([]byte(call.RunID+call.ID)))
	if w.postponed.Has(runID) {
		return false
	}

	err := w.queueResume(ctx, call, runID)
	if err == nil {
		return true
	}
	if errors.Is(err, ErrUnknownSpec) {
		w.postponed.Add(runID, time.Hour)
		return false
	}
	anotherWasFirst := errors.Is(err, errAnswered) || hasCode(err, runner.CodeConflict) ||
		runner.AsError(err).Reason == session.ReasonInterrupted
	nextSweepMayDoBetter := hasCode(err, runner.CodeStoreError) || errors.Is(err, errGaveUp) || ctx.Err() != nil
	if !anotherWasFirst && !nextSweepMayDoBetter {
		w.postponed.Add(runID, retryAfterRefusal)
		w.log.Error("a call has expired, and its session cannot be resumed", "session", call.Session, "error", err)
	}
	return false
}

// queueResume stores a run that resumes a call's session with no answers.
// Nobody has asked for that run, so it keeps the limits and the tools of the last.
func (w *Worker) queueResume(ctx context.Context, call session.Pending, runID string) error {
	last, err := w.Find(ctx, call.RunID)
	if errors.Is(err, session.ErrNotFound) { // the session came from a snapshot
		last = &session.Run{ID: call.RunID, Session: call.Session, Spec: call.Spec}
	} else if err != nil {
		return err
	}
	setup, done, err := w.prepareUntil(ctx, w.draining, last)
	defer done()
	if err != nil {
		return err
	}
	limits, err := w.lastLimits(ctx, call.Session)
	if err != nil {
		return err
	}

	req := session.Request{Request: setup.Request, Session: call.Session, Announce: w.config.Announce != nil}
	req.Mode = runner.ModeResume
	req.RunID = runID
	req.Brief = true
	req.Limits = req.Limits.Override(limits)
	req.Tools = nil // a resume with none keeps the session's choice

	// The host calls this after it has read the session, and stores the run only if
	// the session is unchanged since. So no answer can come between the check and the run.
	req.AnswerWith = func([]runner.DeferredCall) (runner.Answers, error) {
		return runner.Answers{}, w.checkStillExpired(ctx, call.Session)
	}
	_, err = w.host.Accept(ctx, setup.Plan, req)
	return err
}

// checkStillExpired returns errAnswered unless an expired call waits in a session.
func (w *Worker) checkStillExpired(ctx context.Context, name string) error {
	calls, err := w.host.Pending(ctx, session.PendingFilter{Session: name, ExpiresBefore: time.Now(), Limit: 1})
	if err == nil && len(calls) == 0 {
		return errAnswered
	}
	return err
}

// lastLimits returns the limits that the request of a session's last run set. It
// passes over the runs that were refused, which have no first event to say.
func (w *Worker) lastLimits(ctx context.Context, name string) (spec.Limits, error) {
	filter := session.RunFilter{Session: name, Limit: 1}
	for {
		runs, err := w.host.Runs(ctx, filter)
		if err != nil || len(runs) == 0 {
			return spec.Limits{}, err
		}
		events, err := w.host.Events(ctx, runs[0].ID, 0, 1)
		if err != nil {
			return spec.Limits{}, err
		}
		for _, event := range events {
			if started, ok := event.Data.(*runner.RunStarted); ok {
				return started.Limits, nil
			}
		}
		filter.Before = runs[0].Number
	}
}
