package compositor_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/layers/prompt"
	"github.com/compose/compose/spec"
)

type disk struct{}

var storage = []compositor.Type{
	compositor.Define(compositor.Type{
		Name: "disk", Slots: []compositor.Slot{{Name: "mirror", Accepts: reflect.TypeFor[*disk]()}},
	}, func(_ *compositor.Build, config *struct {
		Broken bool `json:"broken"`
	}) (*disk, error) {
		if config.Broken {
			return nil, errors.New("it does not spin")
		}
		return new(disk), nil
	}),
	compositor.Define(compositor.Type{
		Name: "index", Slots: []compositor.Slot{{Name: "disk", Accepts: reflect.TypeFor[*disk](), Required: true, Auto: true}},
	}, func(b *compositor.Build, _ *struct{}) (*disk, error) { return b.Dep("disk").(*disk), nil }),
}

func TestDiagnostics(t *testing.T) {
	for name, test := range map[string]struct{ layers, want string }{
		"unknown type": {"- type: histroy", `s.yaml:2:3: layers[0].type: unknown type "histroy"; did you mean "history"?`},
		"foreign type": {"- type: spreadsheet", `s.yaml:2:3: layers[0].type: unknown type "spreadsheet"; expected one of: ` +
			`agent, ask-human, context, credential, disk, files, flow, guardrail, history, index, knowledge, mcp, memory, model, openapi, output, policy, prompt, schedule, shell, skills, timer, tools, workspace`},
		"no type":     {"- name: a", `s.yaml:2:3: layers[0]: the key "type" is required`},
		"empty type":  {"- {name: a, type: ''}", `s.yaml:2:13: layers[0].type: the type is empty`},
		"bare word":   {"- history", `s.yaml:2:3: layers[0]: expected a mapping, found a single value`},
		"unknown key": {"- type: prompt\n  config:\n    systm: Hi", `s.yaml:4:5: layers[0].config.systm: unknown key; did you mean "system"?`},
		"misspelt config": {
			"- type: output\n  confg: {schema: true}", `s.yaml:3:3: layers[0].confg: unknown key; did you mean "config"?`,
		},
		"unknown slot": {"- type: disk\n  deps: {miror: llm}", `s.yaml:3:10: layers[0].deps.miror: the type disk has no slot "miror"; did you mean "mirror"?`},
		"unknown layer": {
			"- type: disk\n- type: index\n  deps: {disk: disc}", `s.yaml:4:10: layers[1].deps.disk: unknown layer "disc"; did you mean "disk"?`,
		},
		"duplicate name": {
			"- type: prompt\n- type: prompt", `s.yaml:3:3: layers[1].name: the name "prompt" is already taken by layers[0]; give one of them another name`,
		},
		"bad name":           {"- {type: prompt, name: 1 a}", `s.yaml:2:18: layers[0].name: a name starts with a letter and has up to 64 letters, digits, _, . or -`},
		"missing dependency": {"- type: index", `s.yaml:2:3: layers[0].deps.disk: the slot "disk" is required and no layer fits it; add one`},
		"ambiguous dependency": {
			"- type: index\n- {name: one, type: disk}\n- {name: two, type: disk}", `s.yaml:2:3: layers[0].deps.disk: say which layer fills the slot "disk": one or two`,
		},
		"wrongly typed dependency": {
			"- type: disk\n- type: index\n  deps: {disk: llm}",
			`s.yaml:4:10: layers[1].deps.disk: the layer "llm" is of type model, which does not fit the slot "disk"; expected one of: disk`,
		},
		"cycle": {
			"- {name: a, type: disk, deps: {mirror: b}}\n- {name: b, type: disk, deps: {mirror: c}}\n- {name: c, type: disk, deps: {mirror: b}}",
			`s.yaml:4:32: layers[2].deps.mirror: the layers form a cycle: b -> c -> b`,
		},
		"reserved name":   {"- {type: prompt, name: history}", `s.yaml:2:18: layers[0].name: the name "history" is reserved for a layer of type history`},
		"renamed history": {"- {type: history, name: memory}", `s.yaml:2:19: layers[0].name: a spec has at most one history layer, and its name is "history"; remove this name`},
		"two outputs": {
			"- {type: output, config: {schema: true}}\n- {type: output, config: {schema: true}}",
			`s.yaml:3:3: layers[1].name: the name "output" is already taken by layers[0]; a spec can have only one output layer`,
		},
		"one tool from two layers": {
			"- type: history\n- type: ask-human\n- type: tools\n  config:\n    tools: [{name: ask_human, deferred: true}]",
			`s.yaml:6:13: layers[2].config.tools[0]: the layer "ask-human" has a tool named "ask_human" already`,
		},
		"the output's tool": {
			"- type: history\n- {type: tools, config: {tools: [{name: final_output, deferred: true}]}}\n- {type: output, config: {schema: true}}",
			`s.yaml:3:34: layers[1].config.tools[0]: the layer "output" has a tool named "final_output" already`,
		},
		"deferral without history": {"- type: ask-human", `s.yaml:2:3: layers[0]: a call of "ask_human" waits for an answer, which needs a layer of type history`},
		"invalid schema": {
			"- type: output\n  config:\n    schema:\n      properties:\n        n: {minimum: low}",
			`s.yaml:6:13: layers[0].config.schema.properties.n.minimum: invalid schema: expected number, but got string`,
		},
		"a failed constructor is the only error": {
			"- type: index\n- {type: disk, config: {broken: yes}}", `s.yaml:3:16: layers[1].config: it does not spin`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			rig.Equal(t, rig.Problems("layers:\n"+test.layers+rig.Model, storage...), test.want)
		})
	}
}

func TestAllMistakesComeAtOnceInReadingOrder(t *testing.T) {
	rig.Equal(t, rig.Problems(`
on_exit: {layers: {promt: delete}}
layers:
- {type: promt, config: {date: maybe}}
- {name: spare, type: model, config: {provider: script, script: [{text: a}]}}
limits: {max_turns: 0}
`), `s.yaml:1:20: on_exit.layers.promt: unknown layer "promt"; did you mean "prompt"?
s.yaml:2:1: layers: there is no main model; add a layer of type model, with no name or with the name "llm"
s.yaml:3:4: layers[0].type: unknown type "promt"; did you mean "prompt"?
s.yaml:3:26: layers[0].config.date: expected true or false, found "maybe"
s.yaml:5:10: limits.max_turns: must be at least 1`)
}

func TestAnEmptyRegistrySaysSo(t *testing.T) {
	_, err := compositor.Resolve(&spec.Spec{Layers: []spec.Layer{{Type: "prompt"}}}, compositor.Registry{})
	rig.Equal(t, fmt.Sprint(err), `layers[0].type: unknown type "prompt"; the registry is empty`)
}

func TestASpecInGoIsCheckedLikeAFile(t *testing.T) {
	s := &spec.Spec{Limits: spec.Limits{MaxTurns: -1}, OnExit: spec.OnExit{Default: "delet"}, Layers: []spec.Layer{
		{Type: "prompt", Config: prompt.Config{System: "${inputs.who}"}},
		{Type: "context", Config: map[string]any{"values": func() {}}},
		{Type: "model", Config: model.Config{Provider: "script", Script: []model.Turn{{Text: "Hi"}}}},
	}}
	_, err := compositor.Resolve(s, rig.Registry())
	rig.Equal(t, fmt.Sprint(err), `limits.max_turns: must be at least 1
on_exit.default: unknown value "delet"; did you mean "delete"?
layers[0].config.system: ${inputs.who} is not declared under inputs
layers[1].config: json: unsupported type: func()`)
	rig.Equal(t, s.Limits.ParallelTools, 0)
}

func TestTheNumberOfLayersIsBounded(t *testing.T) {
	var layers strings.Builder
	for i := range 499 {
		fmt.Fprintf(&layers, "\n- {name: p%d, type: prompt}", i)
	}
	rig.Equal(t, rig.Problems("layers:"+layers.String()+rig.Model), "")
	rig.Equal(t, rig.Problems("layers:"+layers.String()+rig.Model+"- type: history"), "s.yaml:1:1: layers: a spec may have at most 500 layers")
}

func TestTheRegistrysSchemaAgreesWithResolve(t *testing.T) {
	raw, _ := json.Marshal(rig.Registry().Schema())
	published := spec.Schema(raw)
	for layer, valid := range map[string]bool{
		`{"type":"prompt","config":{"user":"Hi","date":"yes","x-note":1}}`: true,
		`{"type":"ask-human","config":{"max_fields":8,"timeout":"5m"}}`:    true,
		`{"type":"ask-human","config":{"max_fields":9}}`:                   false,
		`{"type":"prompt","config":{"systm":"Hi"}}`:                        false,
		`{"type":"prompt","deps":{"context":"llm"}}`:                       false,
		`{"type":"promt"}`: false,
	} {
		source := `{"layers":[` + layer + `,{"type":"history"},{"type":"model","config":{"provider":"script","script":[{"text":"a"}]}}]}`
		if err := published.Validate([]byte(source)); (err == nil) != valid || (rig.Problems(source) == "") != valid {
			t.Errorf("%s: the schema says %v, and Resolve %q", layer, err, rig.Problems(source))
		}
	}
}
