package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

func runsCommand() *cobra.Command {
	var (
		store  storeFlag
		filter session.RunFilter
		asJSON bool
	)
	statuses := []string{"queued", "running", "succeeded", "suspended", "failed", "cancelled"}
	cmd := &cobra.Command{Use: "runs", Short: "List the runs in the store, the newest first", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&filter.Session, "session", "", "only those of the session `NAME`")
	cmd.Flags().StringVar(&filter.Spec, "spec", "", "only those of the spec with this `NAME`")
	cmd.Flags().StringVar((*string)(&filter.Status), "status", "", "only those with this `STATUS`; running includes the interrupted and the postponed")
	cmd.Flags().IntVar(&filter.Limit, "limit", 20, "list at most `N`; 0 for all")
	cmd.Flags().BoolVar(&asJSON, "json", false, `print {"runs": [...]}`)
	return store.withHost(cmd, func(host *session.Host, _ []string) error {
		if status := string(filter.Status); status != "" && !slices.Contains(statuses, status) {
			return badRequest("--status: unknown status %q%s", status, text.Hint(status, statuses))
		}
		runs, err := host.Runs(cmd.Context(), filter)
		switch {
		case err != nil:
			return err
		case asJSON:
			return printJSON(cmd.OutOrStdout(), map[string]any{"runs": append([]session.Run{}, runs...)})
		case len(runs) == 0:
			terminal.Line(cmd.ErrOrStderr(), terminal.Faint, "There are no such runs.")
			store.noteTenants(cmd, filter.Session)
			return nil
		}
		rows := [][]string{{"RUN", "SESSION", "SPEC", "STATUS", "STARTED", "TOOK", "USAGE"}}
		var tenants []string
		for _, run := range runs {
			tenants = append(tenants, run.Tenant)
			took := "-"
			usage := "-"
			if !run.Ended.IsZero() {
				took = terminal.Span(run.Ended.Sub(run.Created))
				usage = terminal.Usage(run.Usage)
			}
			rows = append(rows, []string{run.ID, run.Session, run.Spec, statusOf(run), run.Created.Local().Format(time.DateTime), took, usage})
		}
		noteLimit(cmd, len(runs), filter.Limit)
		return terminal.Table(cmd.OutOrStdout(), withColumn(rows, 1, "TENANT", tenants))
	})
}

// statusOf tells a run that is under way from one whose process has gone.
func statusOf(run session.Run) string {
	if !run.ResumesAt.IsZero() {
		return "postponed"
	}
	if run.Status == runner.Running && !run.Held {
		return "interrupted"
	}
	return string(run.Status)
}

func noteLimit(cmd *cobra.Command, listed, limit int) {
	if listed == limit {
		terminal.Line(cmd.ErrOrStderr(), terminal.Faint, "These are the first %d; --limit 0 lists all.", limit)
	}
}

// findRuns returns the run with an id, or else the latest of a session, the newest first.
func (f *storeFlag) findRuns(ctx context.Context, host *session.Host, name string, limit int) ([]session.Run, error) {
	if name == "" {
		return nil, badRequest("the name of the run or session is empty")
	}
	for _, filter := range []session.RunFilter{{ID: name}, {Session: name, Limit: limit}} {
		if runs, err := host.Runs(ctx, filter); err != nil || len(runs) > 0 {
			return runs, err
		}
	}
	if hint := f.tenantHint(ctx, name); hint != "" {
		return nil, badRequest("there is no session %q without a tenant\n%s", name, hint)
	}
	if f.tenant != "" {
		return nil, badRequest(`the tenant %q has no run or session %q; see "compose runs"`, f.tenant, name)
	}
	return nil, badRequest(`the store has no run or session %q; see "compose runs"`, name)
}
