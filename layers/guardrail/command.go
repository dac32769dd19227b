package guardrail

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/argv"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const (
	// objectionStatus is the exit status by which a command objects to a text.
	objectionStatus = 1
	// extraOutput is how many bytes a command may print beyond twice the text's size.
	extraOutput = 1 << 20
	// maxReason is how many characters of a command's output the model is shown.
	maxReason = 2000
)

// A command is a program that reads a text and gives its verdict by its exit status.
type command struct {
	line *argv.Line
	dir  string
	env  map[string]string

	redacts bool
}

func newCommand(b *compositor.Build, config *Config) *command {
	env := map[string]string{}
	for name, value := range config.Env {
		env[name] = value.Expand(func(spec.Ref) any { return nil }) // it can have no reference that is left to fill
	}
	return &command{line: argv.New(b, &config.Command), dir: b.Path("."), env: env, redacts: config.Action == actionRedact}
}

// check runs the program. What it prints may quote the text, so none of that goes
// into an error, and its standard error is discarded.
func (c *command) check(ctx context.Context, t runner.Text) (Verdict, error) {
	stdout := &boundedOutput{limit: 2*len(t.Value) + extraOutput}
	cmd := exec.CommandContext(ctx, c.line.Program, c.line.Written[1:]...)
	cmd.Dir = c.dir
	cmd.Env = proc.Env(c.env)
	cmd.Stdin = strings.NewReader(t.Value)
	cmd.Stdout = stdout
	if err := proc.Start(ctx, cmd); err != nil {
		return Verdict{}, fmt.Errorf("the command did not start: %w", err)
	}

	err := proc.Wait(cmd)
	if stdout.overflowed {
		return Verdict{}, fmt.Errorf("the command printed more than %d bytes", stdout.limit)
	}
	if err == nil {
		return Verdict{Pass: true}, nil
	}
	exit, exited := errors.AsType[*exec.ExitError](err)
	if !exited || exit.ExitCode() != objectionStatus {
		return Verdict{}, fmt.Errorf("the command failed: %w", err)
	}

	printed := stdout.kept.String()
	if c.redacts && strings.TrimSpace(printed) == "" { // many programs exit 1 when they crash
		return Verdict{}, errors.New("the command exited 1, but printed no text to use in its place")
	}
	if !strings.HasSuffix(t.Value, "\n") { // then a last line break is the program's own
		printed = strings.TrimSuffix(printed, "\n")
	}
	return Verdict{Reason: text.Head(printed, maxReason), Redacted: printed}, nil
}

// A boundedOutput keeps all that is written to it, or fails. Output that was cut
// could not stand in for the text.
type boundedOutput struct {
	kept       strings.Builder
	limit      int
	overflowed bool
}

func (o *boundedOutput) Write(p []byte) (int, error) {
	if o.kept.Len()+len(p) > o.limit {
		o.overflowed = true
		return 0, errors.New("too much output")
	}
	return o.kept.Write(p)
}
