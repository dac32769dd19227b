package output_test

import (
	"context"
	"fmt"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/layers/output"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func Example() {
	type review struct {
		Stars int `json:"stars"`
	}
	plan, err := compositor.Resolve(&spec.Spec{Layers: []spec.Layer{
		{Type: "output", Config: output.Config{Schema: spec.SchemaFor[review]()}},
		{Type: "model", Config: model.Config{Provider: "script", Script: []model.Turn{
			{Text: `{"stars": "four"}`}, // goes back to the model
			{Text: `{"stars": 4}`},
		}}},
	}}, compositor.NewRegistry(output.Type(), model.Type()))
	if err != nil {
		panic(err)
	}
	defer plan.Close()

	res, err := runner.Run(context.Background(), plan, runner.Request{Prompt: "Rate it"})
	if err != nil {
		panic(err)
	}
	var rated review
	if err := res.Decode(&rated); err != nil {
		panic(err)
	}
	fmt.Println(rated.Stars, "stars after", res.Usage.Requests, "requests")
	// Output: 4 stars after 2 requests
}
