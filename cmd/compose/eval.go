package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/batch"
	"github.com/compose/compose/cmd/compose/internal/eval"
	"github.com/compose/compose/cmd/compose/internal/spectest"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const maxRepeat = 100

// evalFlags are the flags of "compose eval". Some are bound straight to options, and load fills
// in the rest of those.
type evalFlags struct {
	rows              rowFlags
	store             storeFlag // for its tenant
	options           eval.Options
	models, expect    []string
	judge, judgeModel string
	stubs, junit      string
	realTools, asJSON bool
}

func evalCommand() *cobra.Command {
	var f evalFlags
	cmd := &cobra.Command{
		Use:   "eval SPEC... --data ROWS --out DIR",
		Short: "Score specs and models on rows with known answers, and compare them",
		Long: `Score specs and models on rows with known answers, and compare them.

Each SPEC with each --model is a variant, and each later variant is compared with the
first, row by row. A try passes if every scorer does. DIR gets report.html, and keeps
the tries: the same command does only what is left, or what a change has outdated.
There is no --store: their sessions are in DIR/tries/sessions.db, apart from real ones.
It exits 1 if a score is under --min, or is worse than the baseline's at p < 0.05.`,
		Example: `  compose eval old.yaml new.yaml --data tickets.csv --prompt-column text --expect team=team --out eval
  compose eval support.yaml --data questions.csv --judge rubric.md --stubs stubs.yaml --repeat 3 --out eval --baseline released`,
		Args: cobra.MinimumNArgs(1),
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
			return completeSpec(cmd, nil, word)
		},
		RunE: f.run,
	}
	f.rows.register(cmd, "evaluation")
	flags := cmd.Flags()
	flags.StringVar(&f.rows.Rows, "data", "", "the file of `ROWS`, as CSV or JSON Lines")
	flags.StringVar(&f.options.Dir, "out", "", "the folder `DIR` for the tries and the report")
	flags.StringArrayVar(&f.models, "model", nil, "try each spec with this main model: a `LAYER` of it, or PROVIDER/NAME; may be repeated (default $COMPOSE_MODEL)")
	flags.StringArrayVar(&f.expect, "expect", nil, "pass if a field of the output, or . for all of it, equals a column: `FIELD=COLUMN`; may be repeated")
	flags.StringVar(&f.judge, "judge", "", "pass if a model finds that the output meets the rubric in `FILE`")
	flags.StringVar(&f.judgeModel, "judge-model", "", "the judge's model: a `LAYER` of the first spec, or PROVIDER/NAME (default: the first variant's)")
	flags.StringVar(&f.options.Command, "scorer", "", "pass if this shell `COMMAND`, given the row and the result as JSON, exits 0; 1 fails the try")
	flags.IntVar(&f.options.Repeat, "repeat", 1, "try each row `N` times")
	flags.Float64Var(&f.options.Min, "min", 0, "exit 1 if a score is under `X`, from 0 to 1")
	flags.StringVar(&f.options.Baseline, "baseline", "", "exit 1 if a score is worse than that of the evaluation in `DIR`")
	flags.StringVar(&f.stubs, "stubs", "", "a `FILE` with the stubs of a test file, which stand in for tools, and answers for calls that wait")
	flags.BoolVar(&f.realTools, "real-tools", false, "let tools with side effects run, in every try")
	flags.Var(&f.store.tenant, "tenant", "make the tries for the tenant `NAME`")
	flags.BoolVar(&f.asJSON, "json", false, `print {"variants": [...], "comparisons": [...]}`)
	flags.StringVar(&f.junit, "junit", "", "also write the checks of --min and --baseline to `FILE`, as JUnit XML")
	cmd.MarkFlagsMutuallyExclusive("stubs", "real-tools")
	return cmd
}

// run makes the evaluation and reports it. It writes the JUnit file even if the evaluation
// cannot be run.
func (f *evalFlags) run(cmd *cobra.Command, paths []string) error {
	summary, err := f.evaluate(cmd, paths)
	if err != nil {
		// Without this, CI would read the report of an earlier command.
		broken := spectest.Outcome{Name: "the evaluation can be run", At: spec.Place{File: paths[0]}, Failures: []string{err.Error()}}
		return errors.Join(err, writeJUnit(f.junit, []spectest.Outcome{broken}))
	}
	return f.finish(cmd, summary)
}

// evaluate makes the tries that are still missing, with a progress bar, and returns the summary.
// Finished tries are kept after an error or an interruption, so the same command goes on from
// there.
func (f *evalFlags) evaluate(cmd *cobra.Command, paths []string) (*eval.Summary, error) {
	defer f.closePlans()
	if err := f.load(cmd, paths); err != nil {
		return nil, err
	}
	notes := cmd.ErrOrStderr()
	bar := &terminal.Bar{Out: notes}
	var warned sync.Map // the warnings shown so far, since several batches may give the same one
	o := f.options
	o.Batch = f.rows.Options
	o.Principal = f.store.principal()
	o.Batch.Warn = func(message string) {
		if _, before := warned.LoadOrStore(message, true); !before {
			bar.Clear()
			terminal.Warn(notes, "%s", message)
		}
	}
	o.Show = func(ctx context.Context, stage string, work batch.Work) error {
		return runWithBar(ctx, work, bar, stage+" ")
	}
	e, err := eval.Open(cmd.Context(), o)
	if err != nil {
		return nil, err
	}
	defer e.Close()

	summary, err := e.Run(cmd.Context())
	p := e.Progress()
	done := fmt.Sprintf("%d of %d tries are made", p.Done(), p.Total)
	if p.Earlier > 0 {
		done += fmt.Sprintf(" (%d before)", p.Earlier)
	}
	terminal.Line(notes, terminal.Faint, "%s; %s", done, terminal.Usage(p.Usage))
	if errors.Is(err, context.Canceled) {
		terminal.Line(notes, terminal.Caution, "Interrupted. The same command goes on from here.")
		return nil, err
	}
	if coded, ok := errors.AsType[*runner.Error](err); ok {
		return nil, runner.Errorf(coded.Code, "stopped: %s: %v\nOnce that is dealt with, the same command goes on from here.", coded.Code, err)
	}
	return summary, err
}

// finish prints a summary, and returns exitFailed if --min or --baseline is not met. With --json
// the text goes to standard error, so that standard output has only the JSON.
func (f *evalFlags) finish(cmd *cobra.Command, summary *eval.Summary) error {
	prose := cmd.OutOrStdout()
	var err error
	if summary.JudgeUsage.Requests > 0 {
		terminal.Line(cmd.ErrOrStderr(), terminal.Faint, "the judge: %s", terminal.Usage(summary.JudgeUsage))
	}
	if f.asJSON {
		prose = cmd.ErrOrStderr()
		err = printJSON(cmd.OutOrStdout(), summary)
	} else {
		err = terminal.Table(prose, summary.Table())
		terminal.Line(prose, terminal.Plain, "")
	}
	for _, line := range summary.Verdicts() {
		terminal.Line(prose, terminal.Strong, "%s", line)
	}
	for _, line := range summary.Cautions() {
		terminal.Line(prose, terminal.Caution, "%s", line)
	}
	gates := summary.Gates()
	for _, gate := range gates {
		for _, line := range gate.Failures {
			terminal.Line(prose, terminal.Failure, "FAIL: %s", line)
		}
	}
	terminal.Line(prose, terminal.Plain, "Report: %s", filepath.Join(f.options.Dir, eval.ReportFile))

	if err := errors.Join(err, writeJUnit(f.junit, gates)); err != nil {
		return err
	}
	if slices.ContainsFunc(gates, func(gate spectest.Outcome) bool { return len(gate.Failures) > 0 }) {
		return exitFailed
	}
	return nil
}
