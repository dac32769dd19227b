package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/compose/compose/cmd/compose/internal/terminal"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/spec"
)

// An exit is an error that only sets the exit code. The command has already
// printed its messages.
type exit int

const (
	exitFailed    exit = 1
	exitRefused   exit = 2
	exitSuspended exit = 3
	exitConflict  exit = 4
	exitCancelled exit = 130
)

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// A commandError comes from a command's work, and not from its command line.
type commandError struct{ error }

func (e commandError) Unwrap() error { return e.error }

// wrapErrors makes cmd return its errors as commandErrors. exitCode takes any other
// error for a mistake in the command line, and points to --help.
func wrapErrors(cmd *cobra.Command) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if err := run(cmd, args); err != nil {
				return commandError{err}
			}
			return nil
		}
	}
}

// exitCode reports a command's error, and returns the code for it.
func exitCode(cmd *cobra.Command, err error) int {
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exit](err); ok {
		return int(code)
	}
	if errors.Is(err, context.Canceled) {
		return int(exitCancelled)
	}
	if _, started := errors.AsType[commandError](err); !started {
		err = badRequest("%w\nSee %q.", err, cmd.CommandPath()+" --help")
	}
	if _, located := errors.AsType[spec.Problems](err); located {
		terminal.Line(cmd.ErrOrStderr(), terminal.Plain, "%v", err)
	} else {
		terminal.Line(cmd.ErrOrStderr(), terminal.Failure, "compose: %v", err)
	}
	refused := runner.Refused(err)
	// Flags are read from the arguments, since parsing may have stopped before this one.
	if asked, _ := cmd.Flags().GetBool("json"); asked || slices.Contains(os.Args, "--json") {
		_ = printJSON(cmd.OutOrStdout(), refused) // the exit code says it too
	}
	if refused.Error.Reason == session.ReasonMailboxFull {
		return int(exitRefused)
	}
	return int(exitFor(refused.Error.Code))
}

func exitFor(code runner.Code) exit {
	switch code {
	case runner.CodeInvalidSpec, runner.CodeInvalidRequest, runner.CodeInvalidSnapshot, runner.CodeSpecDrift, runner.CodePendingCalls:
		return exitRefused
	case runner.CodeConflict:
		return exitConflict
	}
	return exitFailed
}

// printJSON writes v as one line.
func printJSON(w io.Writer, v any) error {
	line, err := schema.Encode(v)
	if err != nil {
		return err
	}
	return terminal.Print(w, string(line))
}
