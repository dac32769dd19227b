package agent_test

import (
	"context"
	"fmt"
	"log"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A sub-agent's question suspends the whole run, and is answered like any other.
func Example() {
	file, err := spec.Load("../../examples/compositions/agents.yaml")
	if err != nil {
		log.Fatal(err)
	}
	plan, err := compositor.Resolve(file, layers.Builtin())
	if err != nil {
		log.Fatal(err)
	}
	res, err := runner.Run(context.Background(), plan, runner.Request{})
	if err != nil {
		log.Fatal(err)
	}
	waiting := res.Deferred[0]
	fmt.Println(res.Status, waiting.Name, "at depth", len(waiting.Path))

	answers := runner.Answers{Calls: map[string]any{waiting.ID: "By the window."}}
	res, err = runner.Run(context.Background(), plan, runner.Request{Snapshot: res.Snapshot, Answers: answers})
	fmt.Println(res.Status, res.Text(), err, plan.Close())
	// Output:
	// suspended ask_human at depth 1
	// succeeded Seat 41 on the 08:25 is yours. <nil> <nil>
}
