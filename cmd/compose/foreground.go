package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/foreground"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

// runFlags are the flags that run and resume share.
type runFlags struct {
	viewFlags
	hostFlags
	session, snapshot, fork string
	allowDrift              bool
	noInput                 bool

	wait waitFlag

	at    int // the revision to fork from
	hasAt bool

	answerWords []string // the answering flags of resume, as they were given

	resuming bool // the command is resume
	denying  bool // the answers may all be denials, which can be given without the spec

	specIsRecorded bool // the store has the spec's path, so a printed resume leaves it out
}

func (f *runFlags) register(cmd *cobra.Command) {
	f.viewFlags.register(cmd)
	f.hostFlags.register(cmd)
	registerSession(cmd, &f.session, &f.allowDrift)
	cmd.Flags().StringVar(&f.snapshot, "snapshot", "", "keep a copy of the session in `FILE`: read if it exists, replaced when the run ends")
	cmd.Flags().StringVar(&f.fork, "fork", "", "leave the session or file alone, and carry on in a `NEW` one")
	cmd.Flags().IntVar(&f.at, "at", 0, "with --fork, go on from this earlier `REVISION`: the session after that many runs")
	cmd.Flags().BoolVar(&f.noInput, "no-input", false, "never ask on the terminal; suspend instead")
	cmd.Flags().Var(&f.wait, "wait", "stay for each sleep or timer that ends within `DURATION`, such as 5m, and then go on")
	cmd.MarkFlagsMutuallyExclusive("session", "snapshot")
}

// waitFlag is a duration as a spec writes it, so it may be in days.
type waitFlag time.Duration

func (w *waitFlag) Type() string { return "duration" }

func (w *waitFlag) String() string {
	if *w == 0 {
		return ""
	}
	return text.Duration(time.Duration(*w))
}

func (w *waitFlag) Set(written string) error {
	return (*spec.Duration)(w).UnmarshalText([]byte(written))
}

// execute makes the request that prepare returns, and shows its run. With no path, the
// spec is the one that the store has recorded.
func (f *runFlags) execute(cmd *cobra.Command, path string, prepare func(*compositor.Plan) (session.Request, error)) (err error) {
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

	controller := &foreground.Controller{
		Host:       host,
		NoStore:    f.store.none(),
		Plan:       plan,
		SpecPath:   absolute(path),
		Session:    f.session,
		File:       f.snapshot,
		AllowDrift: f.allowDrift,
		Wait:       time.Duration(f.wait),
		Asks:       f.canAsk(cmd),
		In:         cmd.InOrStdin(),
		Notes:      cmd.ErrOrStderr(),
	}
	view := f.view(cmd)
	req.OnEvent = view.show
	req.Fork = f.fork
	f.hasAt = cmd.Flag("at").Changed
	if f.hasAt {
		req.AtRevision = &f.at
	}
	f.warnOfFork(cmd, host, req)
	outcome := controller.Run(ctx, req)
	// A snapshot file may be taken to another store, so its commands name the spec.
	if outcome.Result != nil && !outcome.Stored && !f.store.none() && f.snapshot == "" {
		f.specIsRecorded = true
	}
	if f.hasOnlyTimer(ctx, controller, req, outcome) {
		outcome = foreground.Outcome{}
	}
	outcome = controller.SitOutTimers(ctx, outcome, view.show)

	// The run may have named or forked the session. Printed commands must use that one.
	f.session = controller.Session
	f.snapshot = controller.File
	return f.report(view, outcome, path)
}

// hasOnlyTimer reports whether a resume with no answers was refused in a session which has
// a timer that --wait covers.
func (f *runFlags) hasOnlyTimer(ctx context.Context, controller *foreground.Controller, req session.Request, outcome foreground.Outcome) bool {
	isBare := f.resuming && req.AnswerWith == nil && req.Fork == "" && req.AtRevision == nil
	if f.wait == 0 || !isBare || outcome.Result != nil {
		return false
	}
	refusal := runner.AsError(outcome.Err)
	hasNothingToResume := refusal.Code == runner.CodeInvalidRequest && refusal.Reason == ""
	return hasNothingToResume && controller.Load(ctx) == nil && controller.HasNearTimer(controller.Last.Status, controller.Last.BackgroundCalls)
}

// warnOfFork says what a fork leaves behind. If its source cannot be read, the run says why.
func (f *runFlags) warnOfFork(cmd *cobra.Command, host *session.Host, req session.Request) {
	name, err := f.sessionName()
	if req.Fork == "" || err != nil {
		return
	}
	var source *snapshot.Snapshot
	switch {
	case req.AtRevision != nil:
		source, err = host.SnapshotAt(cmd.Context(), name, *req.AtRevision)
	case f.snapshot != "":
		source, err = snapshot.ReadFile(f.snapshot)
	default:
		source, err = host.Snapshot(cmd.Context(), name)
	}
	if err != nil || len(source.BackgroundCalls) == 0 {
		return
	}
	var names []string
	for _, call := range source.BackgroundCalls {
		names = append(names, text.Exact(call.ID+" ("+call.Name+")"))
	}
	terminal.Warn(cmd.ErrOrStderr(), "a fork takes no timer or background call, so it will not have %s", text.Line(strings.Join(names, ", "), 200))
}

// report shows how the command's last run ended. Its error is the exit code, or a refusal.
func (f *runFlags) report(view *view, outcome foreground.Outcome, path string) error {
	result := outcome.Result
	if result == nil {
		return f.advise(outcome.Err, path)
	}
	view.stored = outcome.Stored
	next := f.nextCommands(path, result.Session)
	failure, failed := errors.AsType[*runner.Error](outcome.Err)
	switch {
	case result.Status == runner.Succeeded && errors.Is(outcome.Err, context.Canceled): // while it waited for a timer
		return cmp.Or(view.finish(result, next), error(exitCancelled))
	case failed && failure != result.Error:
		return f.finishWithError(view, result, path, failure)
	case result.Status == runner.Cancelled && outcome.Err == nil:
		return view.finishDismissed(result, next)
	}
	return view.finish(result, next)
}

// finishWithError reports a result and a failure that came after the run had ended,
// as when its snapshot file cannot be written.
func (f *runFlags) finishWithError(view *view, result *runner.Result, path string, err *runner.Error) error {
	_ = view.finish(result, f.nextCommands(path, result.Session)) // its exit code gives way to this failure's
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
	if path == "" { // the store has no record of the file, so only the user can name it
		words = append(words, "SPEC")
	} else if !f.specIsRecorded {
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

// nextCommands returns the commands that go on with the session of this name.
func (f *runFlags) nextCommands(path, name string) terminal.Commands {
	return f.store.commands(name, f.resumeWords(path))
}
