package main

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/layers/knowledge"
	"github.com/compose/compose/runner"
)

func searchCommand() *cobra.Command {
	var (
		inputs inputFlags
		topK   int
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "search SPEC QUERY",
		Short: "Show the passages that a spec's knowledge layers find",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New(`give a spec and what to search for, as in: compose search agent.yaml "refund policy"`)
			}
			return nil
		},
		ValidArgsFunction: completeSpec,
		RunE: func(cmd *cobra.Command, args []string) error {
			if topK < 1 && cmd.Flags().Changed("top-k") {
				return badRequest("--top-k must be at least 1")
			}
			values, err := inputs.values()
			if err != nil {
				return err
			}
			plan, err := loadPlan(cmd, args[0])
			if err != nil {
				return err
			}
			defer plan.Close()
			found, err := knowledge.Search(cmd.Context(), plan, knowledge.Request{Query: strings.Join(args[1:], " "), Inputs: values, TopK: topK})
			if err != nil {
				return err
			}
			for _, warning := range found.Warnings {
				terminal.Warn(cmd.ErrOrStderr(), "%s", warning)
			}
			if asJSON {
				return printJSON(cmd.OutOrStdout(), found)
			}
			if len(found.Hits) == 0 {
				terminal.Line(cmd.ErrOrStderr(), terminal.Faint, "Nothing was found.")
			}
			for i, hit := range found.Hits {
				printHit(cmd.OutOrStdout(), i+1, hit)
			}
			printRetrievalUsage(cmd.ErrOrStderr(), "Embedding and reranking", found.Usage)
			return nil
		},
	}
	inputs.register(cmd)
	cmd.Flags().IntVar(&topK, "top-k", 0, "show up to `N` hits, whatever their total size (default: those that the model would get)")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the hits as JSON")
	return cmd
}

func printHit(w io.Writer, number int, hit knowledge.Hit) {
	scores := fmt.Sprintf("score %.3f", hit.Score)
	if hit.Score > 0 && hit.Score < 0.001 {
		scores = "score under 0.001"
	}
	if hit.Similarity != 0 {
		scores += fmt.Sprintf(", similarity %.2f", hit.Similarity)
	}
	cited := runner.Citation{Number: number, Source: hit.Source, Lines: hit.Lines, Page: hit.Page, Place: hit.Place, ID: hit.ID}
	terminal.Line(w, terminal.Strong, "%s  (%s)", terminal.Citation(cited), scores)
	if hit.Heading != "" {
		terminal.Line(w, terminal.Faint, "    %s", hit.Heading)
	}
	terminal.Line(w, terminal.Plain, "    %s\n", strings.ReplaceAll(hit.Text, "\n", "\n    "))
}
