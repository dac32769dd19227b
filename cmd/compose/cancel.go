package main

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

// cancelTimeout is how long the command waits for a run to end. It allows for the
// lease of a dead process to expire, and for a tool that is slow to stop.
const cancelTimeout = 30 * time.Second

func cancelCommand() *cobra.Command {
	var flags storeFlag
	cmd := &cobra.Command{
		Use:   "cancel RUN|SESSION",
		Short: "Stop a run, in whichever process it is, or all that would wake a session",
		Long: `Stop a run, in whichever process it is, and wait until it has ended.
A run that is queued or was interrupted is ended without a call to a model or a tool,
even if its spec is gone.

Given a session, it also closes the session's waits for a time or a signal, its timers and
its calls in the background. Other calls that wait for an answer stay.`,
		Args: cobra.ExactArgs(1),
	}
	return flags.withStore(cmd, func(store session.Store, args []string) error {
		return cancel(cmd, &flags, store, args[0])
	})
}

// cancel cancels the run of this id, or the session of this name.
func cancel(cmd *cobra.Command, flags *storeFlag, store session.Store, name string) error {
	ctx := cmd.Context()
	host, err := flags.hostOn(store)
	if err != nil {
		return err
	}
	runs, err := flags.findRuns(ctx, host, name, 1)
	if err != nil {
		return err
	}
	run := &runs[0]
	isRun := run.ID == name
	if isRun && !run.Ended.IsZero() {
		return badRequest("there is nothing to cancel: the run %s has ended, as %s", run.ID, run.Status)
	}

	// The spec is loaded only if this process has to end the run. It may be gone.
	var plan *compositor.Plan
	defer func() {
		if plan != nil {
			_ = plan.Close() // the run's end is stored already
		}
	}()
	prepare := func(_ context.Context, run session.Run) (setup worker.Setup, err error) {
		if plan == nil {
			plan, err = resolve(run.SpecPath)
		}
		return worker.Setup{Plan: plan}, err
	}
	root, err := worker.New(ctx, worker.Config{
		Store:        store,
		Prepare:      prepare,
		PollInterval: 25 * time.Millisecond,
		Log:          slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		return err
	}
	defer root.Close()
	w, err := root.As(flags.principal())
	if err != nil {
		return err
	}

	if isRun {
		return cancelRun(cmd, w, run.ID)
	}
	return cancelSession(cmd, w, run)
}

func cancelRun(cmd *cobra.Command, w *worker.Worker, id string) error {
	limited, stop := context.WithTimeout(cmd.Context(), cancelTimeout)
	defer stop()
	_, err := w.CancelAndWait(limited, id)
	if err != nil && !errors.Is(limited.Err(), context.DeadlineExceeded) {
		return err
	}
	return reportCancel(cmd, w, id)
}

// cancelSession cancels the session whose latest run is given.
func cancelSession(cmd *cobra.Command, w *worker.Worker, latest *session.Run) error {
	limited, stop := context.WithTimeout(cmd.Context(), cancelTimeout)
	defer stop()
	last, err := w.CancelSession(limited, latest.Session)
	switch {
	case err != nil && errors.Is(limited.Err(), context.DeadlineExceeded):
		err = reportCancel(cmd, w, latest.ID)
		terminal.Line(cmd.ErrOrStderr(), terminal.Caution, "Any timers and background calls still wait. To close them, repeat this command once the run has ended.")
		return err
	case err != nil && runner.AsError(err).Reason == runner.ReasonNothingToCancel:
		return nothingToCancel(cmd.Context(), w, latest)
	case err != nil:
		return err
	}
	if latest.Ended.IsZero() {
		err = reportCancel(cmd, w, latest.ID)
	}
	if err != nil || last.ID == latest.ID {
		return err
	}
	return reportClosed(cmd, w, last.ID)
}

func nothingToCancel(ctx context.Context, w *worker.Worker, latest *session.Run) error {
	run, err := w.Find(ctx, latest.ID) // it may have ended just now
	if err != nil {
		return err
	}
	return badRequest("there is nothing to cancel: the run %s has ended, as %s, and nothing waits for a time or a signal, or in the background; a call that waits for an answer is closed by denying it", run.ID, run.Status)
}

// reportCancel says what has become of a run that was asked to stop.
func reportCancel(cmd *cobra.Command, w *worker.Worker, id string) error {
	run, err := w.Find(cmd.Context(), id)
	if err != nil {
		return err
	}
	if run.Ended.IsZero() {
		terminal.Line(cmd.ErrOrStderr(), terminal.Caution, "The run %s is %s; it ends as soon as a process sees the request.", run.ID, statusOf(*run))
	} else {
		terminal.Line(cmd.ErrOrStderr(), terminal.Plain, "The run %s has ended, as %s.", run.ID, run.Status)
	}
	return nil
}

// reportClosed names the waits that a run has closed.
func reportClosed(cmd *cobra.Command, w *worker.Worker, id string) error {
	events, err := w.Host().Events(cmd.Context(), id, 0, 0)
	var closed []string
	for _, e := range events {
		switch data := e.Data.(type) {
		case *runner.WaitCancelled:
			closed = append(closed, data.ID+" ("+data.Name+")")
		case *runner.ToolFinished:
			closed = append(closed, data.ID+" ("+data.Name+")")
		}
	}
	if len(closed) > 0 {
		terminal.Line(cmd.ErrOrStderr(), terminal.Plain, "No longer waiting: %s", text.Line(text.Exact(strings.Join(closed, ", ")), 500))
	}
	return err
}
