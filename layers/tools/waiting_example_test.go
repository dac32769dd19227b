package tools_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/history"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

type fault struct {
	Device string `json:"device"`
}

type ticket struct {
	Number int `json:"number"`
}

func openTicket(_ context.Context, f fault) (string, error) {
	opened := ticket{Number: 4711} // from your help desk
	fmt.Println("opened", opened.Number, "for the", f.Device)
	return "", &runner.Wait{For: snapshot.KindResult, Timeout: 48 * time.Hour, State: opened}
}

func closeTicket(_ context.Context, _ fault, t ticket, how runner.Resumption) (string, error) {
	switch {
	case how.TimedOut:
		return "", fmt.Errorf("nobody took the ticket %d", t.Number)
	case how.Value == nil:
		return "", fmt.Errorf("the ticket %d failed: %s", t.Number, how.Message)
	}
	fmt.Println("closed", t.Number, "with", string(how.Value))
	return string(how.Value), nil
}

// runOnce stands for a process, which shares only the database with the next.
func runOnce(database string, req runner.Request) *runner.Result {
	repair := tools.WaitingFunc("repair", "Have a device repaired.", openTicket, closeTicket)

	plan, err := compositor.Resolve(&spec.Spec{Layers: []spec.Layer{
		{Type: "history"},
		{Type: "tools", Config: tools.Config{Tools: []tools.Tool{{Func: "repair"}}}},
		{Type: "model", Config: model.Config{Provider: "script", Script: []model.Turn{
			{ToolCalls: []model.ToolCall{{Name: "repair", Arguments: []byte(`{"device":"printer"}`)}}},
			{Text: "Your printer works again."},
		}}},
	}}, compositor.NewRegistry(history.Type(), tools.Type(repair), model.Type()))
	if err != nil {
		panic(err)
	}
	defer plan.Close()

	ctx := context.Background()
	store, err := sqlite.Open(ctx, database)
	if err != nil {
		panic(err)
	}
	defer store.Close()
	res, err := session.New(store).Run(ctx, plan, session.Request{Session: "desk", Request: req})
	if err != nil {
		panic(err)
	}
	return res
}

func ExampleWaitingFunc() {
	dir, err := os.MkdirTemp("", "tickets")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	database := filepath.Join(dir, "sessions.db")

	res := runOnce(database, runner.Request{Prompt: "My printer is broken."})
	waiting := res.Deferred[0]
	fmt.Println(res.Status, "for a", waiting.Kind, "with the state", string(waiting.State))

	answers := runner.Answers{Calls: map[string]any{waiting.ID: "new toner"}}
	res = runOnce(database, runner.Request{Answers: answers})
	fmt.Println(res.Text())
	// Output:
	// opened 4711 for the printer
	// suspended for a result with the state {"number":4711}
	// closed 4711 with "new toner"
	// Your printer works again.
}
