package runner_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"testing/fstest"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func launcherPlan() *compositor.Plan {
	file, err := spec.LoadFS(fstest.MapFS{"launcher.yaml": {Data: []byte(`
layers:
  - {type: tools, config: {tools: [{name: launch, description: Launch it., command: [go, version]}]}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: launch}]}, {text: Done.}]}}
`)}}, "launcher.yaml")
	if err != nil {
		log.Fatal(err)
	}
	plan, err := compositor.Resolve(file, layers.Builtin())
	if err != nil {
		log.Fatal(err)
	}
	return plan
}

// A dry run: the observer sees what the interceptor gave in place of the tool.
func ExampleWithObserver() {
	ctx := runner.WithObserver(context.Background(), func(_ context.Context, spec, _ string) (func(runner.Event), func()) {
		return func(e runner.Event) {
			if finished, ok := e.Data.(*runner.ToolFinished); ok {
				fmt.Println(finished.Content)
			}
		}, func() { fmt.Println(spec, "is done") }
	})
	dry := func(_ context.Context, tool *runner.Tool, _ *runner.Call, _ func(context.Context) (runner.ToolResult, error)) (runner.ToolResult, error) {
		return runner.ToolResult{Content: "would " + tool.Name}, nil
	}
	if _, err := runner.Run(ctx, launcherPlan(), runner.Request{Prompt: "Go.", Intercept: dry}); err != nil {
		log.Fatal(err)
	}
	// Output:
	// would launch
	// launcher is done
}

// Middleware that logs how long each model call takes.
func ExampleMiddleware() {
	ctx := context.Background()
	plan := launcherPlan()
	timing := runner.Middleware{
		Model: func(ctx context.Context, call *runner.ModelCall, next runner.ModelHandler) (*llm.Response, error) {
			began := time.Now()
			resp, err := next(ctx, call)
			slog.Info("model call", "took", time.Since(began), "error", err)
			return resp, err
		},
	}
	res, err := runner.Run(ctx, plan, runner.Request{Prompt: "Go.", Middleware: []runner.Middleware{timing}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(res.Text())
	// Output: Done.
}
