package policy_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

// The model here is a careless tool. It expects a value of some shape, converts
// what it is sent, ignores the case of keys, and has an unknown default for what
// is absent. Rules are applied to each of its readings by another library's
// plain validation.

type object = map[string]any

// A shape is the type that the tool expects: an integer, a boolean or a string,
// or an object with the one key "k", or an array of two items.
type shape struct {
	kind  string
	inner *shape
}

var scalars = map[string][]any{"integer": {0.0, 7.0, 99.0}, "boolean": {true, false}, "string": {"a", "b", "7"}}

type generator struct {
	*rand.Rand
	defs     object // of the condition that is being made
	complete bool   // no member of a value is left out or null
}

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

func (g *generator) shape(depth int) *shape {
	if depth == 0 || g.IntN(3) == 0 {
		return &shape{kind: pick(g, "integer", "boolean", "string")}
	}
	return &shape{kind: pick(g, "object", "array"), inner: g.shape(depth - 1)}
}

// parameter declares a shape as strictly or as loosely as a tool might.
func (g *generator) parameter(s *shape) object {
	switch {
	case g.IntN(2) == 0:
		return object{}
	case s.kind == "object":
		return object{"type": s.kind, "properties": object{"k": g.parameter(s.inner)}}
	case s.kind == "array":
		return object{"type": s.kind, "items": g.parameter(s.inner)}
	}
	return object{"type": pick[any](g, s.kind, slices.Compact([]string{s.kind, "string"}))}
}

func (g *generator) condition(s *shape, depth int) object {
	if depth > 0 && g.IntN(2) == 0 {
		part := func() object { return g.condition(s, depth-1) }
		keyword := pick(g, "allOf", "anyOf", "oneOf", "not", "if", "$ref")
		switch keyword {
		case "not":
			return object{keyword: part()}
		case "if":
			return object{"if": part(), "then": part(), "else": part()}
		case "$ref":
			target := part()
			name := fmt.Sprint("d", len(g.defs))
			g.defs[name] = target
			return object{keyword: "#/$defs/" + name}
		}
		return object{keyword: []any{part(), part()}}
	}
	var choices []object
	switch s.kind {
	case "integer": // only the type tells that the tool rounds
		return pick(g, object{"type": "integer", "minimum": 7}, object{"type": "integer", "maximum": 7}, object{"type": "integer", "enum": []int{7, 99}})
	case "boolean":
		choices = []object{{"const": true}, {"const": false}}
	case "string":
		choices = []object{{"const": "7"}, {"enum": []string{"a", "b"}}, {"pattern": "^[a7]"}}
	case "object":
		inner := g.condition(s.inner, depth-1)
		choices = []object{
			{"properties": object{"k": inner}},
			{"allOf": []any{object{"properties": object{"k": inner}}}, "unevaluatedProperties": false},
		}
	case "array":
		inner := g.condition(s.inner, depth-1)
		choices = []object{{"prefixItems": []any{inner, g.condition(s.inner, depth-1)}}}
	}
	// These look only at the members that are there.
	if s.inner != nil && g.complete {
		inner := g.condition(s.inner, depth-1)
		choices = append(choices, map[string][]object{
			"array": {{"items": inner}, {"contains": inner}, {"contains": inner, "maxContains": 1}, {"unevaluatedItems": inner}},
			"object": {
				{"additionalProperties": inner}, {"unevaluatedProperties": inner}, {"patternProperties": object{"^k": inner}},
				{"dependentSchemas": object{"k": object{"properties": object{"k": inner}}}},
			},
		}[s.kind]...)
	}
	chosen := pick(g, choices...)
	if g.IntN(2) == 0 {
		chosen["type"] = s.kind
	}
	return chosen
}

// disguised returns a value of a shape as a model might send it.
func (g *generator) disguised(s *shape) any {
	var value any
	switch s.kind {
	case "object":
		members := object{"k": g.disguised(s.inner)}
		if g.IntN(3) == 0 {
			members["K"] = g.disguised(s.inner)
		}
		if !g.complete && g.IntN(6) == 0 {
			delete(members, "k")
		}
		value = members
	case "array":
		items := []any{g.disguised(s.inner), g.disguised(s.inner)}
		if !g.complete && g.IntN(4) == 0 {
			items = items[:g.IntN(2)]
		}
		value = items
	default:
		value = pick(g, scalars[s.kind]...)
	}
	if s.kind == "integer" && g.IntN(4) == 0 {
		value = pick(g, 6.5, 7.5, 98.5)
	}
	switch {
	case !g.complete && g.IntN(12) == 0:
		return nil
	case g.IntN(4) > 0:
		return value
	case value == "7":
		return 7.0
	case s.kind == "string":
		return value
	}
	return encode(value)
}

// readings lists the values of a shape that the tool may take a sent value for.
func readings(s *shape, sent any) []any {
	if text, ok := sent.(string); ok && s.kind != "string" {
		if err := json.Unmarshal([]byte(text), &sent); err != nil {
			panic(err)
		}
	}
	var found []any
	switch s.kind {
	case "object":
		for _, member := range readingsOfKey(s.inner, sent, "k") {
			found = append(found, object{"k": member})
		}
		return found
	case "array":
		items, _ := sent.([]any)
		items = append(slices.Clone(items), nil, nil)
		for _, first := range readings(s.inner, items[0]) {
			for _, second := range readings(s.inner, items[1]) {
				found = append(found, []any{first, second})
			}
		}
		return found
	}
	number, isNumber := sent.(float64)
	switch {
	case sent == nil:
		return scalars[s.kind]
	case isNumber && s.kind == "string":
		return []any{strconv.Itoa(int(number))}
	case isNumber:
		return slices.Compact([]any{math.Floor(number), math.Ceil(number)})
	}
	return []any{sent}
}

func readingsOfKey(s *shape, sent any, key string) []any {
	members, _ := sent.(object)
	found := readings(s, members[key])
	if other, given := members[strings.ToUpper(key)]; given {
		found = slices.Concat(found, readings(s, other))
	}
	return found
}

func encode(v any) string {
	raw, _ := json.Marshal(v)
	return string(raw)
}

type modelRule struct {
	action    string
	condition *jsonschema.Resolved
}

func modelAllows(rules []modelRule, fallback string, value any) bool {
	for _, r := range rules {
		if r.condition.Validate(value) == nil {
			return r.action == "allow"
		}
	}
	return fallback == "allow"
}

func TestACallRunsOnlyIfEveryReadingIsAllowed(t *testing.T) {
	g := &generator{Rand: rand.New(rand.NewPCG(1, 2))}
	seen := map[string]int{}
	for range 150 {
		s := g.shape(2)
		g.complete = g.IntN(2) == 0
		fallback := pick(g, "allow", "deny")
		var written []object
		var rules []modelRule
		for range 1 + g.IntN(2) {
			g.defs = object{}
			condition := g.condition(s, 2)
			condition["$defs"] = g.defs
			var parsed jsonschema.Schema
			rig.Must(t, json.Unmarshal([]byte(encode(condition)), &parsed))
			resolved, err := parsed.Resolve(nil)
			rig.Must(t, err)
			action := pick(g, "allow", "allow", "confirm", "deny")
			rules = append(rules, modelRule{action, resolved})
			written = append(written, object{"tools": "act", "action": action, "when": object{"v": condition}})
		}

		// The first calls are exactly what the tool expects, and the rest are disguised.
		const exact = 4
		var calls []object
		var script []string
		for i := range 16 {
			args := object{"v": g.disguised(s)}
			if i < exact {
				args["v"] = pick(g, readings(s, nil)...)
			} else if g.IntN(6) == 0 {
				args["V"] = g.disguised(s)
			}
			calls = append(calls, args)
			script = append(script, encode(object{"id": fmt.Sprint("c", i), "name": "act", "arguments": args}))
		}
		policy := encode(object{"default": fallback, "rules": written})
		tool := object{"name": "act", "func": "ok", "parameters": object{"type": "object", "properties": object{"v": g.parameter(s)}}}
		layer := "  - " + encode(object{"type": "tools", "config": object{"tools": []any{tool}}})
		plan := mustResolve(t, agent(policy, layer, strings.Join(script, ", ")), "")

		started := map[string]bool{}
		_, err := runner.Run(t.Context(), plan, runner.Request{Prompt: "go", OnEvent: func(e runner.Event) {
			if done, ok := e.Data.(*runner.ToolFinished); ok && done.Content == ran {
				started[done.ID] = true
			}
		}})
		rig.Must(t, err)
		for i, args := range calls {
			refused := func(value any) bool { return !modelAllows(rules, fallback, value) }
			safe := !slices.ContainsFunc(readingsOfKey(s, args, "v"), refused)
			runs := started[fmt.Sprint("c", i)]
			if runs && !safe || i < exact && runs != safe {
				t.Fatalf("ran: %t, every reading is allowed: %t\narguments: %s\npolicy: %s\ntool: %s", runs, safe, encode(args), policy, encode(tool))
			}
			seen[fmt.Sprint(i < exact, runs)]++
		}
	}
	if min(seen["true true"], seen["true false"], seen["false true"], seen["false false"]) < 100 {
		t.Errorf("some case is too rare for the test to show much: %v", seen)
	}
}
