package main

import (
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// pendingCommand returns "compose pending". Only the table or the JSON goes to standard output,
// and hints go to standard error.
func pendingCommand() *cobra.Command {
	var (
		store  storeFlag
		filter session.PendingFilter
		labels []string
		asJSON bool
	)
	cmd := &cobra.Command{Use: "pending", Short: "List the calls that wait for an answer, the oldest first", Args: cobra.NoArgs}
	cmd.Flags().StringVar(&filter.Session, "session", "", "only those of the session `NAME`")
	cmd.Flags().StringVar(&filter.Spec, "spec", "", "only those of the spec with this `NAME`")
	cmd.Flags().StringArrayVar(&labels, "context", nil, "only those with this value of a context layer, as `KEY=VALUE`")
	cmd.Flags().BoolVar(&filter.All, "all", false, "also those that wait for a time or a signal")
	cmd.Flags().IntVar(&filter.Limit, "limit", 100, "list at most `N`; 0 for all")
	cmd.Flags().BoolVar(&asJSON, "json", false, `print {"pending": [...]}`)
	return store.withHost(cmd, func(host *session.Host, _ []string) error {
		filter.Context = map[string]string{}
		for _, label := range labels {
			key, value, ok := strings.Cut(label, "=")
			if !ok {
				return badRequest("--context %s: expected KEY=VALUE", label)
			}
			filter.Context[key] = value
		}
		calls, err := host.Pending(cmd.Context(), filter)
		switch {
		case err != nil:
			return err
		case asJSON:
			return printExactJSON(cmd.OutOrStdout(), map[string]any{"pending": append([]session.Pending{}, calls...)})
		case len(calls) == 0:
			terminal.Line(cmd.ErrOrStderr(), terminal.Faint, "%s", nothingWaits(cmd.Context(), host, filter))
			store.noteTenants(cmd, filter.Session)
			return nil
		}
		noteLimit(cmd, len(calls), filter.Limit)
		if err := terminal.Table(cmd.OutOrStdout(), pendingRows(calls)); err != nil {
			return err
		}
		terminal.Line(cmd.ErrOrStderr(), terminal.Faint, `"compose show SESSION" has the whole arguments, and "compose resume --session SESSION" takes answers, as "compose send" does.`)
		if slices.ContainsFunc(calls, func(call session.Pending) bool { return call.Tenant != "" }) {
			terminal.Line(cmd.ErrOrStderr(), terminal.Faint, "For a tenant's session, add --tenant TENANT to each.")
		}
		return nil
	})
}

// nothingWaits returns what to say when a filter has found no call.
func nothingWaits(ctx context.Context, host *session.Host, filter session.PendingFilter) string {
	filter.All = true
	filter.Limit = 1
	if others, _ := host.Pending(ctx, filter); len(others) > 0 { // it is only a hint
		return "Nothing waits for an answer. --all lists the waits for a time or a signal."
	}
	return "Nothing waits."
}

// printExactJSON is printJSON for calls that a person may be about to approve.
// The value is the same, with invisible characters written as escapes.
func printExactJSON(w io.Writer, v any) error {
	line, err := schema.Encode(v)
	if err != nil {
		return err
	}
	return terminal.Print(w, text.Exact(string(line)))
}

// pendingRows returns the table of waiting calls, with its heading. Text from a model or a user
// is escaped, since a person may approve a call by what this shows.
func pendingRows(calls []session.Pending) [][]string {
	rows := [][]string{{"SESSION", "SPEC", "CALL", "KIND", "AGE", "EXPIRES", "TARGET", "TOOL", "ABOUT"}}
	var tenants, approvers []string
	for _, call := range calls {
		tenants = append(tenants, call.Tenant)
		approvers = append(approvers, terminal.Approvers(call.DeferredCall))
		expires := "-"
		if left := time.Until(call.ExpiresAt); left > 0 {
			expires = "in " + terminal.Span(left)
		} else if call.Kind == snapshot.KindTime {
			expires = "due"
		} else if !call.ExpiresAt.IsZero() {
			expires = "expired"
		}
		about := terminal.Arguments(call.Args)
		if form := askhuman.FormOf(call.DeferredCall); form != nil {
			about = text.ExactProse(form.Question)
		}
		about = text.Line(about, 60)
		if !call.Kind.TakesAnswer() && call.AskedByTool {
			about = terminal.Pause(call.DeferredCall) + " " + about
		} else if !call.Kind.TakesAnswer() {
			about = terminal.Pause(call.DeferredCall)
		}
		kind := string(call.Kind)
		if call.Background {
			kind += " (background)"
		}
		if call.Step != "" {
			about = text.Exact(call.Step) + ": " + about
		}
		if call.Reason != "" {
			about += " (" + text.Line(terminal.Reason(call.DeferredCall), 100) + ")"
		}
		if call.UnusedEditedArgs != nil {
			about += " (approved with " + text.Line(terminal.Arguments(call.UnusedEditedArgs), 60) + ", but that run failed first)"
		}
		rows = append(rows, []string{
			text.Exact(call.Session),
			text.Exact(call.Spec),
			text.Exact(call.ID),
			kind,
			terminal.Span(time.Since(call.Since)),
			expires,
			text.Exact(cmp.Or(call.Target, "-")),
			text.Exact(call.Name),
			about,
		})
	}
	rows = withColumn(rows, slices.Index(rows[0], "TARGET"), "APPROVERS", approvers)
	return withColumn(rows, 0, "TENANT", tenants)
}
