package worker

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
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
	for _, spec := range w.config.Specs {
		if err := w.resumeExpiredOf(ctx, spec, limit); err != nil {
			return err
		}
	}
	return nil
}

// resumeExpiredOf is resumeExpired for one spec, or for all if spec is empty.
func (w *Worker) resumeExpiredOf(ctx context.Context, spec string, limit int) error {
	filter := session.PendingFilter{Spec: spec, ExpiresBefore: time.Now(), Limit: expiryPage}
	resumed := 0
	for resumed < limit {
		calls, err := w.host.Pending(ctx, filter)
		if err != nil {
			return err
		}
		for _, call := range calls {
			filter.After = call.Cursor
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
	// Someone else got to the session first, or the next sweep may do better.
	harmless := errors.Is(err, errAnswered) || hasCode(err, runner.CodeConflict) || hasCode(err, runner.CodeStoreError)
	if !harmless {
		w.postponed.Add(runID, retryAfterRefusal)
		w.log.Error("a call has expired, and its session cannot be resumed", "session", call.Session, "error", err)
	}
	return false
}

// queueResume stores a run that resumes a call's session with no answers.
func (w *Worker) queueResume(ctx context.Context, call session.Pending, runID string) error {
	last, err := w.Find(ctx, call.RunID)
	if errors.Is(err, session.ErrNotFound) { // the session came from a snapshot
		last = &session.Run{ID: call.RunID, Session: call.Session, Spec: call.Spec}
	} else if err != nil {
		return err
	}
	setup, err := w.prepare(ctx, last)
	if err != nil {
		return err
	}

	req := session.Request{Request: setup.Request, Session: call.Session, Announce: w.config.Announce != nil}
	req.Mode = runner.ModeResume
	req.RunID = runID
	req.AnswerWith = func(waiting []runner.DeferredCall) (runner.Answers, error) {
		stillWaits := slices.ContainsFunc(waiting, func(c runner.DeferredCall) bool { return c.ID == call.ID })
		if !stillWaits {
			return runner.Answers{}, errAnswered
		}
		return runner.Answers{}, nil
	}
	_, err = w.host.Accept(ctx, setup.Plan, req)
	return err
}
