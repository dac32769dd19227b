package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/runner"
)

// oneRule writes a spec with one rule about the argument v, and the given calls.
func oneRule(action, condition, parameters, calls string) string {
	fallback := "allow"
	if action == "allow" {
		fallback = "deny"
	}
	policy := fmt.Sprintf("{default: %s, rules: [{tools: act, action: %s, when: {v: %s}}]}", fallback, action, condition)
	tool := fmt.Sprintf("  - {type: tools, config: {tools: [{name: act, func: ok, parameters: {type: object, properties: {%s}}}]}}", parameters)
	return agent(policy, tool, calls)
}

func TestAnUndecidedRuleNeverAllows(t *testing.T) {
	for _, test := range []struct{ name, action, condition, parameters, harmless, harmful string }{
		{"a fraction", "confirm", `{type: integer, minimum: 100}`, `v: {type: number}`, `{v: 5.5}`, `{v: 5000.5}`},
		{"a quoted flag", "deny", `{const: true}`, `v: {}`, `{v: "false"}`, `{v: "true"}`},
		{"a quoted number", "deny", `{enum: [42]}`, `v: {type: [string, integer]}`, `{v: "41"}`, `{v: "42"}`},
		{"a nested list", "deny", `{const: prod}`, `v: {}`, `{v: [[test]]}`, `{v: [[prod]]}`},
		{"a list as text", "deny", `{const: prod}`, `v: {}`, `{v: '["test"]'}`, `{v: '["prod"]'}`},
		{"a list as text in a list", "deny", `{enum: [42]}`, `v: {}`, `{v: ['[["41"]]']}`, `{v: ['[["42"]]']}`},
		{"a text in quotes", "deny", `{const: prod}`, `v: {}`, `{v: '"test"'}`, `{v: '"prod"'}`},
		{"a pattern in a nested list", "deny", `{type: string, pattern: ^prod}`, `v: {}`, `{v: [[test]]}`, `{v: [[prod]]}`},
		{"under a reference", "allow", `{$ref: "#/$defs/small", $defs: {small: {maximum: 50}}}`, `v: {}`, `{v: 5}`, `{v: "9999"}`},
		{"a short list", "allow", `{prefixItems: [{const: git}, {const: status}]}`, `v: {type: array}`, `{v: [git, status]}`, `{v: [git]}`},
		{"a short list that differs", "deny", `{prefixItems: [{const: git}, {const: push}]}`, `v: {type: array}`, `{v: [ls]}`, `{v: [git]}`},
		{"a key in another case", "allow", `{maximum: 50}`, `v: {type: number}`, `{v: 1}`, `{v: 1, V: 9999}`},
		{"a nested key in another case", "deny", `{properties: {force: {const: true}}}`, `v: {}`, `{v: {force: false}}`, `{v: {force: false, Force: true}}`},
		{"keys that the tool tells apart", "allow", `{maximum: 50}`, `v: {}, V: {}`, `{v: 1, V: 9999}`, `{v: 9999, V: 1}`},
		{"keys declared in different objects", "allow", `{maximum: 50}`, `v: {}, w: {properties: {V: {}}}`, `{v: 1}`, `{v: 1, V: 9999}`},
		{"null with a type", "deny", `{type: string, const: prod}`, `v: {}`, `{v: test}`, `{v: null}`},
		{"a null that repair leaves out", "deny", `{const: prod}`, `v: {type: string}`, `{v: test}`, `{v: null}`},
		{"a repaired number", "allow", `{maximum: 50}`, `v: {type: integer}`, `{v: "5"}`, `{v: "9999"}`},
		{"one absent property of two", "deny", `{properties: {a: {const: 1}, b: {const: 1}}}`, `v: {}`, `{v: {a: 2, b: 1}}`, `{v: {a: 2}}`},
	} {
		t.Run(test.name, func(t *testing.T) {
			stopped := denied
			if test.action == "confirm" {
				stopped = waits
			}
			for args, want := range map[string]string{test.harmless: ran, test.harmful: stopped} {
				source := oneRule(test.action, test.condition, test.parameters, "{name: act, arguments: "+args+"}")
				_, got := run(t, mustResolve(t, source, ""), runner.Request{})
				expect(t, got, want)
			}
		})
	}
}

func TestARuleWithAnEmptyEnumFailsClosedAndGetsAWarning(t *testing.T) {
	for action, want := range map[string]string{"deny": denied, "confirm": waits, "allow": denied} {
		for _, condition := range []string{`{enum: []}`, `{not: {enum: []}}`, `{anyOf: [{const: a}, {enum: []}]}`} {
			t.Run(action+" "+condition, func(t *testing.T) {
				plan := mustResolve(t, oneRule(action, condition, `v: {type: string}`, "{name: act, arguments: {v: b}}"), "")
				_, got := run(t, plan, runner.Request{})
				expect(t, got, want)
				if warnings := fmt.Sprint(plan.Warnings); !strings.Contains(warnings, `an empty "enum"`) {
					t.Errorf("the warnings are %s", warnings)
				}
			})
		}
	}
}

func TestAnApprovalShowsAndRunsTheRepairedArguments(t *testing.T) {
	const parameters = `v: {type: integer}, rush: {type: boolean}, note: {type: string}, to: {type: string}`
	const call = `{name: act, arguments: {v: "500", rush: "true", note: "true", to: null}}`
	plan := mustResolve(t, oneRule("confirm", `{minimum: 100}`, parameters, call), "")
	res, _ := run(t, plan, runner.Request{})
	expect(t, []string{string(res.Deferred[0].Args)}, `{"note":"true","rush":true,"v":500}`)
	_, got := run(t, plan, approve(res))
	expect(t, got, ran)
}

func TestStoppingOnItemsGetsAWarning(t *testing.T) {
	for _, test := range []struct {
		action, condition string
		warns             bool
	}{
		{"deny", `{items: {pattern: ^private/}}`, true},
		{"confirm", `{properties: {paths: {items: {const: x}}}}`, true},
		{"deny", `{anyOf: [{$ref: "#/$defs/all"}], $defs: {all: {items: {const: x}}}}`, true},
		{"allow", `{items: {const: x}}`, false},
		{"deny", `{not: {items: {const: x}}}`, false},
		{"deny", `{contains: {const: x}}`, false},
		{"deny", `{prefixItems: [{const: x}], items: false}`, false},
	} {
		warnings := mustResolve(t, oneRule(test.action, test.condition, "v: {}", "{name: act}"), "").Warnings
		warns := len(warnings) == 1 && strings.Contains(warnings[0].Message, `use "contains"`)
		if warns != test.warns {
			t.Errorf("%s on %s: got %v", test.action, test.condition, warnings)
		}
	}
}
