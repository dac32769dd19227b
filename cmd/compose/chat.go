package main

import (
	"cmp"
	"context"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/chat"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/runner"
)

type chatFlags struct {
	chat.Chat
	hostFlags
	inputs inputFlags
	files  attachFlags
}

func chatCommand() *cobra.Command {
	var f chatFlags
	cmd := &cobra.Command{
		Use:   "chat SPEC",
		Short: "Talk to a spec in the terminal",
		Long: "Talk to a spec in the terminal.\n\n" + chat.Help +
			"\n\nIf standard input is no terminal, each of its lines is a message.",
		Example: `  compose chat support.yaml
  compose chat support.yaml --session tuesday`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: completeSpec,
		RunE:              func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.register(cmd)
	f.inputs.register(cmd)
	f.files.registerEncoding(cmd)
	registerSession(cmd, &f.Session, &f.AllowDrift)
	return cmd
}

func (f *chatFlags) run(cmd *cobra.Command, path string) (err error) {
	ctx := cmd.Context()
	if f.inputs.file == "-" {
		return badRequest("--inputs needs a file, since standard input gives the messages")
	}
	f.Inputs, err = f.inputs.values()
	if err != nil {
		return err
	}
	f.Encoding, err = f.files.lookUpEncoding()
	if err != nil {
		return err
	}
	if f.Session != "" {
		last, _ := f.store.recordOf(ctx, f.Session) // a new session has none, and Open reports a store that fails
		f.model.choice = cmp.Or(f.model.choice, last.model)
	}
	f.Plan, err = loadPlan(cmd, path, f.model.swap())
	if err != nil {
		return err
	}
	defer func() { f.Plan.Close() }() // /model replaces it
	host, closeStore, err := f.store.open(ctx)
	if err != nil {
		return err
	}
	defer closeStore()

	f.Host = host
	f.NoStore = f.store.none()
	f.SpecPath = absolute(path)
	f.In = cmd.InOrStdin()
	f.Out = cmd.OutOrStdout()
	f.Notes = cmd.ErrOrStderr()
	f.Advice = func(failure *runner.Error) string { return f.advice(failure, path) }
	f.LoadPlan = func(choice string) (*compositor.Plan, error) { return loadPlan(cmd, path, model.Swap(choice)) }
	f.Swapped = func(choice string) { f.model.choice = choice } // for the commands that are printed
	f.Farewell = func() { f.farewell(path) }
	if err := f.Open(ctx); err != nil {
		return fmt.Errorf("%w%s", err, f.Advice(runner.AsError(err)))
	}
	if !f.Interactive() {
		return f.pipe(ctx, path)
	}
	f.Asks = true
	return f.talk(ctx, path)
}

func (f *chatFlags) talk(ctx context.Context, path string) error {
	// Here Ctrl-C belongs to the turn, and only the other signals end the command.
	ctx, stop := signal.NotifyContext(context.WithoutCancel(ctx), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	err := f.Talk(ctx)
	f.farewell(path)
	return err
}

// farewell says what the session is left with, and how to pick it up.
func (f *chatFlags) farewell(path string) {
	if f.Session != "" && f.Last != nil {
		for _, call := range f.Last.BackgroundCalls {
			terminal.Line(f.Notes, terminal.Plain, "%s: %s", text.Exact(call.ID), terminal.Headline(call))
		}
	}
	if f.Session != "" {
		terminal.Line(f.Notes, terminal.Plain, "To pick this up:\n  %s", terminal.Command(f.commandFor("chat", path)...))
	}
}

// advice returns what follows an error's message, to say how to get past it.
func (f *chatFlags) advice(failure *runner.Error, path string) string {
	switch {
	case failure.Code == runner.CodeSpecDrift:
		return driftAdvice(failure)
	case !f.Interactive() && f.flowHasFailed():
		anew := append(f.commandFor("run", path), "--abandon")
		return "\nTo go on from there:\n  " + terminal.Command(f.commandFor("resume", path)...) +
			"\nTo start the flow anew:\n  " + terminal.Command(anew...)
	case failure.Code == runner.CodePendingCalls && f.Interactive():
		return "\n/resume asks for the answers."
	case failure.Code == runner.CodePendingCalls:
		return "\nTo answer them:\n  " + terminal.Command(f.commandFor("resume", path)...)
	}
	return ""
}

// flowHasFailed reports whether the store has the session, in a flow that has failed.
func (f *chatFlags) flowHasFailed() bool {
	return f.Session != "" && !f.NoStore && f.Last != nil && f.Last.Flow != nil && f.Last.Status == runner.Failed
}

// commandFor returns the words of a command that goes on with this session, or nil
// if the session has no name.
func (f *chatFlags) commandFor(command, path string) []string {
	if f.Session == "" {
		return nil
	}
	return f.command(command, path, "--session", f.Session)
}

func (f *chatFlags) pipe(ctx context.Context, path string) error {
	result, err := f.Pipe(ctx)
	next := f.store.commands(f.Session, f.commandFor("resume", path))
	switch {
	case ctx.Err() != nil:
		return exitCancelled
	case err != nil:
		return badRequest("standard input: %w", err)
	case result == nil:
		return nil
	case result.Status == runner.Succeeded:
		terminal.Next(f.Notes, result, next)
		return nil
	case result.Status == runner.Cancelled:
		return exitCancelled
	case result.Error != nil:
		return exitFor(result.Error.Code)
	}
	terminal.Next(f.Notes, result, next)
	return exitSuspended
}
