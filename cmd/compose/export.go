package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/lockedfile"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

func exportCommand() *cobra.Command {
	var store storeFlag
	var out string
	cmd := &cobra.Command{
		Use:     "export SESSION",
		Short:   "Write a session's snapshot, as its last finished run left it",
		Example: `  compose export release --out release.json`,
		Args:    cobra.ExactArgs(1),
	}
	cmd.Flags().StringVar(&out, "out", "", "replace `FILE` (default: standard output)")
	return store.withHost(cmd, func(host *session.Host, args []string) error {
		saved, err := host.Snapshot(cmd.Context(), args[0])
		if err != nil {
			return store.withTenantHint(cmd.Context(), args[0], err)
		}
		if out == "" {
			data, err := saved.Marshal()
			if err != nil {
				return err
			}
			return terminal.Print(cmd.OutOrStdout(), string(data))
		}
		file, err := lockedfile.Open(out)
		if errors.Is(err, lockedfile.ErrLocked) {
			return runner.Errorf(runner.CodeConflict, "%w", err)
		}
		if err != nil {
			return err
		}
		defer file.Close()
		if old, _ := snapshot.ReadFile(file.Path()); old != nil && (old.Session != saved.Session || old.Revision > saved.Revision) {
			return badRequest("%s has revision %d of the session %q, which would be lost; choose another file", out, old.Revision, old.Session)
		}
		return file.Replace(saved.Marshal)
	})
}
