package flow_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/layers/flow"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/spec"
)

// setting is a spec that ends with a flow's first step. It has a place for the
// address of a server.
const setting = `inputs:
  amount: {type: number}
  files: {type: array, items: {type: object, properties: {name: {type: string}}}}
layers:
  - {type: model, config: {provider: openai, model: m, base_url: "%[1]s"}}
  - {name: small, type: model, config: {provider: openai, model: s, base_url: "%[1]s"}}
  - {type: context, config: {values: {user: ann}}}
  - {type: output, config: {schema: {type: object, properties: {sent: {type: boolean}}, required: [sent]}}}
  - type: tools
    config:
      tools:
        - {name: ping, http: {url: "%[1]s"}}
        - name: send
          parameters:
            type: object
            properties: {text: {type: string}, by: {enum: [mail, chat]}, sender: {type: string}}
            required: [text, sender]
          fixed: {sender: "${context.user}"}
          command: [touch, sent]
  - type: flow
    config:
      output: {sent: true}
      steps:
        - id: triage
          generate: "Which team? ${prompt}"
          schema: {type: object, properties: {team: {enum: [billing, tech, spam]}}, required: [team]}
`

// writeMistakes writes one spec with all the mistakes. It returns the file's path
// and the problems to expect. The test fails if the spec's tools or models are used.
func writeMistakes(t *testing.T, list []mistake) (path string, want []string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the server got %s %s", r.Method, r.URL)
	}))
	t.Cleanup(server.Close)

	source := fmt.Sprintf(setting, server.URL)
	for _, m := range list {
		for line := range strings.SplitSeq(strings.TrimPrefix(m.steps, "\n"), "\n") {
			before, after, isMarked := strings.Cut("        "+line, "‸")
			if isMarked {
				number := strings.Count(source, "\n") + 1
				want = append(want, fmt.Sprintf("%d:%d: %s", number, utf8.RuneCountInString(before)+1, m.message))
			}
			source += before + after + "\n"
		}
	}
	rig.Equal(t, len(want), len(list))

	dir := t.TempDir()
	path = filepath.Join(dir, "s.yaml")
	rig.Must(t, os.WriteFile(path, []byte(source), 0o600))
	t.Cleanup(func() {
		files, _ := filepath.Glob(filepath.Join(dir, "*"))
		rig.Equal(t, files, []string{path})
	})
	return path, want
}

// problemsOf returns the problems of a spec that must be refused.
func problemsOf(t *testing.T, s *spec.Spec) spec.Problems {
	t.Helper()
	_, err := compositor.Resolve(s, rig.Registry())
	problems, ok := errors.AsType[spec.Problems](err)
	if !ok {
		t.Fatalf("want problems, got %v", err)
	}
	return problems
}

func TestEveryMistakeIsReportedAtOnceAtItsLineAndColumn(t *testing.T) {
	path, want := writeMistakes(t, slices.Concat(mistakes, yamlMistakes))
	s, err := spec.Load(path)
	rig.Must(t, err)

	var got []string
	for _, p := range problemsOf(t, s) {
		got = append(got, fmt.Sprintf("%d:%d: %s", p.Line, p.Column, p.Message))
		rig.Equal(t, p.File, path)
		rig.Equal(t, p.Warning, false)
	}
	rig.Match(t, got, want...)
}

// withFlowFromGo returns a copy of a spec in which the last layer, a flow, has a
// [flow.Config] in place of its YAML.
func withFlowFromGo(t *testing.T, s *spec.Spec) *spec.Spec {
	t.Helper()
	last := len(s.Layers) - 1
	var config flow.Config
	rig.Must(t, json.Unmarshal(s.Layers[last].Config.(*yamltree.Node).JSON(), &config))
	copied := *s
	copied.Layers = append(slices.Clone(s.Layers[:last]), spec.Layer{Type: "flow", Config: config})
	return &copied
}

func TestAFlowFromGoHasTheSameMistakesAtTheSamePaths(t *testing.T) {
	path, _ := writeMistakes(t, mistakes)
	s, err := spec.Load(path)
	rig.Must(t, err)

	byPath := func(problems spec.Problems) []string {
		var lines []string
		for _, p := range problems {
			message, _, _ := strings.Cut(p.Message, " taken by ") // a line, or in Go a path
			lines = append(lines, p.Path+": "+message)
		}
		return slices.Sorted(slices.Values(lines))
	}
	got := byPath(problemsOf(t, withFlowFromGo(t, s)))
	rig.Equal(t, len(got), len(mistakes))
	rig.Equal(t, got, byPath(problemsOf(t, s)))
}

func TestTheTypesOfAGoFunctionReachItsStep(t *testing.T) {
	type order struct {
		Item string `json:"item"`
	}
	type quote struct {
		Price float64 `json:"price"`
	}
	price := tools.Func("price", "", func(context.Context, order) (quote, error) { return quote{}, nil })
	s := &spec.Spec{Layers: []spec.Layer{
		{Type: "tools", Config: tools.Config{Tools: []tools.Tool{{Func: "price"}}}},
		{Type: "flow", Config: flow.Config{Steps: []flow.Step{
			{ID: "quote", Call: "price", With: order{Item: "tea"}},
			{Call: "price", With: quote{}},
			{If: "${steps.quote.prise > 3}", Return: flow.Null()},
		}}},
	}}
	_, err := compositor.Resolve(s, rig.Registry(tools.Type(price)))
	rig.Match(t, strings.Split(fmt.Sprint(err), "\n"),
		`layers[1].config.steps[1].with.price: the value has the unknown key "price"; expected one of: item`,
		`layers[1].config.steps[1].with: the value lacks the required key "item"`,
		`layers[1].config.steps[2].if: unknown field "prise" in steps.quote; did you mean "price"?`)
}

// flowOf returns a spec of the given layers and, last, a flow with the config.
// Each is a YAML flow mapping, and has a line of its own.
func flowOf(config string, layers ...string) string {
	all := append(slices.Clip(layers), "{type: flow, config: "+config+"}")
	return "layers:\n- " + strings.Join(all, "\n- ") + "\n"
}

const (
	model  = `{type: model, config: {provider: script, script: [{text: unused}]}}`
	output = `{type: output, config: {schema: {type: object, properties: {n: {type: number}}, required: [n]}}}`

	// A sub-agent with an argument and an output layer, and its file.
	typedAgent     = `{name: sub, type: agent, config: {spec: sub.yaml, arguments: [size]}}`
	typedAgentSpec = "-- sub.yaml --\ninputs: {size: {type: number}}\nlayers: [" + output +
		`, {type: flow, config: {steps: [{value: {n: "${inputs.size}"}}]}}]`
)

func TestProblemsThatDependOnTheRestOfTheSpec(t *testing.T) {
	const agent = `{name: sub, type: agent, config: {spec: sub.yaml}}`
	const withSecret = `{type: tools, config: {tools: [{name: t, command: [cat], env: {T: "${env.TOKEN}"}}]}}`
	t.Setenv("TOKEN", "a-secret-of-some-length")
	ask := func(form, expression string) string {
		return flowOf(`{steps: [{id: q, call: ask_human, with: {question: "${prompt}", `+form+`}}, {value: "${`+expression+`}"}]}`, `{type: ask-human}`)
	}
	tests := map[string]struct{ source, want string }{
		"a form that would be refused": {
			ask(`fields: [{name: b, type: select}]`, `1`),
			`s.yaml:3:58: …: ask_human would refuse these arguments: the field "b" is a select, so it needs options…`},
		"an action that the form lacks": {
			ask(`actions: [{id: approve}, {id: reject}], fields: "${[]}"`, `steps.q.action == 'aprove'`),
			`s.yaml:3:…: steps.q.action is never "aprove"; did you mean "approve"?`},
		"a field that the form lacks": {
			ask(`fields: [{name: model}]`, `steps.q.values.modl`),
			`s.yaml:3:…: unknown field "modl" in steps.q.values; did you mean "model"?`},
		"an option that the form lacks": {
			ask(`fields: [{name: model, options: [mac, pc]}]`, `steps.q.values.model == 'mak'`),
			`s.yaml:3:…: steps.q.values.model is never "mak"; did you mean "mac"?`},
		"a secret": {
			flowOf(`{steps: [{value: {a: ["Bearer ${env.TOKEN}"]}}]}`, withSecret),
			`s.yaml:3:56: …value.a[0]: this variable is one of the spec's secrets…`},
		"a secret that is joined to text, in an argument": {
			ask(`title: "${'Bearer ' + env.TOKEN}"`, `1`) + "- " + withSecret,
			`s.yaml:3:110: …with.title: this variable is one of the spec's secrets…`},
		"another tool's template": {
			flowOf(`{steps: [{value: "Hi {{ prompt }}"}]}`),
			`s.yaml:2:45: warning: …: {{ prompt }} is plain text; an expression stands inside ${…}`},
		"generate with no model": {
			flowOf(`{steps: [{generate: Hi}]}`),
			`s.yaml:2:33: …: a generate step needs a model; add a layer of type model`},
		"generate with no main model": {
			flowOf(`{steps: [{generate: Hi}]}`, `{name: small, `+model[1:]),
			`s.yaml:3:33: …: there is no model layer named "llm"; say with model which one to ask; expected one of: small`},
		"a call with no tools": {
			flowOf(`{steps: [{call: ping}]}`),
			`s.yaml:2:34: …: unknown tool "ping"; the spec has no tools`},
		"context with no such layer": {
			flowOf(`{steps: [{value: "${context.user}"}]}`),
			`s.yaml:2:44: …: context needs a layer of type context`},
		"output against the output layer": {
			flowOf(`{steps: [{value: 1}], output: {n: many}}`, output),
			`s.yaml:3:58: layers[1].config.output.n: n must be a number, not a string`},
		"the last step against the output layer": {
			flowOf(`{steps: [{value: 1}, {value: {}}]}`, output),
			`s.yaml:3:53: layers[1].config.steps[1].value: the value lacks the required key "n"`},
		"each case of a last switch against the output layer": {
			flowOf(`{steps: [{switch: [{when: true, steps: [{value: {n: 1}}]}, {steps: [{value: 2}]}]}]}`, output),
			`s.yaml:3:100: …switch[1].steps[0].value: the value must be an object, not a number`},
		"a last step's text against the output layer": {
			flowOf(`{steps: [{generate: Hi}]}`, output, model),
			`s.yaml:4:33: …does not fit the output layer: the value must be an object, not a string; with a schema, the step gives JSON`},
		"a sub-agent's text": {
			flowOf(`{steps: [{id: a, call: sub, with: {task: Go}}, {value: "${steps.a.n}"}]}`, agent) + "-- sub.yaml --\nlayers: [" + model + "]",
			`s.yaml:3:90: …: steps.a is a string, so it has no field "n"…`},
		"a sub-agent's argument": {
			flowOf(`{steps: [{call: sub, with: {size: big}}]}`, typedAgent) + typedAgentSpec,
			`s.yaml:3:58: …: size must be a number, not a string`},
		"a sub-agent's output": {
			flowOf(`{steps: [{id: a, call: sub, with: {size: 1}}, {value: "${steps.a.m}"}]}`, typedAgent) + typedAgentSpec,
			`s.yaml:3:89: …: unknown field "m" in steps.a…`},
		"a person's answer": {
			flowOf(`{steps: [{id: a, call: ask_human, with: {question: "Why?"}}, {value: "${steps.a.valeus}"}]}`, `{type: ask-human}`),
			`s.yaml:3:104: …: unknown field "valeus" in steps.a; did you mean "values"?`},
		"a sub-agent's own flow": {
			flowOf(`{steps: [{call: sub, with: {task: Go}}]}`, agent) + "-- sub.yaml --\n" + flowOf(`{steps: [{value: "${promt}"}]}`),
			`sub.yaml:2:44: …: unknown variable "promt"; did you mean "prompt"?`},
		"no unknown tool beside a layer that is too wrong to build": {
			flowOf(`{steps: [{call: ping}]}`, `{type: tools, config: {tools: ping}}`),
			`s.yaml:2:26: layers[0].config.tools: expected a list, found a single value`},
		"an unquoted expression in brackets": {
			flowOf(`{steps: [{value: ${prompt}}]}`),
			`s.yaml:2:41: YAML reads a part of this ${…} as its own syntax; put the whole value in quotes`},
		"an unquoted expression with a colon": {
			"layers:\n- type: flow\n  config:\n    steps:\n    - value: ${prompt == '' ? 1 : 2}\n",
			`s.yaml:5:14: YAML reads a part of this ${…} as its own syntax; put the whole value in quotes`},
		"a step after a return": {
			flowOf(`{steps: [{return: 1}, {value: 2}]}`),
			`s.yaml:2:46: warning: …: this step never runs, because the one before it always returns or fails`},
		"a system prompt": {
			flowOf(`{steps: [{generate: Hi}]}`, `{type: prompt, config: {system: Be brief.}}`, model),
			`s.yaml:2:3: warning: layers[0]: the layer "prompt" has no effect in a flow…`},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			rig.Match(t, strings.Split(rig.Problems(test.source), "\n"), test.want)
		})
	}
}
