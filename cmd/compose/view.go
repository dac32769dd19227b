package main

import (
	"cmp"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// viewFlags choose what standard output carries.
type viewFlags struct{ json, events bool }

func (f *viewFlags) register(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.json, "json", false, "print the result object")
	cmd.Flags().BoolVar(&f.events, "events", false, "print the run's events, one a line")
	cmd.MarkFlagsMutuallyExclusive("json", "events")
}

// A view shows a run: its result on standard output, all else on standard error.
type view struct {
	viewFlags
	out, notes io.Writer
	progress   terminal.Progress
	stored     bool  // nothing ran, and the result is an earlier run's
	err        error // the first failure to write to out
}

func (f *viewFlags) view(cmd *cobra.Command) *view {
	v := &view{viewFlags: *f, out: cmd.OutOrStdout(), notes: cmd.ErrOrStderr()}
	v.progress.Notes = v.notes
	if !f.json && !f.events && terminal.IsTerminal(v.out) {
		v.progress.Text = v.out
	}
	return v
}

func (v *view) show(e runner.Event) {
	if v.events {
		v.err = cmp.Or(v.err, printJSON(v.out, e))
	} else {
		v.progress.Show(e)
	}
}

// finish prints a result and, if the session can go on, the command that
// resumes it. Its error is the exit code.
func (v *view) finish(result *runner.Result, next terminal.Commands) error {
	switch {
	case v.json:
		v.err = printJSON(v.out, result)
	case !v.events:
		v.progress.Said(v.notes, result)
		if result.Status == runner.Succeeded && !v.progress.Streamed(result) {
			v.err = terminal.Print(v.out, terminal.Output(v.out, result))
		}
		terminal.Extras(v.notes, result)
	}
	if terminal.IsTerminal(v.notes) && result.Usage.InputTokens > 0 {
		terminal.Line(v.notes, terminal.Faint, "%s%s", terminal.Usage(result.Usage), terminal.Retrieval(result.RetrievalUsage))
	}
	if v.stored && result.Status != runner.Succeeded {
		terminal.Line(v.notes, terminal.Caution, "This is the stored result of the run %s. Its session may have gone on since.", result.RunID)
	}
	code := exitSuspended
	switch result.Status {
	case runner.Succeeded:
		if v.err != nil {
			terminal.Line(v.notes, terminal.Failure, "compose: the run succeeded, but its result could not be written: %v", v.err)
			return exitFailed
		}
		terminal.Next(v.notes, result, next)
		return nil
	case runner.Suspended:
		terminal.Line(v.notes, terminal.Caution, "Suspended.")
	case runner.Cancelled:
		code = exitCancelled
		terminal.Line(v.notes, terminal.Caution, "Cancelled.")
	default:
		code = exitFailed
		if result.Error.Code == runner.CodeConflict {
			code = exitConflict
		}
		terminal.Line(v.notes, terminal.Failure, "compose: %s: %s", result.Error.Code, result.Error.Message)
	}
	v.adviseNext(result, next)
	return code
}

// finishDismissed reports a resume that closed the session's last waiting calls but
// could not ask the model to go on, because the spec is gone or no longer fits.
func (v *view) finishDismissed(result *runner.Result, next terminal.Commands) error {
	if v.json {
		v.err = printJSON(v.out, result)
	}
	terminal.Line(v.notes, terminal.Caution, "The calls are closed. The model goes on once the spec fits the session.")
	v.adviseNext(result, next)
	return v.err
}

// adviseNext says how the session can go on.
func (v *view) adviseNext(result *runner.Result, next terminal.Commands) {
	limit := ""
	if result.Error != nil && result.Error.Code == runner.CodeLimitExceeded {
		limit, _, _ = strings.Cut(result.Error.Reason, ".")
	}
	switch {
	case promptWasBlocked(result) && len(result.Deferred) == 0:
		terminal.Line(v.notes, terminal.Plain, "The prompt was not kept. Send another.")
		return
	case next.Resume == nil:
		terminal.Next(v.notes, result, next)
		return
	case limit == "per_prompt":
		terminal.Line(v.notes, terminal.Plain, "Send a new prompt, or raise that limit before you resume.")
	case limit == "per_session":
		terminal.Line(v.notes, terminal.Plain, "Start a new session, or raise that limit before you resume.")
	case result.Error != nil && result.Error.Code == runner.CodeStepFailed:
		terminal.Line(v.notes, terminal.Plain, "Once the cause is mended, a resume with no answers goes on from that step. Finished steps do not run again.")
	case !result.Unused.IsZero():
		terminal.Line(v.notes, terminal.Plain, "The run did not get to the calls that you answered. A resume with no answers uses them.")
	}
	terminal.Next(v.notes, result, next)
}

// promptWasBlocked reports whether a guardrail dropped the run's prompt, so that a
// resume could not answer it.
func promptWasBlocked(result *runner.Result) bool {
	failure := result.Error
	return failure != nil && failure.Code == llm.CodeContentFilter && strings.HasPrefix(failure.Message, "the prompt was blocked")
}
