package tracing_test

import (
	"context"
	"slices"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func TestAFlowsSpansNameTheirSteps(t *testing.T) {
	look := tools.Func("look", "Look.", func(context.Context, struct{}) (string, error) { return "found", nil })
	s := rig.Start(t, `
layers:
- {type: tools, config: {tools: [{func: look}, {name: wipe, command: ["true"]}, {name: pay, command: ["true"], confirm: true}]}}
- {type: policy, config: {rules: [{tools: wipe, action: deny}]}}
- type: flow
  config:
    steps:
      - {id: plan, generate: Plan., retry: {max: 1}}
      - for_each: [a, b]
        concurrency: 1
        steps: [{id: find, call: look}, {id: note, generate: Note.}, {value: 1}]
      - {id: clean, call: wipe, on_error: continue}
      - {id: settle, call: pay}`+rig.Model, tools.Type(look))
	ctx, recorder := record(t)
	s.Run(ctx, runner.Request{}, llmtest.Fail(400, "bad", "No."), llmtest.Say("A plan."), llmtest.Say("One."), llmtest.Say("Two."))

	got := lineage(t, recorder)
	for i, span := range recorder.Ended() {
		attributes := span.Attributes()
		for _, e := range span.Events() {
			attributes = slices.Concat(attributes, e.Attributes)
		}
		for _, a := range attributes {
			if a.Key == "compose.flow.step" || a.Key == "error.type" {
				got[i] += ", " + a.Value.AsString()
			}
		}
	}
	rig.Equal(t, got, []string{
		"generate plan > chat, bad", "invoke_agent s > generate plan, plan, step_failed",
		"generate plan > chat", "invoke_agent s > generate plan, plan",
		"invoke_agent s > execute_tool look, find[0]", "generate note > chat", "invoke_agent s > generate note, note[0]",
		"invoke_agent s > execute_tool look, find[1]", "generate note > chat", "invoke_agent s > generate note, note[1]",
		"invoke_agent s > execute_tool wipe, clean, tool_error",
		" > invoke_agent s +tool_deferred, settle",
	})
}
