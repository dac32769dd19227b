package askhuman_test

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/askhuman"
	"github.com/compose/compose/layers/history"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func Example() {
	ask := model.ToolCall{Name: "ask_human", Arguments: []byte(`{"question":"Where to?","fields":[{"name":"target","options":["staging","production"]}]}`)}
	plan, err := compositor.Resolve(&spec.Spec{Layers: []spec.Layer{
		{Type: "history"},
		{Type: "ask-human"},
		{Type: "model", Config: model.Config{Provider: "script", Script: []model.Turn{{ToolCalls: []model.ToolCall{ask}}, {Text: "On its way."}}}},
	}}, compositor.NewRegistry(history.Type(), askhuman.Type(), model.Type()))
	if err != nil {
		panic(err)
	}
	defer plan.Close()

	res, err := runner.Run(context.Background(), plan, runner.Request{Prompt: "Ship it"})
	if err != nil {
		panic(err)
	}
	var form askhuman.Form
	if err := json.Unmarshal(res.Deferred[0].Args, &form); err != nil {
		panic(err)
	}
	fmt.Println(form.Question, form.Fields[0].Type, form.Actions[0].Label)

	answers := runner.Answers{Calls: map[string]any{res.Deferred[0].ID: askhuman.Answer{Values: map[string]any{"target": "staging"}}}}
	res, err = runner.Run(context.Background(), plan, runner.Request{Snapshot: res.Snapshot, Answers: answers})
	if err != nil {
		panic(err)
	}
	fmt.Println(res.Text())
	// Output:
	// Where to? select Submit
	// On its way.
}
