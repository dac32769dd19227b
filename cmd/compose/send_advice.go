package main

import (
	"context"
	"slices"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// delivery says how a stored message will reach its session. It is only advice, so after an
// error of the store it says less.
func (f *sendFlags) delivery(ctx context.Context, host *session.Host, m session.Message, receipt *session.Receipt, path string) string {
	if receipt.Repeated {
		return "A message with this key was stored before. Nothing is added."
	}
	resume := "\n  " + terminal.Command(f.resumeWords(path)...)
	if m.AnswerWith == nil && flowHasStopped(ctx, host, m.Session) {
		return "Stored. The flow has stopped, so it is held until you resume:" + resume
	}
	if hold := holdOn(ctx, host, m); hold != "" {
		return "Stored. " + hold
	}
	run, err := host.Find(ctx, receipt.RunID)
	switch {
	case err != nil || !run.Ended.IsZero():
		return "Stored. No run is under way, so a worker delivers it, or else:" + resume
	case run.Held:
		return "Stored. The run " + run.ID + " is under way, and takes it. If that ends first, a worker does, or else:" + resume
	case run.Status == session.Queued:
		return "Stored. The run " + run.ID + " is queued, and takes it once a worker starts that."
	}
	return "Stored. The run " + run.ID + " was interrupted, and takes it once a worker recovers that, or else:" + resume
}

// flowHasStopped reports whether a session's latest run left a flow failed or cancelled.
func flowHasStopped(ctx context.Context, host *session.Host, name string) bool {
	runs, err := host.Runs(ctx, session.RunFilter{Session: name, Limit: 1, OmitRequest: true})
	if err != nil || len(runs) == 0 || !slices.Contains([]runner.Status{runner.Failed, runner.Cancelled}, runs[0].Status) {
		return false
	}
	saved, err := host.Snapshot(ctx, name)
	return err == nil && saved.Flow != nil
}

// holdOn says what a message has to wait for before a run can take it, or returns "".
func holdOn(ctx context.Context, host *session.Host, m session.Message) string {
	if m.AnswerWith != nil {
		return ""
	}
	calls, err := host.Pending(ctx, session.PendingFilter{Session: m.Session, All: true})
	if err != nil {
		return ""
	}
	var awaited []string
	for _, call := range calls {
		if call.Kind == snapshot.KindSignal {
			awaited = append(awaited, call.Signal)
		}
		switch {
		case m.Signal != "" && call.Kind == snapshot.KindSignal && call.Signal == m.Signal:
			return ""
		case m.Prompt != "" && call.Step != "" && len(call.Path) == 0:
			return "It is held until the flow has finished, and then starts it again."
		case m.Prompt != "" && !call.Background:
			return "It is held while " + text.Exact(call.ID) + " waits, and goes to the run that gets past that."
		}
	}
	if m.Signal != "" {
		return signalIsKept(m.Signal, awaited)
	}
	return ""
}

func signalIsKept(signal string, awaited []string) string {
	const kept = "Nothing waits for this signal now, so it is kept until something does."
	if meant := text.Closest(signal, awaited); meant != "" {
		return kept + " Did you mean " + text.Exact(meant) + "?"
	}
	return kept
}
