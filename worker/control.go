package worker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// Find returns what the store knows of a run, such as its session and its status.
// Unlike [session.Host.Find] it leaves out the request of a queued run, which
// holds its attachments, and so is cheap enough for polling.
func (w *Worker) Find(ctx context.Context, runID string) (*session.Run, error) {
	runs, err := w.host.Runs(ctx, session.RunFilter{ID: runID, Limit: 1, OmitRequest: true})
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 || runID == "" {
		return w.host.Find(ctx, runID) // for its error
	}
	return &runs[0], nil
}

// Overview is [session.Host.Overview] for showing to a person. If the session's input may have
// to pass a screen, its undelivered messages come without their text.
func (w *Worker) Overview(ctx context.Context, name string) (*session.Overview, error) {
	overview, err := w.host.Overview(ctx, name)
	if err != nil || len(overview.Undelivered) == 0 {
		return overview, err
	}
	run := cmp.Or(overview.Run, &session.Run{Session: name, Tenant: overview.Tenant, Spec: overview.Spec})
	setup, err := w.prepare(ctx, run)
	if err != nil || runner.ScreensInput(setup.Plan, setup.Request) {
		for i := range overview.Undelivered {
			overview.Undelivered[i].Text = ""
		}
	}
	return overview, nil
}

// Cancel asks a run to stop, in whichever process it is. It returns once the
// request is stored; [Worker.Wait] waits for the end. Cancelling a run that has
// ended is a conflict.
//
// A run that no process is executing, because it is queued or was interrupted,
// is ended before Cancel returns. That calls no model and no tool, so it needs
// neither [Worker.Run] nor the run's spec. If ctx ends while Prepare is asked about
// such a run, Cancel returns the context's error, and a worker ends the run later.
func (w *Worker) Cancel(ctx context.Context, runID string) error {
	caller := ctx
	ctx = context.WithoutCancel(ctx)
	if err := w.host.Cancel(ctx, runID); err != nil {
		return err
	}

	run, err := w.Find(ctx, runID)
	if err == nil && !run.Ended.IsZero() {
		return nil
	}
	if err == nil && !run.Held {
		// With a plan, the run's secrets are masked and its layers get to exit.
		// Without one it ends all the same.
		setup, done, err := w.prepareUntil(ctx, caller, run)
		defer done()
		if errors.Is(err, errGaveUp) {
			return caller.Err()
		}
		w.root.execute(run, setup)
		return nil
	}

	w.queue.Cancel(runID)
	return nil
}

// Steer adds a user's message to a run that is queued or under way, in whichever
// process it is. The run's secrets are masked before the message is stored.
// [session.Host.Steer] says when the message joins the conversation.
//
// A flow takes no steering, so Steer refuses it as an invalid request.
func (w *Worker) Steer(ctx context.Context, runID, message string) error {
	run, err := w.Find(ctx, runID)
	if err != nil {
		return err
	}

	setup, err := w.prepare(ctx, run)
	if errors.Is(err, ErrUnknownSpec) && run.SpecPath != "" {
		// The run is of another file. The spec of that name here may have the same secrets.
		run.SpecPath = ""
		setup, err = w.prepare(ctx, run)
	}
	if err != nil && !errors.Is(err, ErrUnknownSpec) {
		return err
	}

	if setup.Plan != nil {
		if runner.HasFlow(setup.Plan) {
			return invalid("the run %s is of a flow, which takes no steering", runID)
		}
		req := setup.Request
		req.Prompt = message
		message = runner.MaskRequest(setup.Plan, req).Prompt
	}
	return w.host.Steer(ctx, runID, message)
}

// CancelSession cancels a session's open run, if it has one, and waits for that to end. Then it
// ends the session's waits for a time or a signal and its calls in the background, so that
// no time wakes it again. A call that waits for an answer in the foreground stays.
//
// It returns the last run that it has ended. If there was nothing to cancel, the error has
// the reason [runner.ReasonNothingToCancel]. It needs no spec.
func (w *Worker) CancelSession(ctx context.Context, name string) (*session.Run, error) {
	if err := w.host.Principal().Require(session.CanRun); err != nil {
		return nil, err
	}
	var cancelled *session.Run
	for {
		last, err := w.lastRun(ctx, name)
		if err != nil {
			return nil, err
		}
		if last.ID != "" && last.Ended.IsZero() {
			cancelled, err = w.CancelAndWait(ctx, last.ID)
			if err != nil && !hasCode(err, runner.CodeConflict) { // it may have ended by itself
				return nil, err
			}
		}

		result, err := w.runWithoutSpec(context.WithoutCancel(ctx), last, runner.ModeCancel)
		switch {
		case result != nil && result.Snapshot != nil:
			return w.Find(ctx, result.RunID)
		case cancelled != nil && runner.AsError(err).Reason == runner.ReasonNothingToCancel:
			return cancelled, nil
		case !hasCode(err, runner.CodeConflict) || ctx.Err() != nil:
			return nil, err
		}
		// Another run has begun meanwhile.
	}
}

// CancelAndWait is [Worker.Cancel] and then [Worker.Wait]. If the run's process dies
// meanwhile, it ends the run itself.
func (w *Worker) CancelAndWait(ctx context.Context, runID string) (*session.Run, error) {
	if err := w.Cancel(ctx, runID); err != nil {
		return nil, err
	}
	for {
		waitCtx, stop := context.WithTimeout(ctx, time.Second)
		run, err := w.Wait(waitCtx, runID)
		stop()
		if !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return run, err
		}
		err = w.Cancel(ctx, runID)
		if err != nil && !hasCode(err, runner.CodeConflict) { // it has ended just now
			return nil, err
		}
	}
}
