package main

import (
	"bufio"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// A shownRun is a run with all that happened in it.
type shownRun struct {
	session.Run
	Result *runner.Result `json:"result"`
	Events []runner.Event `json:"events"`
}

// heading names the run and the revision that it began with. A fork at that revision
// takes the run's place.
func (r shownRun) heading() string {
	heading := fmt.Sprintf("Run %s of %s, session %s, %s", r.ID, r.Spec, sessionLabel(r.Session, r.Tenant), r.Created.Local().Format(time.DateTime))
	for _, e := range r.Events {
		if started, ok := e.Data.(*runner.RunStarted); ok {
			return fmt.Sprintf("%s, from revision %d", heading, started.Revision)
		}
	}
	return heading // it never started
}

// waitedBefore returns the calls that waited when the run began, as far as the store can say.
func (r shownRun) waitedBefore(ctx context.Context, host *session.Host) []runner.DeferredCall {
	if len(r.Events) == 0 {
		return nil
	}
	started, ok := r.Events[0].Data.(*runner.RunStarted)
	if !ok || started.AfterRunID == "" {
		return nil
	}
	earlier, err := host.Result(ctx, started.AfterRunID)
	if err != nil { // it was made elsewhere, or is pruned
		return nil
	}
	return slices.Concat(earlier.Deferred, earlier.BackgroundCalls)
}

func showCommand() *cobra.Command {
	var store storeFlag
	var asJSON, asCase, full bool
	cmd := &cobra.Command{
		Use:   "show RUN|SESSION",
		Short: "Print what happened in a run, or in all the runs of a session",
		Args:  cobra.ExactArgs(1),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, `print {"runs": [...]}, the oldest first, each with its result and events`)
	cmd.Flags().BoolVar(&full, "full", false, "print tool results and reasoning whole, and the stack of a tool's panic")
	cmd.Flags().BoolVar(&asCase, "as-case", false, "print a test file with a case that does what the session did")
	cmd.MarkFlagsMutuallyExclusive("json", "as-case")
	return store.withHost(cmd, func(host *session.Host, args []string) error {
		runs, err := store.findRuns(cmd.Context(), host, args[0], 0)
		if err != nil {
			return err
		}
		var shown []shownRun
		for _, run := range slices.Backward(runs) {
			s := shownRun{Run: run}
			s.Events, err = host.Events(cmd.Context(), run.ID, 0, 0)
			if err != nil {
				return err
			}
			s.Result, err = host.Result(cmd.Context(), run.ID)
			if err != nil {
				return err
			}
			s.Usage = s.Result.Usage
			shown = append(shown, s)
		}
		out := cmd.OutOrStdout()
		if asJSON {
			return printExactJSON(out, map[string]any{"runs": shown})
		}
		if asCase {
			return printCase(cmd, shown)
		}
		transcript := &terminal.Transcript{Out: out, Full: full}
		transcript.Recall(shown[0].waitedBefore(cmd.Context(), host)...)
		if terminal.IsTerminal(out) {
			printRuns(transcript, shown)
			return nil
		}
		buffered := bufio.NewWriter(out)
		transcript.Out = buffered
		printRuns(transcript, shown)
		return buffered.Flush()
	})
}

func printRuns(transcript *terminal.Transcript, runs []shownRun) {
	var total, retrieval llm.Usage
	w := transcript.Out
	for i, run := range runs {
		if i > 0 {
			terminal.Line(w, terminal.Plain, "")
		}
		terminal.Line(w, terminal.Strong, "%s", run.heading())
		for _, e := range run.Events {
			transcript.Show(e)
		}
		end := statusOf(run.Run)
		if !run.Ended.IsZero() {
			end += " after " + terminal.Span(run.Ended.Sub(run.Created))
		}
		terminal.Line(w, terminal.Strong, "%s; %s%s", end, terminal.Usage(run.Result.Usage), terminal.Retrieval(run.Result.RetrievalUsage))
		total = total.Add(run.Result.Usage)
		retrieval = retrieval.Add(run.Result.RetrievalUsage)
	}
	if len(runs) > 1 {
		terminal.Line(w, terminal.Strong, "\n%d runs; %s%s", len(runs), terminal.Usage(total), terminal.Retrieval(retrieval))
	}
}
