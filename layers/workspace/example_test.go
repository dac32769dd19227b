package workspace_test

import (
	"context"
	"fmt"
	"log"
	"testing/fstest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// seed is a layer that puts a file in the workspace when a run starts.
type seed struct{}

func (s seed) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	w := entry.Dep("workspace").(*workspace.Workspace)
	fmt.Println(w.WriteFile("data/hello.txt", []byte("hello")))
	fmt.Println(w.WriteFile("../hello.txt", []byte("hello")))
	return s, nil
}

func Example() {
	slot := workspace.Slot()
	slot.Required = true
	seedType := compositor.Define(compositor.Type{Name: "seed", Slots: []compositor.Slot{slot}},
		func(*compositor.Build, *struct{}) (seed, error) { return seed{}, nil })

	file, _ := spec.LoadFS(fstest.MapFS{"agent.yaml": {Data: []byte(`
layers:
  - type: workspace
  - type: seed
  - {type: model, config: {provider: script, script: [{text: Done.}]}}
`)}}, "agent.yaml")
	plan, err := compositor.Resolve(file, layers.Builtin().With(seedType))
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()

	res, _ := runner.Run(context.Background(), plan, runner.Request{Prompt: "Go."})
	fmt.Println(res.Status, workspace.Prune(context.Background(), res.Snapshot))
	// Output:
	// <nil>
	// cannot write ../hello.txt: it is outside the workspace
	// succeeded <nil>
}
