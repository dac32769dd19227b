package runner_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	say      = llmtest.Say
	call     = llmtest.Call
	outage   = llmtest.Fail(500, "model_error", "the provider is down")
	errBoom  = errors.New("boom")
	withKit  = "layers:\n- type: history\n- type: kit" + rig.Model
	outputOf = "- {type: output, config: {schema: {type: integer}}}\n"
)

type kit []*runner.Tool

func (k kit) Tools() []*runner.Tool { return k }

// kitOf returns the layer type "kit", which offers the tools.
func kitOf(tools ...*runner.Tool) compositor.Type { return rig.Type("kit", kit(tools)) }

func tool(name string, run func(context.Context, *runner.Call) (string, error)) *runner.Tool {
	return &runner.Tool{Name: name, Run: func(ctx context.Context, c *runner.Call) (runner.ToolResult, error) {
		content, err := run(ctx, c)
		return runner.ToolResult{Content: content}, err
	}}
}

// echo returns a tool that answers with its arguments, and the count of its runs.
func echo(name string) (*runner.Tool, *atomic.Int32) {
	runs := new(atomic.Int32)
	return tool(name, func(_ context.Context, c *runner.Call) (string, error) {
		runs.Add(1)
		return string(c.Args), nil
	}), runs
}

// confirmed is echo for a tool that needs an approval.
func confirmed(name string) (*runner.Tool, *atomic.Int32) {
	t, runs := echo(name)
	t.Confirm = true
	return t, runs
}

// stuck returns a tool that ends only with its context.
func stuck(name string) *runner.Tool {
	return tool(name, func(ctx context.Context, _ *runner.Call) (string, error) {
		<-ctx.Done()
		return "", ctx.Err()
	})
}

func expect(t *testing.T, res *runner.Result, outcome string) {
	t.Helper()
	rig.Equal(t, rig.Outcome(res), outcome)
}

// cancelAt returns a context, and a listener that cancels it at a type of event.
func cancelAt(t *testing.T, at runner.EventType) (context.Context, func(runner.Event)) {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	return ctx, func(e runner.Event) {
		if e.Type == at {
			cancel()
		}
	}
}
