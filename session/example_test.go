package session_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"testing/fstest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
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
        - tool_calls: [{name: ship}]
        - text: Shipped.
`

func deployPlan() *compositor.Plan {
	ship := tools.Func("ship", "Ship the release.", func(context.Context, struct{}) (string, error) {
		fmt.Println("shipping")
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
	return plan
}

func Example() {
	ctx, plan := context.Background(), deployPlan()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)

	store, err := sqlite.Open(ctx, filepath.Join(dir, "sessions.db"))
	if err != nil {
		panic(err)
	}
	defer store.Close()
	host := session.New(store)
	res, err := host.Run(ctx, plan, session.Request{Session: "release", Request: runner.Request{Prompt: "Ship it"}})
	if err != nil {
		panic(err)
	}
	fmt.Println(res.Status)

	// Of two who approve the same call, in whichever process, one runs it.
	approval := runner.Request{Snapshot: res.Snapshot}
	approval.Answers.Approvals = map[string]runner.Approval{res.Deferred[0].ID: {Approved: true}}
	res, _ = host.Run(ctx, plan, session.Request{Request: approval})
	fmt.Println(res.Text())
	_, err = host.Run(ctx, plan, session.Request{Request: approval})
	fmt.Println(runner.AsError(err).Code)
	// Output:
	// suspended
	// shipping
	// Shipped.
	// conflict
}

func ExampleHost_Accept() {
	ctx, plan := context.Background(), deployPlan()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	store, err := sqlite.Open(ctx, filepath.Join(dir, "sessions.db"))
	if err != nil {
		panic(err)
	}
	defer store.Close()
	host := session.New(store)

	req := session.Request{Key: "order-17", Request: runner.Request{Prompt: "Ship it"}}
	run, _ := host.Accept(ctx, plan, req)
	again, _ := host.Accept(ctx, plan, req)
	fmt.Println(run.Status, again.ID == run.ID)

	// Later, in any process:
	res, _ := host.Execute(ctx, plan, run.ID, runner.Request{})
	waiting, _ := host.Pending(ctx, session.PendingFilter{Spec: "deploy"})
	fmt.Println(res.Status, waiting[0].Name, waiting[0].Kind)
	// Output:
	// queued true
	// suspended ship approval
}
