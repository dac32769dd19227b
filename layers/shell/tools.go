package shell

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/compose/compose/layers/internal/typedtool"
	"github.com/compose/compose/runner"
)

const (
	defaultWait = 30 * time.Second
	maxWait     = 300 * time.Second
	inputWait   = 2 * time.Second // for the answer to an input, by default
	stopWait    = 2 * time.Second // between an interrupt and a kill
	maxScript   = 100 << 10       // Linux takes 128 KiB in one argument
)

func tools(workspaceNote string) []*runner.Tool {
	return []*runner.Tool{
		typedtool.WithSteps(&runner.Tool{
			Name: "shell_run",
			Description: "Run a script in the workspace's folder, in a new shell with no terminal. Returns its exit code and output. " +
				"A script that outlasts the timeout goes on as a job. What a script starts in the background ends with it. " + workspaceNote,
		}, (*instance).run, (*instance).runStep),
		refuseSteps(typedtool.New(&runner.Tool{
			Name: "shell_wait", Description: "Wait for a job to end, and return its new output.", Idempotent: true,
		}, (*instance).wait)),
		refuseSteps(typedtool.New(&runner.Tool{
			Name: "shell_input", Description: "Write to a job's standard input, and return its new output.",
		}, (*instance).input)),
		refuseSteps(typedtool.New(&runner.Tool{
			Name: "shell_interrupt", Description: "Stop a job, as with Ctrl-C and then by force.", Idempotent: true,
		}, (*instance).interrupt)),
	}
}

// seconds converts a timeout that the model gave, up to maxWait. It returns
// otherwise if the model gave none.
func seconds(given float64, otherwise time.Duration) time.Duration {
	if given <= 0 {
		return otherwise
	}
	return time.Duration(min(given, maxWait.Seconds()) * float64(time.Second))
}

type runArgs struct {
	Script  string  `json:"script"`
	Timeout float64 `json:"timeout,omitempty" jsonschema:"Seconds to wait for its end: 30 by default, 300 at most."`
}

func checkScript(script string) error {
	switch {
	case strings.TrimSpace(script) == "":
		return errors.New("the script is blank")
	case strings.ContainsRune(script, 0):
		return errors.New("the script holds a NUL character")
	case len(script) > maxScript:
		return fmt.Errorf("the script is longer than %d KiB; write its data to files in several steps", maxScript>>10)
	}
	return nil
}

func (s *instance) run(ctx context.Context, in runArgs) (runner.ToolResult, error) {
	if err := checkScript(in.Script); err != nil {
		return runner.ToolResult{}, err
	}
	j, err := s.start(ctx, in.Script)
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("the script did not run: %w", err)
	}
	return s.follow(ctx, j, seconds(in.Timeout, defaultWait))
}

type waitArgs struct {
	Job     int     `json:"job"`
	Timeout float64 `json:"timeout,omitempty" jsonschema:"Seconds to wait: 30 by default, 300 at most."`
}

func (s *instance) wait(ctx context.Context, in waitArgs) (runner.ToolResult, error) {
	j, err := s.job(in.Job)
	if err != nil {
		return runner.ToolResult{}, err
	}
	return s.follow(ctx, j, seconds(in.Timeout, defaultWait))
}

type inputArgs struct {
	Job     int     `json:"job"`
	Text    string  `json:"text,omitempty" jsonschema:"Sent as it is: end a line with a newline."`
	Close   bool    `json:"close,omitempty" jsonschema:"End the input after the text."`
	Timeout float64 `json:"timeout,omitempty" jsonschema:"Seconds to wait for the job's end: 2 by default, 300 at most."`
}

func (s *instance) input(ctx context.Context, in inputArgs) (runner.ToolResult, error) {
	j, err := s.job(in.Job)
	if err != nil {
		return runner.ToolResult{}, err
	}
	timeout := seconds(in.Timeout, inputWait)
	if err := j.send(ctx, in.Text, in.Close, max(timeout, inputWait)); err != nil {
		return runner.ToolResult{}, fmt.Errorf("%w\n%s", err, s.report(j))
	}
	return s.follow(ctx, j, timeout)
}

type interruptArgs struct {
	Job int `json:"job"`
}

func (s *instance) interrupt(ctx context.Context, in interruptArgs) (runner.ToolResult, error) {
	j, err := s.job(in.Job)
	if err != nil {
		return runner.ToolResult{}, err
	}
	if !j.ended() {
		j.process.Interrupt()
		killTimer := time.AfterFunc(stopWait, j.kill)
		defer killTimer.Stop()
	}
	return s.follow(ctx, j, defaultWait)
}

// follow reports on a job when it has ended or the time is up.
func (s *instance) follow(ctx context.Context, j *job, timeout time.Duration) (runner.ToolResult, error) {
	select {
	case <-j.done:
	case <-time.After(timeout):
	case <-ctx.Done():
		return runner.ToolResult{}, context.Cause(ctx)
	}
	return runner.ToolResult{Content: s.report(j)}, nil
}
