package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/spectest"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/spec"
)

type testFlags struct {
	model        modelFlag
	live, record bool
	failStale    bool
	only, junit  string
}

func testCommand() *cobra.Command {
	var f testFlags
	cmd := &cobra.Command{
		Use:   "test [SPEC | TESTS | FOLDER]...",
		Short: "Run the cases in the NAME.test.yaml beside a spec",
		Long: `Run the cases in the NAME.test.yaml beside a spec; by default, all under this folder.

Tests are offline: the model's answers come from a script or a recording, and a
tool with side effects needs a stub. It exits 1 if a case fails.`,
		Example: `  compose test
  compose test support.yaml --record
  compose test --fail-stale --junit report.xml`,
		ValidArgsFunction: completeSpec,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				args = []string{"."}
			}
			return f.run(cmd, args)
		},
	}
	f.model.register(cmd)
	cmd.Flags().BoolVar(&f.live, "live", false, "ask the real model in every case; stubs still apply")
	cmd.Flags().BoolVar(&f.record, "record", false, "ask the real model in the cases that have no script, and keep its turns for replay")
	cmd.Flags().BoolVar(&f.failStale, "fail-stale", false, "fail a case whose recording was made before the spec changed")
	cmd.Flags().StringVar(&f.only, "run", "", "only the cases whose names match this `REGEXP`")
	cmd.Flags().StringVar(&f.junit, "junit", "", "also write the outcomes to `FILE`, as JUnit XML")
	cmd.MarkFlagsMutuallyExclusive("live", "record")
	return cmd
}

// run runs the cases and reports them. It writes the JUnit file even if they cannot be run.
func (f *testFlags) run(cmd *cobra.Command, paths []string) error {
	outcomes, err := f.runCases(cmd, paths)
	if err != nil {
		// Without this, CI would read the report of an earlier command.
		broken := spectest.Outcome{Name: "the tests can be run", At: spec.Place{File: paths[0]}, Failures: []string{err.Error()}}
		return errors.Join(err, writeJUnit(f.junit, append(outcomes, broken)))
	}
	return f.finish(cmd.OutOrStdout(), outcomes)
}

// runCases runs the cases that --run selects, one at a time, and prints each outcome as it
// comes. A case that fails is an outcome and no error. With an error it still returns the
// outcomes so far.
func (f *testFlags) runCases(cmd *cobra.Command, paths []string) ([]spectest.Outcome, error) {
	only, err := regexp.Compile(f.only)
	if err != nil {
		return nil, badRequest("--run: %w", err)
	}
	suites, err := f.load(paths)
	for _, suite := range suites {
		defer suite.Plan.Close()
	}
	if err != nil {
		return nil, err
	}
	var outcomes []spectest.Outcome
	for _, suite := range suites {
		for i, c := range suite.Cases {
			if !only.MatchString(c.Name) {
				continue
			}
			outcome, err := suite.Run(cmd.Context(), i)
			if err != nil {
				return outcomes, err
			}
			if f.failStale && outcome.Stale && len(outcome.Failures) == 0 {
				outcome.Failures = []string{"the recording is stale; renew it with --record"}
			}
			outcomes = append(outcomes, outcome)
			showOutcome(cmd.OutOrStdout(), outcome)
		}
	}
	if len(outcomes) == 0 {
		return nil, badRequest("--run %s matches no case", f.only)
	}
	return outcomes, nil
}

// load finds and checks every test file before any case runs, and reports the mistakes of all
// together. The caller closes the plans of the suites that it returns, also after an error.
func (f *testFlags) load(paths []string) (suites []*spectest.Suite, err error) {
	mode := spectest.Offline
	opts := []spec.Option{f.model.swap()}
	switch {
	case f.live:
		mode = spectest.Live
	case f.record:
		mode = spectest.Record
	case f.model.choice != "":
		return nil, badRequest("--model needs --live or --record; offline, no model is asked")
	default:
		opts = nil
	}
	var files []string
	for _, path := range paths {
		found, err := spectest.Find(path)
		if err != nil {
			return nil, badRequest("%w", err)
		}
		files = append(files, found...)
	}
	slices.Sort(files)
	for _, file := range slices.Compact(files) {
		suite, failure := spectest.Load(file, mode, opts...)
		err = errors.Join(err, failure)
		if failure == nil {
			suites = append(suites, suite)
		}
	}
	if err != nil {
		err = badRequest("%w", err)
	}
	return suites, err
}

func showOutcome(w io.Writer, o spectest.Outcome) {
	title := text.Line(o.Name, 200)
	if o.Note != "" {
		title += " (" + o.Note + ")"
	}
	if len(o.Failures) == 0 {
		terminal.Line(w, terminal.Plain, "ok    %s: %s", o.At.File, title)
		return
	}
	terminal.Line(w, terminal.Failure, "FAIL  %s:%d: %s", o.At.File, o.At.Line, title)
	terminal.Line(w, terminal.Plain, "      %s", strings.ReplaceAll(o.Details(), "\n", "\n      "))
}

// finish prints the totals and writes the JUnit file. It returns exitFailed if a case has
// failed.
func (f *testFlags) finish(w io.Writer, outcomes []spectest.Outcome) error {
	failed := 0
	var used llm.Usage
	for _, o := range outcomes {
		if len(o.Failures) > 0 {
			failed++
		}
		used = used.Add(o.Usage)
	}
	summary := fmt.Sprintf("%d passed, %d failed", len(outcomes)-failed, failed)
	if used.InputTokens > 0 {
		summary += "; " + terminal.Usage(used)
	}
	terminal.Line(w, terminal.Strong, "%s", summary)
	if err := writeJUnit(f.junit, outcomes); err != nil {
		return err
	}
	if failed > 0 {
		return exitFailed
	}
	return nil
}

// writeJUnit does nothing if the path is empty.
func writeJUnit(path string, outcomes []spectest.Outcome) error {
	if path == "" {
		return nil
	}
	report, err := spectest.JUnit(outcomes)
	if err == nil {
		err = os.WriteFile(path, report, 0o644)
	}
	if err != nil {
		return fmt.Errorf("--junit: %w", err)
	}
	return nil
}
