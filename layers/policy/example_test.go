package policy_test

import (
	"context"
	"fmt"
	"log"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func Example() {
	file, err := spec.Load("../../examples/compositions/refunds.yaml")
	if err != nil {
		log.Fatal(err)
	}
	plan, err := compositor.Resolve(file, layers.Builtin())
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()

	res, _ := runner.Run(context.Background(), plan, runner.Request{OnEvent: func(e runner.Event) {
		if done, ok := e.Data.(*runner.ToolFinished); ok {
			fmt.Printf("%s: failed=%t\n", done.Name, done.IsError)
		}
	}})
	fmt.Println(res.Status, res.Deferred[0].Name, string(res.Deferred[0].Args))
	// Output:
	// close_account: failed=true
	// refund: failed=false
	// suspended refund {"amount":400}
}

// A Go function judges calls beside the spec's policy, and the stricter verdict holds.
func Example_guard() {
	file, _ := spec.Load("../../examples/compositions/refunds.yaml")
	plan, _ := compositor.Resolve(file, layers.Builtin())
	defer plan.Close()
	ctx := context.Background()

	guard := runner.GuardFunc(func(_ context.Context, call *runner.Call) runner.Verdict {
		if call.Name == "refund" {
			return runner.Verdict{Action: runner.Deny, Reason: "Refunds are paused."}
		}
		return runner.Verdict{Action: runner.Allow}
	})
	res, err := runner.Run(ctx, plan, runner.Request{Guard: guard})
	fmt.Println(res.Status, len(res.Deferred), err)
	// Output: succeeded 0 <nil>
}
