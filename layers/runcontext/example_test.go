package runcontext_test

import (
	"fmt"
	"log"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/runcontext"
	"github.com/compose/compose/spec"
)

// A layer type of your own reads the context through a slot.
func Example() {
	audit := compositor.Define(compositor.Type{Name: "audit", Slots: []compositor.Slot{runcontext.Slot()}},
		func(b *compositor.Build, _ *struct{}) (func(map[string]any), error) {
			values := runcontext.Of(b)
			return func(inputs map[string]any) { fmt.Println(values.Labels(inputs)) }, nil
		})
	plan, err := compositor.Resolve(&spec.Spec{
		Inputs: map[string]spec.Schema{"user": spec.SchemaFor[string]()},
		Layers: []spec.Layer{
			{Type: "audit"},
			{Type: "context", Config: runcontext.Config{Values: map[string]any{"tenant": "acme", "user": "${inputs.user}"}}},
		},
	}, compositor.NewRegistry(audit, runcontext.Type()))
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()
	plan.Layer("audit").Value.(func(map[string]any))(map[string]any{"user": "u-7"})
	// Output: map[tenant:acme user:u-7]
}
