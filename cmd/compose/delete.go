package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/session"
)

type deleteFlags struct {
	store   storeFlag
	context []string
}

func deleteCommand() *cobra.Command {
	var f deleteFlags
	cmd := &cobra.Command{
		Use:   "delete SESSION... | --context KEY=VALUE",
		Short: "Erase sessions, or all that is stored under one value of a context",
		Long: `Erase sessions, or all that is stored under one value of a context.

A session goes with its runs, messages, waiting calls, timers, private workspaces and
exported files. Its snapshots can then no longer be resumed, and its name can be used
again. Forks and snapshot files stay.

A session that is running stays, and the exit code is 4. The others are still deleted.`,
		Example: `  compose delete ticket-17 ticket-18
  compose delete --context user=ann`,
		Args: f.checkArgs,
	}
	cmd.Flags().StringArrayVar(&f.context, "context", nil, "delete the sessions and the memories with this value of a context layer, as `KEY=VALUE`")
	return f.store.withHost(cmd, func(host *session.Host, names []string) error {
		deleted, err := f.delete(cmd, host, names)
		isRefused := err != nil && len(deleted.Sessions)+len(deleted.NotDeleted)+deleted.Memories == 0
		if !isRefused {
			f.report(cmd, deleted)
		}
		if len(names) == 1 {
			return f.store.withTenantHint(cmd.Context(), names[0], err)
		}
		return err
	})
}

func (f *deleteFlags) checkArgs(_ *cobra.Command, names []string) error {
	switch {
	case len(f.context) > 1:
		return errors.New("--context can be given only once")
	case len(f.context) == 1 && len(names) > 0:
		return errors.New("give either the names of sessions or --context, and not both")
	case len(f.context) == 0 && len(names) == 0:
		return errors.New("name the sessions to delete, or give --context KEY=VALUE")
	}
	return nil
}

func (f *deleteFlags) delete(cmd *cobra.Command, host *session.Host, names []string) (session.DeleteResult, error) {
	if len(names) > 0 {
		return host.Delete(cmd.Context(), names, workspace.Prune)
	}
	key, value, ok := strings.Cut(f.context[0], "=")
	if !ok {
		return session.DeleteResult{}, badRequest("--context %s: expected KEY=VALUE", f.context[0])
	}
	return host.DeleteByContext(cmd.Context(), key, value, workspace.Prune)
}

// report logs each deletion, and prints the counts. The command's error says why a session has stayed.
func (f *deleteFlags) report(cmd *cobra.Command, deleted session.DeleteResult) {
	user := terminal.User()
	for _, name := range deleted.Sessions {
		terminal.Line(cmd.ErrOrStderr(), terminal.Faint, "The session %q was deleted by %s.", name, user)
	}
	terminal.Line(cmd.OutOrStdout(), terminal.Plain, "Sessions deleted: %d", len(deleted.Sessions))
	if len(f.context) > 0 {
		terminal.Line(cmd.OutOrStdout(), terminal.Plain, "Memories deleted: %d", deleted.Memories)
	}
	if len(deleted.NotDeleted) > 0 {
		terminal.Line(cmd.OutOrStdout(), terminal.Plain, "Sessions not deleted: %d", len(deleted.NotDeleted))
	}
	if deleted.OtherTenants > 0 {
		terminal.Warn(cmd.ErrOrStderr(), "sessions of tenants have this value too, and have stayed (%d); name a tenant with --tenant", deleted.OtherTenants)
	} else if len(deleted.Sessions)+len(deleted.NotDeleted)+deleted.Memories == 0 {
		terminal.Warn(cmd.ErrOrStderr(), "nothing is stored with that value %s; check the key, the value and --tenant", f.store.tenantWords())
	}
}
