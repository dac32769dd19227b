package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/session"
	"github.com/compose/compose/spec"
)

func pruneCommand() *cobra.Command {
	var (
		store   storeFlag
		age     string
		waiting bool
	)
	cmd := &cobra.Command{
		Use:   "prune --older-than AGE",
		Short: "Remove old sessions, with their runs, private workspaces and exported files",
		Long: `Remove old sessions, with their runs, private workspaces and exported files.

Unless --waiting is given, a session stays if anything waits in it: a call, also in the
background, a timer, a flow that sleeps or waits for a signal, a message that no run has
looked at, or a run that was interrupted. One that is running always stays.

A pruned session's name cannot be used again, until "compose delete" frees it.`,
		Example: `  compose prune --older-than 30d`,
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringVar(&age, "older-than", "", "the least `AGE` of a session's last run, such as 12h or 30d")
	cmd.Flags().BoolVar(&waiting, "waiting", false, "also remove sessions that wait for an answer, a time, a signal or recovery")
	_ = cmd.MarkFlagRequired("older-than") // the flag exists
	return store.withHost(cmd, func(host *session.Host, _ []string) error {
		var olderThan spec.Duration
		if err := olderThan.UnmarshalText([]byte(age)); err != nil {
			return badRequest("--older-than: %w", err)
		}
		filter := session.PruneFilter{OlderThan: time.Duration(olderThan), Waiting: waiting}
		count, err := host.Prune(cmd.Context(), filter, workspace.Prune)
		terminal.Line(cmd.OutOrStdout(), terminal.Plain, "Sessions removed: %d", count)
		return err
	})
}
