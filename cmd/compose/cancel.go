package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// cancelPatience outlasts a lease, and a tool that is slow to stop.
const cancelPatience = 30 * time.Second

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
	return store.withHost(cmd, func(host *session.Host, args []string) error {
		runs, err := findRuns(cmd.Context(), host, args[0], 1)
		if err != nil {
			return err
		}
		run := &runs[0]
		if !run.Ended.IsZero() {
			return badRequest("there is nothing to cancel: the run %s has ended, as %s", run.ID, run.Status)
		}
		if err := host.Cancel(cmd.Context(), run.ID); err != nil {
			return err
		}
		if run, err = awaitEnd(cmd, host, run.ID); err != nil {
			return err
		}
		if run.Ended.IsZero() {
			terminal.Line(cmd.ErrOrStderr(), terminal.Caution, "The run %s is %s; it ends as soon as a process sees the request.", run.ID, statusOf(*run))
		} else {
			terminal.Line(cmd.ErrOrStderr(), terminal.Plain, "The run %s has ended, as %s.", run.ID, run.Status)
		}
		return nil
	})
}

// awaitEnd waits for a cancelled run's owner to end it, or does so if there is none.
func awaitEnd(cmd *cobra.Command, host *session.Host, id string) (*session.Run, error) {
	for deadline := time.Now().Add(cancelPatience); ; time.Sleep(25 * time.Millisecond) {
		run, err := host.Find(cmd.Context(), id)
		if err != nil || !run.Ended.IsZero() || time.Now().After(deadline) {
			return run, err
		}
		if !run.Held {
			if err := endInterrupted(cmd, host, run); err != nil {
				terminal.Warn(cmd.ErrOrStderr(), "%v", err)
				return run, nil
			}
		}
	}
}

// endInterrupted ends a cancelled run that no process has. That needs no spec, but
// with one its secrets are masked and its layers get to exit.
func endInterrupted(cmd *cobra.Command, host *session.Host, run *session.Run) error {
	plan, err := resolve(run.SpecPath)
	if err == nil {
		defer plan.Close()
	}
	result, err := host.Execute(cmd.Context(), plan, run.ID, runner.Request{})
	if err == nil || result != nil && result.Snapshot != nil {
		return nil
	}
	if runner.AsError(err).Code == runner.CodeConflict { // a worker was first
		return nil
	}
	return err
}
