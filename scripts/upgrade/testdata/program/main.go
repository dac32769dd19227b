// Program embeds compose as the first release allowed, with a store of its own. It
// must never be edited to suit a later version.
//
//	program leave FILE    leaves work unfinished, and saves the store in FILE
//	program finish FILE   finishes that work, and prints what happens
package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"log"
	"os"
	"testing/fstest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/spec"
)

const source = `
layers:
  - type: history
  - type: tools
    config:
      tools: [{func: ship, confirm: true}]
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{id: ship-1, name: ship}]
        - text: Shipped.
        - text: You are welcome.
`

var (
	ctx      = context.Background()
	approval = runner.Request{Answers: runner.Answers{Approvals: map[string]runner.Approval{"ship-1": {Approved: true}}}}
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: program leave|finish FILE")
	}
	if os.Args[1] == "leave" {
		leave(os.Args[2])
	} else {
		finish(os.Args[2])
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// planWith returns a plan whose tool calls act.
func planWith(act func(*runner.Call)) *compositor.Plan {
	ship := tools.Func("ship", "Ship an order.", func(ctx context.Context, _ struct{}) (string, error) {
		act(tools.CallOf(ctx))
		return "done", nil
	})
	file := must(spec.LoadFS(fstest.MapFS{"shop.yaml": {Data: []byte(source)}}, "shop.yaml"))
	return must(compositor.Resolve(file, layers.Builtin(ship)))
}

// leave ends the process in the middle of a call, while another waits and a run is queued.
func leave(path string) {
	s := newStore()
	host := session.New(s)
	plan := planWith(func(*runner.Call) {
		s.mu.Lock()
		var saved bytes.Buffer
		check(gob.NewEncoder(&saved).Encode(s))
		check(os.WriteFile(path, saved.Bytes(), 0o600))
		os.Exit(0)
	})
	order := runner.Request{Prompt: "Ship it."}
	must(host.Run(ctx, plan, session.Request{Session: "waits", Request: order}))
	must(host.Accept(ctx, plan, session.Request{Session: "queued", Key: "order-7", Request: order}))
	must(host.Run(ctx, plan, session.Request{Session: "cut", Request: order}))
	must(host.Run(ctx, plan, session.Request{Session: "cut", Request: approval}))
	log.Fatal("the tool was not called")
}

func finish(path string) {
	s := newStore()
	check(gob.NewDecoder(bytes.NewReader(must(os.ReadFile(path)))).Decode(s))
	host := session.New(s)
	plan := planWith(func(call *runner.Call) { fmt.Println("ship", call.Session, call.Key()) })

	repeated := must(host.Accept(ctx, plan, session.Request{Session: "queued", Key: "order-7", Request: runner.Request{Prompt: "Ship it."}}))
	fmt.Println("repeated", repeated.ID)
	for _, run := range must(host.Runs(ctx, session.RunFilter{Open: true})) {
		result := must(host.Execute(ctx, plan, run.ID, runner.Request{}))
		fmt.Println("executed", run.Session, result.Status)
	}
	for _, name := range []string{"waits", "queued", "cut"} {
		for _, call := range must(host.Pending(ctx, session.PendingFilter{Session: name})) {
			fmt.Println("pending", name, call.ID, call.Kind)
		}
		result := must(host.Run(ctx, plan, session.Request{Session: name, Request: approval}))
		fmt.Println("approved", name, result.Text())
		_, err := host.Run(ctx, plan, session.Request{Session: name, Request: approval})
		fmt.Println("approved again", name, runner.AsError(err).Code)
		result = must(host.Run(ctx, plan, session.Request{Session: name, Request: runner.Request{Prompt: "Thanks."}}))
		fmt.Println("continued", name, result.Text(), len(must(host.Snapshot(ctx, name)).Messages))
	}

	unwanted := must(host.Accept(ctx, plan, session.Request{Session: "unwanted", Request: runner.Request{Prompt: "Ship it."}}))
	check(host.Steer(ctx, unwanted.ID, "Hurry."))
	check(host.Cancel(ctx, unwanted.ID))
	result, err := host.Execute(ctx, plan, unwanted.ID, runner.Request{})
	fmt.Println("unwanted", result.Status, runner.AsError(err).Code)
	fmt.Println("pruned", must(host.Prune(ctx, session.PruneFilter{}, nil)))
}
