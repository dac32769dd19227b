package main

import (
	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/spectest"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/runner"
)

// printCase prints a test file that retells some runs of a session, which are the oldest first.
func printCase(cmd *cobra.Command, runs []shownRun) error {
	var events []runner.Event
	var last *runner.Result
	for _, run := range runs {
		if len(run.Events) > 0 {
			events = append(events, run.Events...)
			last = run.Result
		}
	}
	if last == nil {
		return badRequest("no run of this session has started, so there is nothing to make a case of")
	}
	c, gaps := spectest.CaseOf("as in the session "+runs[0].Session, events, last)
	file, err := c.YAML()
	if err != nil {
		return err
	}
	for _, gap := range gaps {
		terminal.Warn(cmd.ErrOrStderr(), "%s", gap)
	}
	return terminal.Print(cmd.OutOrStdout(), file)
}
