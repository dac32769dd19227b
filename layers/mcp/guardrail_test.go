package mcp_test

import (
	"strings"
	"testing"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func withGuardrail(keys string, turns ...string) rig.Files {
	guardrail := "{name: rail, type: guardrail, config: {applies_to: [tool_result], " + keys + "}}"
	return rig.Files{"main.yaml": rig.Spec([]string{remote, guardrail}, turns...)}
}

func TestAGuardrailRedactsAServersQuestion(t *testing.T) {
	shop := newShop().serve(t, true)
	plan := withGuardrail("pattern: [will it, How many], action: redact", calls("order")).Plan(t)
	o := rig.Run(t, plan, start, runner.Suspended)
	form := formOf(t, o)
	rig.Equal(t, []string{form.Question, form.Fields[1].Label}, []string{"What [removed] be?", "count (required; integer): [removed]"})
	rig.Equal(t, strings.Contains(schema.Text(o.Snapshot), "will it"), false)

	rig.Run(t, plan, answering(o, `{"values":{"name":"Ada","count":1}}`), runner.Succeeded)
	rig.Equal(t, shop.orders.Load(), 1)
}

func TestAQuestionThatAGuardrailBlocksIsNotAsked(t *testing.T) {
	newShop().serve(t, true)
	o := succeed(t, withGuardrail("pattern: [will it]", calls("order")).Plan(t))
	rig.Match(t, o.Results(), `error: …question cannot be shown: it was blocked by "rail"…`)
}

func TestAnOpenQuestionThatAGuardrailBlocksIsDeclined(t *testing.T) {
	newShop().serve(t, false)
	o := succeed(t, withGuardrail("pattern: [Word for]", calls("inside")).Plan(t))
	rig.Match(t, o.Results(), `1 {"action":"decline"}…it was blocked by "rail"…`)
}

func TestARubricJudgesTheQuestionsOfSeveralSteps(t *testing.T) {
	newShop().serve(t, true)
	plan := rig.Files{"main.yaml": "layers: [" + remote + `,
  {name: judge, type: model, config: {provider: script, script: [{text: '{"pass": true, "reason": "Fine."}'}]}},
  {type: guardrail, deps: {model: judge}, config: {applies_to: [tool_result], rubric: It is polite.}},
  {type: flow, config: {steps: [{id: all, for_each: [1, 2, 3], steps: [{id: buy, call: order}]}]}}]`}.Plan(t)
	o := rig.Run(t, plan, runner.Request{}, runner.Suspended)
	rig.Equal(t, []int{len(o.Deferred), o.Usage.Requests}, []int{3, 3})
}
