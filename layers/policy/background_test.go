package policy_test

import (
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
)

const payTool = "{type: tools, config: {tools: [{name: pay, deferred: true, parameters: {type: object, properties: {sum: {type: number}}}}]}}"

func TestOnlyTheRuleThatSaysSoLetsAnApprovalWaitInTheBackground(t *testing.T) {
	s := rig.Start(t, rig.Spec([]string{payTool, "{type: policy, config: {default: confirm, rules: [" +
		"{tools: pay, when: {sum: {minimum: 100}}, action: confirm, background: true}]}}"}))
	rig.Equal(t, rig.Outcome(s.Prompt("Pay.", rig.Call("pay", "sum", 500), llmtest.Say("Asked."))), "succeeded: Asked.")

	s.Resume("approvals: {c1: {approved: false, message: Too much.}}", llmtest.Say("Sorry."))
	rig.Match(t, []string{s.Told()}, `outcome: …denied…Too much.","is_error":true}`)
	rig.Equal(t, rig.Outcome(s.Prompt("Less.", rig.Call("pay", "sum", 5))), "suspended [c2 pay approval]")
}

func TestBackgroundOnARuleWhereItCannotApply(t *testing.T) {
	rule := func(action string) string {
		return "{type: policy, config: {rules: [{tools: pay, action: " + action + ", background: true}]}}"
	}
	tests := []struct{ name, source, want string }{
		{"allow", rig.Spec([]string{payTool, rule("allow")}), `s.yaml:3:…rules[0].background: …needs the action "confirm"`},
		{"deny", rig.Spec([]string{payTool, rule("deny")}), `s.yaml:3:…rules[0].background: …needs the action "confirm"`},
		{
			"a flow",
			"layers:\n- " + payTool + "\n- " + rule("confirm") + "\n- {type: flow, config: {steps: [{id: a, call: pay}]}}",
			"s.yaml:3:…no effect in a flow…",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { rig.Match(t, []string{rig.Problems(test.source)}, test.want) })
	}
}
