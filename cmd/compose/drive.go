package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/driver"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// runFlags are the flags that run and resume share.
type runFlags struct {
	viewFlags
	hostFlags
	session, snapshot, fork string
	allowDrift              bool
	noInput                 bool

	at int // the revision to fork from, if the flag is given

	resuming bool // the command is resume
	denying  bool // the answers may all be denials, which can be given without the spec
}

func (f *runFlags) register(cmd *cobra.Command) {
	f.viewFlags.register(cmd)
	f.hostFlags.register(cmd)
	registerSession(cmd, &f.session, &f.allowDrift)
	cmd.Flags().StringVar(&f.snapshot, "snapshot", "", "keep a copy of the session in `FILE`: read if it exists, replaced when the run ends")
	cmd.Flags().StringVar(&f.fork, "fork", "", "leave the session or file alone, and carry on in a `NEW` one")
	cmd.Flags().IntVar(&f.at, "at", 0, "with --fork, go on from this earlier `REVISION`: the session after that many runs")
	cmd.Flags().BoolVar(&f.noInput, "no-input", false, "never ask on the terminal; suspend instead")
	cmd.MarkFlagsMutuallyExclusive("session", "snapshot")
}

// drive makes the request that prepare returns. On a terminal it then asks for
// what the run waits for and resumes it, for as long as it gets answers. With no
// path, the spec is the one that the store has recorded.
func (f *runFlags) drive(cmd *cobra.Command, path string, prepare func(*compositor.Plan) (session.Request, error)) (err error) {
	ctx := cmd.Context()
	plan, path, err := f.load(cmd, path)
	if err != nil {
		return err
	}
	if plan != nil {
		defer plan.Close()
	}
	req, err := prepare(plan)
	if err != nil {
		return err
	}
	host, closeStore, err := f.store.open(ctx)
	if err != nil {
		return err
	}
	defer closeStore()

	d := &driver.Driver{
		Host:       host,
		NoStore:    f.store.none(),
		Plan:       plan,
		SpecPath:   absolute(path),
		Session:    f.session,
		File:       f.snapshot,
		AllowDrift: f.allowDrift,
	}
	if f.canAsk(cmd) {
		d.Ask = askAtTerminal(cmd)
	}
	view := f.view(cmd)
	req.OnEvent = view.show
	req.Fork = f.fork
	if cmd.Flag("at").Changed {
		req.At = &f.at
	}
	outcome := d.Drive(ctx, req)

	// The run may have named or forked the session. Printed commands must use that one.
	f.session = d.Session
	f.snapshot = d.File
	return f.report(view, outcome, path)
}

func askAtTerminal(cmd *cobra.Command) func(context.Context, []runner.DeferredCall) (runner.Answers, bool) {
	return func(ctx context.Context, calls []runner.DeferredCall) (runner.Answers, bool) {
		return terminal.Ask(ctx, cmd.InOrStdin(), cmd.ErrOrStderr(), calls)
	}
}

// report shows how the command's last run ended. Its error is the exit code, or a refusal.
func (f *runFlags) report(view *view, outcome driver.Outcome, path string) error {
	result := outcome.Result
	if result == nil {
		return f.advise(outcome.Err, path)
	}
	view.stored = outcome.Stored
	failure, failed := errors.AsType[*runner.Error](outcome.Err)
	switch {
	case failed && failure != result.Error:
		return f.finishWithError(view, result, path, failure)
	case result.Status == runner.Cancelled && outcome.Err == nil:
		return view.finishDismissed(result, f.resumeWords(path))
	}
	return view.finish(result, f.resumeWords(path))
}

// finishWithError reports a result and a failure that came after the run had ended,
// as when its snapshot file cannot be written.
func (f *runFlags) finishWithError(view *view, result *runner.Result, path string, err *runner.Error) error {
	_ = view.finish(result, f.resumeWords(path)) // its exit code gives way to this failure's
	terminal.Line(view.notes, terminal.Failure, "compose: %s: %v", err.Code, err)
	tooLarge := errors.Is(err, snapshot.ErrTooLarge)
	switch {
	case tooLarge && f.store.none():
		terminal.Line(view.notes, terminal.Plain, "The file has the session as it was before this run. Going on from it may repeat this run's calls.")
	case tooLarge:
		terminal.Line(view.notes, terminal.Plain, "The store has the session. In place of --snapshot, go on with:\n  %s", terminal.Command("--session", result.Session))
	case err.Code == runner.CodeStoreError && !f.store.none():
		terminal.Line(view.notes, terminal.Plain, "To write it:\n  %s", terminal.Command(f.resumeWords(path)...))
	}
	return exitFailed
}

func (f *runFlags) canAsk(cmd *cobra.Command) bool {
	return !f.noInput && !f.json && !f.events && terminal.IsTerminal(cmd.InOrStdin()) && terminal.IsTerminal(cmd.ErrOrStderr())
}

// sessionName returns the name of the session that the flags point to.
func (f *runFlags) sessionName() (string, error) {
	if f.snapshot == "" {
		return f.session, nil
	}
	saved, err := snapshot.ReadFile(f.snapshot)
	if errors.Is(err, fs.ErrNotExist) {
		return "", badRequest("there is no snapshot at %s", f.snapshot)
	}
	if err != nil {
		return "", runner.Errorf(runner.CodeInvalidSnapshot, "%w", err)
	}
	return saved.Session, nil
}

// resumeWords returns the command that resumes the session, or nil if it is not kept.
func (f *runFlags) resumeWords(path string) []string {
	words := []string{"resume"}
	if path != "" {
		words = append(words, path)
	}
	switch {
	case f.snapshot != "":
		return f.command(append(words, "--snapshot", f.snapshot)...)
	case f.session != "":
		return f.command(append(words, "--session", f.session)...)
	}
	return nil
}

// advise adds to a refusal the command that gets past it.
func (f *runFlags) advise(err error, path string) error {
	refusal := runner.AsError(err)
	switch refusal.Code {
	case runner.CodeSpecDrift:
		return fmt.Errorf("%w%s", err, driftAdvice(refusal))
	case runner.CodePendingCalls:
		return fmt.Errorf("%w (--abandon)", err)
	}
	switch refusal.Reason {
	case session.ReasonInterrupted:
		if refusal.Code == runner.CodeInvalidRequest {
			return fmt.Errorf("%w:\n  %s", err, terminal.Command(f.resumeWords(path)...))
		}
	case session.ReasonStale:
		if name, nameErr := f.sessionName(); nameErr == nil {
			export := append([]string{"compose", "export", name, "--out", f.snapshot}, f.store.words()...)
			return fmt.Errorf("%w\nTo branch from it, add --fork NEW. To refresh it:\n  %s", err, terminal.Command(export...))
		}
	}
	return err
}

// driftAdvice returns what follows the message of a spec_drift: the flag that gets past it.
func driftAdvice(drift *runner.Error) string {
	switch drift.Reason {
	case runner.ReasonModelChoice:
		return "\nTo go on with that model, name it with --model"
	case runner.ReasonDriver:
		return " (run --abandon)"
	}
	return " (--allow-drift)"
}
