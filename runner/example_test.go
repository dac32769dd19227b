package runner_test

import (
	"context"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const deploy = `
layers:
  - type: history
  - type: tools
    config:
      tools: [{func: ship, confirm: true}]
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: ship, arguments: {version: "2.4"}}]
        - text: Shipped.
`

func Example() {
	type release struct {
		Version string `json:"version"`
	}
	ship := tools.Func("ship", "Ship one version.", func(_ context.Context, r release) (string, error) {
		fmt.Println("shipping", r.Version)
		return "done", nil
	})
	file, err := spec.LoadFS(fstest.MapFS{"deploy.yaml": {Data: []byte(deploy)}}, "deploy.yaml")
	if err != nil {
		log.Fatal(err)
	}
	plan, err := compositor.Resolve(file, layers.Builtin(ship))
	if err != nil {
		log.Fatal(err)
	}

	res, err := runner.Run(context.Background(), plan, runner.Request{Prompt: "Ship 2.4"})
	if err != nil {
		log.Fatal(err)
	}
	waiting := res.Deferred[0]
	fmt.Println(res.Status, waiting.Name, string(waiting.Args))

	answers := runner.Answers{Approvals: map[string]runner.Approval{waiting.ID: {Approved: true}}}
	res, err = runner.Run(context.Background(), plan, runner.Request{Snapshot: res.Snapshot, Answers: answers})
	fmt.Println(res.Status, res.Text(), err, plan.Close())
	// Output:
	// suspended ship {"version":"2.4"}
	// shipping 2.4
	// succeeded Shipped. <nil> <nil>
}
