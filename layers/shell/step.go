package shell

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"time"

	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/layers/internal/step"
	"github.com/compose/compose/runner"
)

// maxStepWait keeps a huge timeout from overflowing a duration.
const maxStepWait = 365 * 24 * time.Hour

// runStep is shell_run for a flow. The script runs to its end like a command, with
// no input, and is never a job.
func (s *instance) runStep(ctx context.Context, in runArgs) (runner.ToolResult, error) {
	if err := checkScript(in.Script); err != nil {
		return runner.ToolResult{}, err
	}
	if in.Timeout > 0 {
		timeout := time.Duration(min(in.Timeout, maxStepWait.Seconds()) * float64(time.Second))
		timedOut := fmt.Errorf("the script timed out after %s; %w", timeout, runner.ErrOutcomeUnknown)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, timedOut)
		defer cancel()
	}

	output := step.NewOutput(nil)
	errorOutput := step.NewErrors(nil)
	stdout := &maskingWriter{redactor: newRedactor(s.scope.AllSecrets(), s.layer.patterns), to: output}
	stderr := &maskingWriter{redactor: newRedactor(s.scope.AllSecrets(), s.layer.patterns), to: errorOutput}
	cmd := exec.CommandContext(ctx, s.layer.program, "-c", in.Script)
	cmd.Env = proc.Env(s.layer.env)
	cmd.Stdout = stdout
	cmd.Stderr = stderr
	process, err := s.workspace.Start(ctx, cmd)
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("the script did not run: %w", err)
	}
	err = process.Wait()
	if err != nil && ctx.Err() != nil {
		return runner.ToolResult{}, context.Cause(ctx)
	}
	stdout.flush()
	stderr.flush()
	return output.Result("the script", err, errorOutput)
}

// refuseSteps makes a tool that takes a job fail when a flow calls it.
func refuseSteps(tool *runner.Tool) *runner.Tool {
	run := tool.Run
	tool.Run = func(ctx context.Context, call *runner.Call) (runner.ToolResult, error) {
		if call.Step != "" {
			return runner.ToolResult{}, errors.New("a flow has no jobs: as a step, shell_run waits for the end of its script")
		}
		return run(ctx, call)
	}
	return tool
}

// A maskingWriter passes output on through a redactor, to a writer that never fails.
type maskingWriter struct {
	redactor *redactor
	to       io.Writer
}

func (w *maskingWriter) Write(p []byte) (int, error) {
	_, err := w.to.Write(w.redactor.next(p))
	return len(p), err
}

func (w *maskingWriter) flush() { _, _ = w.to.Write(w.redactor.flush()) }
