package spec_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func TestIncludes(t *testing.T) {
	plan := rig.Plan(t, `
include: [lib/a.yaml, lib/b.yaml]
limits: {max_turns: 3, timeout: 0}
layers:
- {name: tone, type: prompt, config: {system: local}}
-- lib/a.yaml --
name: ignored
include: common.yaml
limits: {max_turns: 7, parallel_tools: 2, timeout: 1h}
layers:
- {name: tone, type: prompt, config: {system: included, suffix: included}}
- {name: rules, type: prompt, config: {system_file: rules.md}}
-- lib/b.yaml --
include: ./common.yaml
-- lib/rules.md --
rules for ${inputs.who}
-- lib/common.yaml --
inputs: {who: {default: all}}
layers:`+rig.Model)
	inputs, _ := plan.Inputs.Bind(nil)
	rig.Equal(t, runner.Preview(plan, inputs).System, "local\n\nrules for all")
	rig.Equal(t, plan.Spec.Name, "s")
	rig.Equal(t, plan.Files, []string{"s.yaml", "lib/a.yaml", "lib/common.yaml", "lib/b.yaml", "lib/rules.md"})
	rig.Equal(t, plan.Spec.Limits, spec.Limits{
		MaxTurns: 3, ParallelTools: 2, TurnTimeout: spec.Duration(10 * time.Minute), MaxCallsPerTurn: 32, MaxResultChars: 20000, OnLimit: "fail",
	})
}

func TestBudgetsMergeOverIncludes(t *testing.T) {
	plan := rig.Plan(t, `
include: a.yaml
limits: {per_prompt: {max_turns: 3}, per_session: null}
-- a.yaml --
limits: {per_prompt: {max_turns: 7, max_total_tokens: 900}, per_session: {max_turns: 50}}
layers:`+rig.Model)
	rig.Equal(t, plan.Spec.Limits.PerPrompt, spec.Budget{MaxTurns: 3, MaxTotalTokens: 900})
	rig.Equal(t, plan.Spec.Limits.PerSession, spec.Budget{})
}

// The JSON of the limits is digested, so a key that is not set must leave no trace.
func TestUnsetBudgetsAreLeftOutOfJSON(t *testing.T) {
	rig.Equal(t, schema.Text(spec.Limits{MaxTurns: 3}), `{"max_turns":3}`)
}

func TestABudgetOfCostNeedsAPrice(t *testing.T) {
	for _, budget := range []string{"per_prompt", "per_session"} {
		problems := rig.Problems("limits: {" + budget + ": {max_cost: 2}}\nlayers:" + rig.Model)
		rig.Match(t, []string{problems}, "…max_cost needs a price…")
	}
}

func TestMistakesInFiles(t *testing.T) {
	const layers = "\nlayers:" + rig.Model
	for source, want := range map[string]string{
		"":                              `s.yaml:1:1: a spec is a mapping with the key "layers"; this file holds nothing`,
		"- type: prompt":                `s.yaml:1:1: a spec is a mapping with the key "layers"; this file holds a list`,
		"version: 2" + layers:           "s.yaml:1:1: version: this program reads version 1, not 2; upgrade it",
		"include: [gone.yaml]" + layers: "s.yaml:1:11: include[0]: cannot read gone.yaml: file does not exist",
		"inputs: {n: {type: integer, default: x}}" + layers:                     "s.yaml:1:10: inputs.n: the default does not fit the schema: expected integer, but got string",
		"include: a.yaml" + layers + "-- a.yaml --\ninclude: s.yaml":            "a.yaml:1:1: include: the includes form a cycle: s.yaml -> a.yaml -> s.yaml",
		"include: a.yaml" + layers + "-- a.yaml --\nlimits:\n\tmax_turns: 1":    "a.yaml:2:1: this line is indented with a tab; YAML needs spaces",
		"include: a.yaml" + layers + "-- a.yaml --\nlayers: [{type: histor}]":   `a.yaml:1:11: layers[0].type: unknown type "histor"; did you mean "history"?`,
		"include: a.yaml" + layers + "-- a.yaml --\non_exit: {default: delete}": "a.yaml:1:1: warning: on_exit: has no effect here: an include gives only its inputs, layers, limits and not_secret",
		"include: [a.yaml, b.yaml]\n-- a.yaml --" + layers + "-- b.yaml --" + layers: `b.yaml:2:3: layers[0].name: the name "llm" is already taken by layers[0] in a.yaml; ` +
			"give one of them another name",
	} {
		rig.Equal(t, rig.Problems(source), want)
	}
}

func TestStatedLimits(t *testing.T) {
	sized := func(size int) string {
		const head = "layers:" + rig.Model + "#"
		return head + strings.Repeat("a", size-len(head))
	}
	rig.Equal(t, rig.Problems(sized(1<<20)), "")
	rig.Equal(t, rig.Problems(sized(1<<20+1)), "s.yaml: s.yaml is larger than 1 MiB")

	chain := func(files int) string {
		var source strings.Builder
		for i := 1; i < files; i++ {
			fmt.Fprintf(&source, "include: f%d\n-- f%[1]d --\n", i)
		}
		return source.String() + "layers:" + rig.Model
	}
	rig.Equal(t, rig.Problems(chain(100)), "")
	first, _, _ := strings.Cut(rig.Problems(chain(101)), "\n")
	rig.Equal(t, first, "f99:1:1: include: a spec may consist of at most 100 files")
}

func TestAFileIsIncludedOnceByAnyPath(t *testing.T) {
	t.Chdir(t.TempDir())
	absolute, _ := filepath.Abs("a.yaml")
	rig.Equal(t, os.CopyFS(".", rig.FS("include: [a.yaml, '"+absolute+"']\n-- a.yaml --\nlayers: [{type: history}]")), nil)
	s, err := spec.Load("s.yaml")
	if err != nil {
		t.Fatal(err)
	}
	rig.Equal(t, s.Files(), []string{"s.yaml", "a.yaml"})
}

func TestEditsLeaveAliasesAlone(t *testing.T) {
	s, err := spec.LoadFS(rig.FS("layers: [{type: a, config: &c {x: 1, y: 2}}, {type: b, config: *c}]"), "s.yaml", spec.Edit(func(s *spec.Spec) error {
		return errors.Join(s.Layers[0].Set("x", "new"), s.Layers[0].Set("y", nil))
	}))
	if err != nil {
		t.Fatal(err)
	}
	rig.Equal(t, []string{s.Layers[0].Get("x"), s.Layers[0].Get("y"), s.Layers[1].Get("x"), s.Layers[1].Get("y")}, []string{"new", "", "1", "2"})
}

func TestInputs(t *testing.T) {
	inputs := rig.Plan(t, `
inputs:
  count: {type: integer}
  version: {type: string, default: 1.10}
  dry: {type: boolean, default: no}
  tags: {type: array, items: {type: string}, default: []}
layers:`+rig.Model).Inputs
	for _, test := range []struct {
		given map[string]any
		want  string
	}{
		{map[string]any{"count": "12345678901234567890"}, `{"count":12345678901234567890,"dry":false,"tags":[],"version":"1.10"}`},
		{map[string]any{"count": 1, "version": "007", "dry": "Yes", "tags": `["a", 2]`}, `{"count":1,"dry":true,"tags":["a","2"],"version":"007"}`},
		{map[string]any{"cuont": 1, "dry": "maybe"}, `the spec has no input "cuont"; did you mean "count"?
the input "count" is required
the input "dry": expected boolean, but got string ("maybe")`},
	} {
		bound, err := inputs.Bind(test.given)
		got := schema.Text(bound)
		if err != nil {
			got = err.Error()
		}
		rig.Equal(t, got, test.want)
	}
}

func TestOnlyTheFirstUnknownInputsAreNamed(t *testing.T) {
	given := map[string]any{}
	for _, name := range strings.Fields("a b c d e f g h i j k l") {
		given[name] = 1
	}
	_, err := rig.Plan(t, "layers:"+rig.Model).Inputs.Bind(given)
	lines := strings.Split(err.Error(), "\n")
	rig.Equal(t, lines[9:], []string{`the spec has no input "j"`, "the spec has no input for 2 more of the given names"})
}

func TestAnInputOfTooManyValuesIsNotDecoded(t *testing.T) {
	inputs := rig.Plan(t, "inputs: {list: {type: array, default: []}, text: {type: string, default: a}}\nlayers:"+rig.Model).Inputs
	list := "[" + strings.Repeat("7,", 100_000) + "7]"
	for name, test := range map[string]struct {
		given map[string]any
		want  string
	}{
		"as JSON":           {map[string]any{"list": json.RawMessage(list)}, `the input "list": more than 100000 values are given`},
		"as text":           {map[string]any{"list": list}, `the input "list": more than 100000 values are given`},
		"that stays text":   {map[string]any{"text": list}, "<nil>"},
		"that is in memory": {map[string]any{"list": make([]any, 100_001)}, "<nil>"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := inputs.Bind(test.given)
			rig.Equal(t, fmt.Sprint(err), test.want)
		})
	}
}

// Whatever a file holds, it resolves to a whole plan or to problems with a place.
func FuzzLoad(f *testing.F) {
	f.Add("include: s.yaml\nlimits: {timeout: 1d, max_cost: 0.1}\non_exit: {layers: {llm: delete}}\nlayers:" + rig.Model)
	f.Add(`
inputs: {a: {type: [string, null], default: x}}
x-tool: &tool {name: t, parameters: {properties: {v: {$ref: "#"}}}, fixed: {w: "${context.k}"}}
layers:
- {type: history}
- {type: ask-human, config: {max_fields: 2}}
- {type: context, config: {values: {k: "${inputs.a}"}}}
- {type: prompt, config: {user: [a, "${env.N:-1}"], system_file: s.yaml}}
- {type: output, config: {schema: {items: {$ref: "#/$defs/a"}, $defs: {a: {pattern: "^a"}}}}}
- {type: tools, deps: {context: context}, config: {tools: [{<<: *tool, command: [go, "${args.v}"]}]}}` + rig.Model)
	registry := rig.Registry()
	f.Fuzz(func(t *testing.T, source string) {
		s, err := spec.LoadFS(fstest.MapFS{"s.yaml": {Data: []byte(source)}}, "s.yaml", environment)
		var plan *compositor.Plan
		if err == nil {
			plan, err = compositor.Resolve(s, registry)
		}
		if err == nil {
			defer plan.Close()
			_ = runner.Validate(plan, runner.Request{Prompt: "Hi"}) // it may lack an input, but must not panic
			return
		}
		problems, _ := errors.AsType[spec.Problems](err)
		if len(problems) == 0 || problems[0].File != "s.yaml" {
			t.Errorf("an error with no place: %v", err)
		}
	})
}
