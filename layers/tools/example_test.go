package tools_test

import (
	"context"
	"fmt"

	"github.com/shopspring/decimal"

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

// A layer of your own returns such tools from its Tools method. A test calls one directly.
func ExampleFunction_Tool() {
	type refund struct {
		Amount decimal.Decimal `json:"amount" max:"500"`
	}
	tool := tools.Func("refund", "Pay money back.", func(ctx context.Context, r refund) (string, error) {
		return fmt.Sprintf("refunded %s in the session %s", r.Amount, tools.CallOf(ctx).Session), nil
	}).Tool()
	tool.Confirm = true

	result, err := tool.Run(context.Background(), &runner.Call{Session: "ada", Args: []byte(`{"amount":19.99}`)})
	if err != nil {
		panic(err)
	}
	fmt.Println(result.Content)
	fmt.Println(spec.Schema(tool.Parameters).Validate([]byte(`{"amount":501}`)))
	// Output:
	// refunded 19.99 in the session ada
	// amount: must be <= 500 but found 501
}
