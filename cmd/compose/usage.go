package main

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/session"
	"github.com/compose/compose/spec"
)

func usageCommand() *cobra.Command {
	var (
		store  storeFlag
		query  session.UsageQuery
		since  string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Total the runs, tokens and cost, by tenant, spec or day",
		Long: `Total the runs, tokens and cost, by tenant, spec or day.

A run counts towards the day on which it was created, in UTC. Runs still count after their
sessions are pruned or deleted. Each currency has a line of its own.`,
		Example: `  compose usage --by tenant --by day --since 30d`,
		Args:    cobra.NoArgs,
	}
	cmd.Flags().StringSliceVar(&query.By, "by", nil, "a line for each `GROUP`: tenant, spec or day; may be repeated")
	cmd.Flags().StringVar(&since, "since", "", "only from the start of the day that was `AGE` ago, such as 7d")
	cmd.Flags().BoolVar(&asJSON, "json", false, `print {"usage": [...]}`)
	return store.withHost(cmd, func(host *session.Host, _ []string) error {
		if cmd.Flag("since").Changed {
			var age spec.Duration
			if err := age.UnmarshalText([]byte(since)); err != nil {
				return badRequest("--since: %w", err)
			}
			query.Since = time.Now().Add(-time.Duration(age))
		}
		totals, err := host.Usage(cmd.Context(), query)
		switch {
		case err != nil:
			return err
		case asJSON:
			return printJSON(cmd.OutOrStdout(), map[string]any{"usage": totals})
		case len(totals) == 0:
			terminal.Line(cmd.ErrOrStderr(), terminal.Faint, "There are no such runs.")
			return nil
		}
		return terminal.Table(cmd.OutOrStdout(), usageRows(query.By, totals))
	})
}

func usageRows(by []string, totals []session.UsageTotal) [][]string {
	var groups []string // each once
	for _, group := range by {
		heading := strings.ToUpper(group)
		if !slices.Contains(groups, heading) {
			groups = append(groups, heading)
		}
	}
	rows := [][]string{slices.Concat(groups, []string{"RUNS", "TOKENS IN", "TOKENS OUT", "COST"})}
	for _, total := range totals {
		values := map[string]string{"TENANT": total.Tenant, "SPEC": total.Spec, "DAY": total.Day}
		var row []string
		for _, group := range groups {
			row = append(row, text.Exact(cmp.Or(values[group], "-")))
		}
		cost := "-"
		if total.Cost != nil {
			cost = text.Exact(total.Cost.String() + " " + total.Currency)
		}
		row = append(row, strconv.Itoa(total.Runs), strconv.Itoa(total.InputTokens), strconv.Itoa(total.OutputTokens), cost)
		rows = append(rows, row)
	}
	return rows
}
