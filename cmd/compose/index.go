package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/layers/knowledge"
	"github.com/compose/compose/llm"
)

func indexCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "index SPEC",
		Short:             "Build or update the indexes of a spec's knowledge layers",
		Long:              "Build or update the indexes of a spec's knowledge layers, which the first search would otherwise do.",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeSpec,
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := loadPlan(cmd, args[0])
			if err != nil {
				return err
			}
			defer plan.Close()
			indexes, err := knowledge.Index(cmd.Context(), plan)
			switch {
			case err != nil:
				return err
			case len(indexes) == 0:
				return badRequest("%s has no knowledge layer with paths", args[0])
			case asJSON:
				return printJSON(cmd.OutOrStdout(), map[string]any{"indexes": indexes})
			}
			for _, x := range indexes {
				for _, warning := range x.Warnings {
					terminal.Warn(cmd.ErrOrStderr(), "not indexed: %s", warning)
				}
				for _, doubt := range x.PossiblyMisread {
					terminal.Warn(cmd.ErrOrStderr(), "perhaps misread: %s", doubt)
				}
				terminal.Line(cmd.OutOrStdout(), terminal.Plain, "%s: in the index: files %d, chunks %d", x.Layer, x.Files, x.Chunks)
				terminal.Line(cmd.OutOrStdout(), terminal.Plain, "%s: in this update: new or changed files tried %d, files removed %d, chunks embedded %d",
					x.Layer, x.Read, x.Removed, x.Embedded)
				printRetrievalUsage(cmd.ErrOrStderr(), x.Layer, x.Usage)
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the counts and warnings as JSON")
	return cmd
}

// printRetrievalUsage says what the calls for embeddings and rankings used, if
// there were any.
func printRetrievalUsage(w io.Writer, label string, used llm.Usage) {
	if used.Requests == 0 {
		return
	}
	line := fmt.Sprintf("%s: requests %d, tokens %d", label, used.Requests, used.InputTokens)
	if used.Cost != nil {
		line += fmt.Sprintf(", %s %s", used.Cost, used.Currency)
	}
	terminal.Line(w, terminal.Faint, "%s", line)
}

// showIndexing draws a bar on a terminal while any command updates an index.
func showIndexing(ctx context.Context, w io.Writer) context.Context {
	if !terminal.IsTerminal(w) {
		return ctx
	}
	bar := &terminal.Bar{Out: w}
	return knowledge.WithProgress(ctx, func(p knowledge.Progress) {
		if p.Stage == "" {
			bar.Clear()
		} else {
			bar.Set(p.Layer+": "+p.Stage, p.Done, p.Total)
		}
	})
}
