package step

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"

	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/runner"
)

// An Output takes the standard output of a process. It keeps all of it up to
// [MaxResult], and beyond that only the end.
type Output struct {
	whole    strings.Builder
	tooLarge bool
	end      *proc.Buffer
}

// NewOutput returns an empty output. The secrets are masked in what [Output.Result] cuts.
func NewOutput(secrets secret.Set) *Output {
	return &Output{end: NewErrors(secrets)}
}

// NewErrors returns a buffer for the standard error of a process.
func NewErrors(secrets secret.Set) *proc.Buffer {
	return &proc.Buffer{Tail: maxExcerpt, Secrets: secrets}
}

// Write never fails, since that would stop the process in the middle of its work.
func (o *Output) Write(p []byte) (int, error) {
	if o.whole.Len()+len(p) > MaxResult {
		o.tooLarge = true
		o.whole.Reset()
	}
	if !o.tooLarge {
		o.whole.Write(p)
	}
	return o.end.Write(p)
}

// Result returns the output without its last newline, once the process has ended.
// what names the process, as in "the command", and failure is the error of waiting
// for it. A process that a signal killed has no exit code, so its outcome is unknown.
func (o *Output) Result(what string, failure error, stderr *proc.Buffer) (runner.ToolResult, error) {
	if failure == nil && o.tooLarge {
		return runner.ToolResult{}, fmt.Errorf("%s succeeded, but %w", what, TooLarge("its output"))
	}
	if failure == nil {
		return runner.ToolResult{Content: strings.TrimSuffix(o.whole.String(), "\n")}, nil
	}

	said := strings.TrimSpace(strings.TrimSpace(o.end.String()) + "\n" + stderr.String())
	if said != "" {
		said = "\n" + said
	}
	exit, ok := errors.AsType[*exec.ExitError](failure)
	if ok && exit.Exited() {
		return runner.ToolResult{}, fmt.Errorf("%s failed: %w%s", what, failure, said)
	}
	return runner.ToolResult{}, fmt.Errorf("%s ended with no exit code (%w); %w%s", what, failure, runner.ErrOutcomeUnknown, said)
}
