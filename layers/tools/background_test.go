package tools_test

import (
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
)

func TestTheConversationGoesOnWhileABackgroundCallWaits(t *testing.T) {
	tests := []struct{ name, keys, answers string }{
		{"for an approval", "command: [printf, paid], confirm: true", "approvals: {c1: {approved: true}}"},
		{"for a result", "deferred: true", "calls: {c1: paid}"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			s := rig.StartIn(t, t.TempDir(), "- {type: tools, config: {tools: [{name: pay, background: true, "+test.keys+"}]}}")
			rig.Equal(t, rig.Outcome(s.Prompt("Pay.", rig.Call("pay"), llmtest.Say("Asked."))), "succeeded: Asked.")
			rig.Equal(t, rig.Outcome(s.Prompt("Any news?", llmtest.Say("Not yet."))), "succeeded: Not yet.")
			rig.Equal(t, rig.Outcome(s.Resume(test.answers, llmtest.Say("Paid."))), "succeeded: Paid.")
			rig.Match(t, []string{s.Told()}, `outcome: …"result":"paid"}`)
		})
	}
}

func TestBackgroundWhereItCannotApply(t *testing.T) {
	const waits = "{type: tools, config: {tools: [{name: pay, deferred: true, background: true}]}}"
	tests := []struct{ name, source, want string }{
		{
			"a tool that never waits",
			rig.Spec([]string{"{type: tools, config: {tools: [{name: pay, http: {url: 'http://127.0.0.1/'}, background: true}]}}"}),
			`s.yaml:2:…tools[0].background: …needs "confirm: true" or "deferred: true"…`,
		},
		{"a flow", "layers:\n- " + waits + "\n- {type: flow, config: {steps: [{id: a, call: pay}]}}", "s.yaml:2:…no effect in a flow…"},
		{
			"a sub-agent",
			rig.Spec([]string{"{name: helper, type: agent, config: {spec: helper.yaml}}"}) + "\n-- helper.yaml --\n" + rig.Spec([]string{waits}),
			"helper.yaml:2:…no effect in a sub-agent…",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) { rig.Match(t, []string{rig.Problems(test.source)}, test.want) })
	}
}
