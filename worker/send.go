package worker

import (
	"context"
	"errors"
	"slices"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// Send checks a message and stores it in its session's mailbox, as [session.Host.Send] does.
// The run under way takes it. If there is none and the session can take it, Send queues a
// run, which the receipt names. Ending ctx does not stop it once it has its plan.
//
// If the session's spec is unknown, the error wraps [ErrUnknownSpec]. As with
// [Worker.Submit], denials and errors need no spec.
func (w *Worker) Send(ctx context.Context, m session.Message) (*session.Receipt, error) {
	last, err := w.lastRun(ctx, m.Session)
	if err != nil {
		return nil, err
	}
	setup, err := w.prepare(ctx, last)
	hasNoSpec := errors.Is(err, ErrUnknownSpec)
	if hasNoSpec && !m.Answers.OnlyDeniesOrFails() {
		return nil, notServedHere(m.Session, last.Spec, err)
	}
	if err != nil && !hasNoSpec {
		return nil, err
	}

	ctx = context.WithoutCancel(ctx)
	m.Secrets = slices.Concat(m.Secrets, setup.Request.Secrets)
	receipt, err := w.host.Send(ctx, setup.Plan, m)
	if err != nil || receipt.Repeated || receipt.RunID != "" {
		return receipt, err
	}

	// The message is stored. If no run takes it now, a sweep finds it.
	if hasNoSpec {
		own, _ := w.inTenant(last.Tenant) // the store has just shown that it can
		if result, _ := own.runWithoutSpec(ctx, last, runner.ModeWake); result != nil {
			receipt.RunID = result.RunID
		}
	} else if run := w.wake(ctx, wakeable{last.Tenant, m.Session, last.Spec, last.ID}); run != nil {
		receipt.RunID = run.ID
	}
	return receipt, nil
}

// lastRun returns a session's latest run. For one that has had none in this store, only
// Session and Spec are set.
func (w *Worker) lastRun(ctx context.Context, name string) (*session.Run, error) {
	if err := session.CheckName(name); err != nil {
		return nil, err
	}
	runs, err := w.host.Runs(ctx, session.RunFilter{Session: name, Limit: 1})
	if err != nil {
		return nil, err
	}
	if len(runs) > 0 {
		return &runs[0], nil
	}
	saved, err := w.host.Snapshot(ctx, name)
	if err != nil {
		return nil, err
	}
	return &session.Run{Session: name, Tenant: w.tenant(), Spec: saved.Spec.Name}, nil
}

// runWithoutSpec makes a run that calls nothing, in the session of an earlier run.
func (w *Worker) runWithoutSpec(ctx context.Context, last *session.Run, mode runner.Mode) (*runner.Result, error) {
	req := session.Request{Session: last.Session, SpecPath: last.SpecPath, Announce: last.Announce || w.config.Announce != nil}
	req.Mode = mode
	req.Hosting.Brief = true
	return w.host.Run(ctx, nil, req)
}
