//go:build unix

package shell_test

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

// The sandbox is off here only so that the example runs anywhere.
func Example() {
	file, _ := spec.LoadFS(fstest.MapFS{"agent.yaml": {Data: []byte(`
layers:
  - {type: workspace, config: {sandbox: off}}
  - {type: shell, config: {redact: 'ticket-\d+'}}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: shell_run, arguments: {script: echo closed ticket-42}}]
        - text: It is closed.
`)}}, "agent.yaml")
	plan, err := compositor.Resolve(file, layers.Builtin())
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()

	res, _ := runner.Run(context.Background(), plan, runner.Request{Prompt: "Close it.", OnEvent: func(e runner.Event) {
		if done, ok := e.Data.(*runner.ToolFinished); ok {
			fmt.Println(done.Content)
		}
	}})
	fmt.Println(res.Text())
	// Output:
	// exit code 0
	// closed [redacted]
	// It is closed.
}
