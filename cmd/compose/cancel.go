package main

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

// cancelTimeout is how long the command waits for a run to end. It allows for the
// lease of a dead process to expire, and for a tool that is slow to stop.
const cancelTimeout = 30 * time.Second

func cancelCommand() *cobra.Command {
	var store storeFlag
	cmd := &cobra.Command{
		Use:   "cancel RUN|SESSION",
		Short: "Stop a run, in whichever process it is",
		Long: `Stop a run, in whichever process it is, and wait until it has ended.
A run that is queued or was interrupted is ended without a call to a model or a tool,
even if its spec is gone.`,
		Args: cobra.ExactArgs(1),
	}
	return store.withStore(cmd, func(store session.Store, args []string) error {
		return cancelRun(cmd, store, args[0])
	})
}

// cancelRun cancels the run of this id, or the latest of the session of this name.
func cancelRun(cmd *cobra.Command, store session.Store, name string) error {
	ctx := cmd.Context()
	runs, err := findRuns(ctx, session.New(store), name, 1)
	if err != nil {
		return err
	}
	run := &runs[0]
	if !run.Ended.IsZero() {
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
	w, err := worker.New(ctx, worker.Config{
		Store:        store,
		Prepare:      prepare,
		PollInterval: 25 * time.Millisecond,
		Log:          slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	})
	if err != nil {
		return err
	}
	defer w.Close()

	run, err = cancelAndWait(ctx, w, run.ID)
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

// cancelAndWait cancels a run, and returns it once it has ended or there is no
// use in waiting longer.
func cancelAndWait(ctx context.Context, w *worker.Worker, id string) (*session.Run, error) {
	deadline := time.Now().Add(cancelTimeout)
	if err := w.Cancel(ctx, id); err != nil {
		return nil, err
	}
	for {
		run, err := w.Host().Find(ctx, id)
		if err != nil {
			return nil, err
		}
		// If nobody holds the run, Cancel has ended it or has logged why it cannot.
		if !run.Held || time.Now().After(deadline) {
			return run, nil
		}

		waitCtx, stop := context.WithTimeout(ctx, time.Second)
		run, err = w.Wait(waitCtx, id)
		stop()
		if !errors.Is(err, context.DeadlineExceeded) {
			return run, err
		}

		// If the run's process has died meanwhile, this ends the run.
		err = w.Cancel(ctx, id)
		endedJustNow := err != nil && runner.AsError(err).Code == runner.CodeConflict
		if err != nil && !endedJustNow {
			return nil, err
		}
	}
}
