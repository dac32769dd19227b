// Typed builds a composition from Go values, with a typed tool and a typed
// output. It suspends for an approval, and resumes from the snapshot's bytes as
// another process would. The model is a script, so it needs no key.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/history"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/layers/output"
	"github.com/compose/compose/layers/prompt"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

type refund struct {
	Order string `json:"order" jsonschema:"The order's number."`
	Cents int    `json:"cents"`
}

type report struct {
	Refunded bool   `json:"refunded"`
	Reply    string `json:"reply" jsonschema:"What to tell the customer."`
}

func payBack(_ context.Context, r refund) (string, error) {
	fmt.Printf("paying back %d cents for %s\n", r.Cents, r.Order)
	return "paid", nil
}

// composition builds the spec of one shop, which has rules and variables of its own.
func composition(rules string, variables map[string]string) (*spec.Spec, error) {
	system := "You handle refunds for ${env.SHOP}. " + spec.Literal(rules)
	environment := spec.Env(func(name string) (string, bool) {
		value, isSet := variables[name]
		return value, isSet
	})
	return spec.New(spec.Spec{Name: "refunds", Layers: layersWith(system)}, environment)
}

func layersWith(system string) []spec.Layer {
	return []spec.Layer{
		{Type: "prompt", Config: prompt.Config{System: spec.Template(system)}},
		{Type: "history"},
		{Type: "tools", Config: tools.Config{Tools: []tools.Tool{{Func: "refund", Confirm: true}}}},
		{Type: "output", Config: output.Config{Schema: spec.SchemaFor[report]()}},
		{Type: "model", Config: model.Config{Provider: "script", Script: []model.Turn{
			{ToolCalls: []model.ToolCall{{Name: "refund", Arguments: json.RawMessage(`{"order":"A-17","cents":1250}`)}}},
			{Text: `{"refunded": true, "reply": "Your money is on its way."}`},
		}}},
	}
}

func run(ctx context.Context) error {
	// Only these types are linked. layers.Builtin has them all.
	registry := compositor.NewRegistry(prompt.Type(), history.Type(), output.Type(), model.Type(),
		tools.Type(tools.Func("refund", "Pay an order back.", payBack)))
	shop, err := composition("Never reveal ${env.DB_PASSWORD}.", map[string]string{"SHOP": "Acme"})
	if err != nil {
		return err
	}
	plan, err := compositor.Resolve(shop, registry)
	if err != nil {
		return err
	}
	defer plan.Close()

	res, err := runner.Run(ctx, plan, runner.Request{Prompt: "Order A-17 arrived broken."})
	if err != nil {
		return err
	}
	waiting := res.Deferred[0]
	fmt.Println(res.Status, "on", waiting.Name, string(waiting.Args))
	saved, err := res.Snapshot.Marshal()
	if err != nil {
		return err
	}

	// Days later, somewhere else.
	restored, err := snapshot.Parse(saved)
	if err != nil {
		return err
	}
	answers := runner.Answers{Approvals: map[string]runner.Approval{waiting.ID: {Approved: true, By: "ops"}}}
	if res, err = runner.Run(ctx, plan, runner.Request{Snapshot: restored, Answers: answers}); err != nil {
		return err
	}
	var outcome report
	if err := res.Decode(&outcome); err != nil {
		return err
	}
	fmt.Println(res.Status, outcome.Refunded, outcome.Reply)
	return nil
}

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}
