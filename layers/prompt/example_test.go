package prompt_test

import (
	"fmt"
	"log"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/prompt"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func Example() {
	plan, err := compositor.Resolve(&spec.Spec{
		Inputs: map[string]spec.Schema{"target": spec.SchemaFor[string]()},
		Layers: []spec.Layer{
			{Name: "style", Type: "prompt", Config: prompt.Config{System: "Be brief.", Suffix: "Answer in English."}},
			{Name: "task", Type: "prompt", Config: prompt.Config{System: "You ship to ${inputs.target}."}},
		},
	}, compositor.NewRegistry(prompt.Type()))
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()
	fmt.Println(runner.Preview(plan, map[string]any{"target": "staging"}).System)
	// Output:
	// Be brief.
	//
	// You ship to staging.
	//
	// Answer in English.
}
