package inspect_test

import (
	"fmt"
	"testing"

	"github.com/compose/compose/internal/inspect"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/anthropic"
	"github.com/compose/compose/llm/bedrock"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/runner"
)

// An instructor is an embedder's layer that makes the user's message from the inputs.
type instructor func(inputs map[string]any) string

func (i instructor) Instructions(inputs map[string]any) runner.Instructions {
	return runner.Instructions{User: i(inputs)}
}

func TestASpecNeedsAPromptIfARunIsRefusedWithoutOne(t *testing.T) {
	own := rig.Type("own", instructor(func(inputs map[string]any) string { return fmt.Sprint("Ship ", inputs["order"]) }))
	silent := rig.Type("silent", instructor(func(inputs map[string]any) string {
		_ = inputs["order"].(map[string]any)
		return ""
	}))
	for layer, want := range map[string]bool{
		`{type: prompt, config: {system: Be brief.}}`:            true,
		`{type: prompt, config: {user: " "}}`:                    true,
		`{type: prompt, config: {user: Ship it.}}`:               false,
		`{type: prompt, config: {user: "${inputs.order.text}"}}`: false,
		`{type: flow, config: {steps: [{value: 1}]}}`:            false,
		`{type: own}`:    false,
		`{type: silent}`: true,
	} {
		t.Run(layer, func(t *testing.T) {
			plan := rig.Plan(t, "inputs: {order: {type: object}}\nlayers:\n- "+layer+rig.Model, own, silent)
			rig.Equal(t, inspect.NeedsPrompt(plan), want)

			_, err := runner.Run(t.Context(), plan, runner.Request{Inputs: map[string]any{"order": map[string]any{"text": "Ship it."}}})
			rig.Equal(t, err != nil, want)
		})
	}
}

func TestEveryBuiltInProviderMakesAnAdapter(t *testing.T) {
	for _, p := range append(openai.Providers(), anthropic.Provider(), bedrock.Provider()) {
		plan := rig.Plan(t, `layers: [{type: model, config: {provider: `+p.Name+`, model: m, base_url: "http://127.0.0.1:1"}}]`)
		if _, ok := inspect.MainAdapter(plan); !ok {
			t.Errorf("the model of %s is no adapter", p.Name)
		}
	}
}
