package tools_test

import (
	"context"
	"fmt"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func ExampleFunc() {
	type query struct {
		Order  int    `json:"order" jsonschema:"The number of the order."`
		Tenant string `json:"tenant"`
	}
	lookup := tools.Func("lookup", "Find an order.", func(_ context.Context, q query) (string, error) {
		fmt.Println("looking up", q.Order, "for", q.Tenant)
		return "shipped", nil
	})
	plan, err := compositor.Resolve(&spec.Spec{Layers: []spec.Layer{
		{Type: "tools", Config: tools.Config{Tools: []tools.Tool{{Func: "lookup", Fixed: map[string]any{"tenant": "acme"}}}}},
		{Type: "model", Config: model.Config{Provider: "script", Script: []model.Turn{
			{ToolCalls: []model.ToolCall{{Name: "lookup", Arguments: []byte(`{"order":7}`)}}},
			{Text: "It has shipped."},
		}}},
	}}, compositor.NewRegistry(tools.Type(lookup), model.Type()))
	if err != nil {
		panic(err)
	}
	defer plan.Close()

	res, err := runner.Run(context.Background(), plan, runner.Request{Prompt: "Where is order 7?"})
	if err != nil {
		panic(err)
	}
	fmt.Println(res.Text())
	// Output:
	// looking up 7 for acme
	// It has shipped.
}
