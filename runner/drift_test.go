package runner_test

import (
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

const drifting = `
limits: {max_turns: 9}
layers:
- {type: prompt, config: {system: "Be brief, ${env.WHO}.", system_file: p.md}}
- type: history
- {type: output, config: {schema_file: o.json}}
- {type: tools, config: {tools: [{name: wait, deferred: true}, {name: other, deferred: true}]}}` + rig.Model + `
-- p.md --
Be kind.
-- o.json --
{"type": "integer"}`

func TestHarmlessDriftIsAWarning(t *testing.T) {
	for _, test := range []struct{ old, new, want string }{
		{`{system: "Be brief, ${env.WHO}.", system_file: p.md}`, "{system_file: 'p.md',   system: 'Be brief, ${env.WHO}.'}", ""},
		{"Be brief", "Be long", `the layer "prompt" changed`},
		{"Be kind", "Be rude", `the layer "prompt" changed`},
		{"integer", "number", `the layer "output" changed`},
		{"unused", "another", `the layer "llm" changed`},
		{"name: other", "name: third", `the layer "tools" changed`},
		{"max_turns: 9", "max_turns: 8", "the limits changed"},
		{"- type: history", "- type: history\n- type: context", `the layer "context" is new`},
		{"- {type: prompt", "#", `the layer "prompt" was removed`},
		{"- type: history\n- {type: output, config: {schema_file: o.json}}", "- {type: output, config: {schema_file: o.json}}\n- type: history", "the layers are in another order"},
	} {
		t.Setenv("WHO", "Ann")
		s := rig.Start(t, drifting)
		s.Prompt("Hi", call("wait", ""))
		t.Setenv("WHO", "Bo")
		s.Plan = rig.Plan(t, strings.Replace(drifting, test.old, test.new, 1))
		expect(t, s.Resume("calls: {c1: x}", say("1")), "succeeded: 1")
		rig.Equal(t, strings.TrimPrefix(strings.Join(s.Warnings(), ""), "since the last run, "), test.want)
		s.Prompt("Again", say("2"))
		rig.Equal(t, s.Warnings(), nil)
	}
}

func TestDriftThatLosesSomethingMustBeAllowed(t *testing.T) {
	const source = "layers:\n- type: history\n- type: kit\n- {name: x, type: a}" + rig.Model
	offering := func(live bool, name, description string) []compositor.Type {
		tools := kit{{Name: name, Description: description}}
		offer := kitOf(tools...)
		if live {
			offer = rig.Type("kit", liveKit{tools})
		}
		return append(probes(new([]string), "", nil), offer)
	}
	for _, test := range []struct {
		source, name, description string
		live                      bool
		want                      string
	}{
		{strings.Replace(source, "- {name: x", "#", 1), "wait", "", false, `the layer "x" was removed, and it holds state`},
		{strings.Replace(source, "type: a", "type: b", 1), "wait", "", false, `the layer "x" had the type a and now has b, and it holds state`},
		{source, "wait", "new", false, `the tool "wait" changed while the call c1 waits`},
		{source, "wait", "new", true, `the tool "wait" changed while the call c1 waits`},
		{source, "other", "", false, `the tool "wait" was removed while the call c1 waits`},
		{source, "other", "", true, `the tool "wait" was removed while the call c1 waits`},
	} {
		s := rig.Start(t, source, offering(test.live, "wait", "")...)
		s.Prompt("Hi", call("wait", ""))
		s.Plan = rig.Plan(t, test.source, offering(test.live, test.name, test.description)...)
		expect(t, s.Resume("calls: {c1: x}"), "spec_drift: the spec no longer fits this session: "+test.want+"; restore it, or allow the drift")
		allowed := runner.Request{AllowDrift: true, Answers: runner.Answers{Calls: map[string]any{"c1": "x"}}}
		expect(t, s.Run(t.Context(), allowed, say("ok")), "succeeded: ok")
		rig.Equal(t, s.Warnings(), []string{"since the last run, " + test.want})
	}
}

func TestAForeignToolKeepsTheDigestThatItHadWithoutItsLookaheads(t *testing.T) {
	digestOf := func(parameters string, isForeign bool) string {
		ship := &runner.Tool{Name: "ship", Parameters: []byte(parameters), LooseParameters: isForeign}
		return rig.Start(t, withKit, kitOf(ship)).Prompt("Hi", call("ship", "")).Deferred[0].ToolDigest
	}
	const (
		whole    = `{"properties":{"a":{"pattern":"^(?!x)","type":"string"},"b":{"pattern":"^b"}},"patternProperties":{"^(?=y)":{}}}`
		released = `{"properties":{"a":{"type":"string"},"b":{"pattern":"^b"}},"patternProperties":{"":true}}`
	)
	rig.Equal(t, digestOf(whole, true), digestOf(released, false))
}
