package main

import (
	"context"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/chat"
	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/runner"
)

type chatFlags struct {
	chat.Chat
	hostFlags
	inputs inputFlags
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
	registerSession(cmd, &f.Base.Session, &f.Base.AllowDrift)
	return cmd
}

func (f *chatFlags) run(cmd *cobra.Command, path string) (err error) {
	if f.inputs.file == "-" {
		return badRequest("--inputs needs a file, since standard input gives the messages")
	}
	if f.Base.Inputs, err = f.inputs.values(); err != nil {
		return err
	}
	if f.Plan, err = loadPlan(cmd, path, f.model.swap()); err != nil {
		return err
	}
	defer f.Plan.Close()
	host, closeStore, err := f.store.open(cmd.Context())
	if err != nil {
		return err
	}
	defer closeStore()
	f.Host, f.NoStore, f.In, f.Out, f.Notes = host, f.store.none(), cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	f.Base.SpecPath, _ = filepath.Abs(path) // without it, a resume names the spec
	if err := f.Open(cmd.Context()); err != nil {
		return err
	}
	if !f.Interactive() {
		return f.pipe(cmd.Context(), path)
	}
	// Here Ctrl-C belongs to the turn, and only the other signals end the command.
	ctx, stop := signal.NotifyContext(context.WithoutCancel(cmd.Context()), syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	if err = f.Talk(ctx); f.Base.Session != "" {
		terminal.Line(f.Notes, terminal.Plain, "To pick this up:\n  %s", terminal.Command(f.words("chat", path)...))
	}
	return err
}

func (f *chatFlags) words(command, path string) []string {
	if f.Base.Session == "" {
		return nil
	}
	return f.command(command, path, "--session", f.Base.Session)
}

func (f *chatFlags) pipe(ctx context.Context, path string) error {
	result, err := f.Pipe(ctx)
	switch {
	case ctx.Err() != nil:
		return exitCancelled
	case err != nil:
		return badRequest("standard input: %w", err)
	case result == nil || result.Status == runner.Succeeded:
		return nil
	case result.Status == runner.Cancelled:
		return exitCancelled
	case result.Error != nil:
		return exitFor(result.Error.Code)
	}
	terminal.Waiting(f.Notes, result.Deferred, f.words("resume", path))
	return exitSuspended
}
