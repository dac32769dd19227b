package runner_test

import (
	"context"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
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
