package schema_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/schema"
)

func mustCompile(t testing.TB, source string) *schema.Schema {
	t.Helper()
	compiled, err := schema.Compile([]byte(source))
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return compiled
}

func mustDecode(t testing.TB, source string) any {
	t.Helper()
	value, err := schema.Decode([]byte(source))
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return value
}

func encode(v any) string {
	raw, _ := schema.Encode(v)
	return string(raw)
}

// loop applies itself to any object with the key x, and the compiler does not notice.
const loop = `{"properties":{"x":{"$ref":"#/$defs/b"}},"dependentSchemas":{"x":{"$ref":"#/$defs/b"}},"$defs":{"b":{"$ref":"#"}}}`

func TestRepair(t *testing.T) {
	const (
		optional = `{"type":"object","properties":{"a":{"type":"integer"}}}`
		tagged   = `{"oneOf":[{"properties":{"kind":{"const":"n"},"v":{"type":"integer"}}},{"properties":{"kind":{"const":"s"},"v":{"type":"string"}}}]}`
		refused  = "refused"
	)
	for _, test := range []struct{ name, schema, value, want string }{
		{"an integer", `{"type":"integer"}`, `" -5 "`, `-5`},
		{"a large integer", `{"type":"integer"}`, `"123456789012345678901234567890"`, `123456789012345678901234567890`},
		{"an integer with a point", `{"type":"integer"}`, `"5.0"`, `5`},
		{"a number", `{"type":"number"}`, `"2.50"`, `2.50`},
		{"a boolean", `{"type":"boolean"}`, `"False"`, `false`},
		{"a listed number", `{"enum":["auto",1]}`, `"1"`, `1`},
		{"a word or a number", `{"anyOf":[{"type":"string","enum":["auto"]},{"type":"integer"}]}`, `"5"`, `5`},
		{"null as text", `{"type":["integer","null"]}`, `"null"`, `null`},
		{"inside a quoted list", `{"type":"array","items":{"type":"integer"}}`, `"[\"1\"]"`, `[1]`},
		{"by position", `{"prefixItems":[{"type":"string"}],"items":{"type":"integer"}}`, `["1","1"]`, `["1",1]`},
		{"an optional null", optional, `{"a":null}`, `{}`},
		{"under $ref", `{"$ref":"#/$defs/o","$defs":{"o":` + optional + `}}`, `{"a":null}`, `{}`},
		{"under allOf", `{"allOf":[{},` + optional + `]}`, `{"a":null}`, `{}`},
		{"under anyOf", `{"anyOf":[{"type":"null"},` + optional + `]}`, `{"a":null}`, `{}`},
		{"under items", `{"items":` + optional + `}`, `[{"a":null},{"a":"1"}]`, `[{},{"a":1}]`},
		{"under additionalProperties", `{"additionalProperties":` + optional + `}`, `{"x":{"a":null},"y":null}`, `{"x":{}}`},
		{"under patternProperties", `{"patternProperties":{"^x":` + optional + `}}`, `{"x":{"a":null},"y":null}`, `{"x":{},"y":null}`},
		{"under then", `{"if":{"required":["b"]},"then":` + optional + `}`, `{"a":"1","b":1}`, `{"a":1,"b":1}`},
		{"under dependentSchemas", `{"dependentSchemas":{"b":` + optional + `}}`, `{"a":"1","b":1}`, `{"a":1,"b":1}`},
		{"the branch that is tagged", tagged, `{"kind":"n","v":"5"}`, `{"kind":"n","v":5}`},
		{"a valid neighbour stays", `{"properties":{"a":{"type":"integer"},"b":{"anyOf":[{"type":"integer"},{}]},"c":{"type":["string","null"]}}}`,
			`{"a":"1","b":"1","c":null}`, `{"a":1,"b":"1","c":null}`},

		{"text stays text", `{"type":["string","integer"]}`, `"5"`, `"5"`},
		{"text that fails stays text", `{"anyOf":[{"type":"string","format":"date"},{"type":"integer"}]}`, `"2024"`, refused},
		{"a fraction", `{"type":"integer"}`, `"5.5"`, refused},
		{"perhaps thousands", `{"type":"integer"}`, `"5.000"`, refused},
		{"leading zeros", `{"type":"integer"}`, `"007"`, refused},
		{"an empty text", `{"type":"number"}`, `""`, refused},
		{"a number past the limit", `{"type":"number"}`, `"1e999999999"`, refused},
		{"yes", `{"type":"boolean"}`, `"yes"`, refused},
		{"one", `{"type":"boolean"}`, `1`, refused},
		{"a number for text", `{"type":"string"}`, `5`, refused},
		{"out of range", `{"type":"integer","maximum":3}`, `"5"`, refused},
		{"a required null", `{"required":["a"],"allOf":[` + optional + `]}`, `{"a":null}`, refused},
		{"a null item", `{"items":{"type":"integer"}}`, `[null]`, refused},
		{"an unknown key", `{"additionalProperties":false}`, `{"a":null}`, refused},
		{"branches that disagree", `{"anyOf":[` + optional + `,{"properties":{"b":{"type":"integer"}}}]}`, `{"a":"1","b":"1"}`, refused},
		{"quoting hides no depth", `{"type":"array","items":{"$ref":"#"}}`, `["` + strings.Repeat("[", 101) + strings.Repeat("]", 101) + `"]`, refused},
		{"a loop of references", loop, `{"x":1}`, refused},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := refused
			repaired, err := mustCompile(t, test.schema).Repair(mustDecode(t, test.value))
			if err == nil {
				got = encode(repaired)
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Error(diff, err)
			}
		})
	}
}

func TestRepairReportsOnlyWhatIsLeft(t *testing.T) {
	compiled := mustCompile(t, `{"additionalProperties":{"type":"integer"}}`)
	_, err := compiled.Repair(mustDecode(t, `{"a":null,"b":"1","c":"one"}`))
	if diff := cmp.Diff("c: expected integer, but got string", fmt.Sprint(err)); diff != "" {
		t.Error(diff)
	}
}

// A sample is a schema, a value that fits it, and that value as a careless model sends it.
type sample struct {
	schema         map[string]any
	meant, written any
}

func randomSample(r *rand.Rand, depth int) sample {
	var s sample
	kinds := 7
	if depth == 0 {
		kinds = 3
	}
	switch r.IntN(kinds) {
	case 0:
		text := pick(r, "5", "true", "null", "[1]", "")
		return sample{map[string]any{"type": "string"}, text, text}
	case 1:
		number := json.Number(pick(r, "0", "-7", "9007199254740993"))
		s = sample{map[string]any{"type": pick(r, "integer", "number")}, number, number}
	case 2:
		s = sample{map[string]any{"type": "boolean"}, true, true}
	case 3:
		s = randomSample(r, depth-1)
		s.schema = map[string]any{pick(r, "allOf", "anyOf", "oneOf"): []any{s.schema}}
		return s
	case 4:
		item := randomSample(r, depth-1)
		s = sample{map[string]any{"type": "array", "items": item.schema}, []any{item.meant}, []any{item.written}}
	default:
		named := randomSample(r, depth-1)
		other := randomSample(r, depth-1)
		properties := map[string]any{"named": named.schema, "unused": randomSample(r, 0).schema}
		s = sample{
			schema:  map[string]any{"type": "object", "properties": properties, "additionalProperties": other.schema},
			meant:   map[string]any{"named": named.meant, "other": other.meant},
			written: map[string]any{"named": named.written, "other": other.written, "unused": nil},
		}
	}
	if r.IntN(3) == 0 {
		s.written = encode(s.written)
	}
	return s
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func TestRepairFindsWhatWasMeant(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		s := randomSample(r, 3)
		got, err := mustCompile(t, encode(s.schema)).Repair(s.written)
		if diff := cmp.Diff(s.meant, got); diff != "" {
			t.Fatalf("%s for %s: %v\n%s", encode(s.written), encode(s.schema), err, diff)
		}
	}
}

// randomValue and randomSchema draw on few names and values, so that they often meet.
func randomValue(r *rand.Rand, depth int) any {
	kind := r.IntN(4)
	if depth == 0 || kind < 2 {
		return pick[any](r, nil, true, false, "true", "x", "1", "7", "[1]", json.Number("1"), json.Number("7"), json.Number("6.5"))
	}
	object := map[string]any{}
	array := []any{}
	for range r.IntN(4) {
		member := randomValue(r, depth-1)
		object[pick(r, "a", "a", "b", "c", "A")] = member
		array = append(array, member)
	}
	return pick[any](r, object, array)
}

func randomSchema(r *rand.Rand, depth int) map[string]any {
	inner := func() any {
		if r.IntN(8) == 0 {
			return r.IntN(2) == 0
		}
		return randomSchema(r, depth-1)
	}
	keywords := map[string]func() any{
		"type": func() any {
			return pick[any](r, "integer", "number", "string", "boolean", "array", "object", []string{"string", "integer"}, []string{"null", "number"})
		},
		"const":             func() any { return randomValue(r, 1) },
		"enum":              func() any { return []any{"x", pick[any](r, 1, true, nil, "7")} },
		"minimum":           func() any { return 5 },
		"pattern":           func() any { return "^[x1]" },
		"minItems":          func() any { return 1 },
		"maxContains":       func() any { return 1 },
		"required":          func() any { return []string{"a"} },
		"dependentRequired": func() any { return map[string]any{"a": []string{"b"}} },
	}
	if depth > 0 {
		for _, name := range strings.Fields("not if then else items contains additionalProperties propertyNames unevaluatedItems unevaluatedProperties") {
			keywords[name] = inner
		}
		for _, name := range strings.Fields("allOf anyOf oneOf prefixItems") {
			keywords[name] = func() any { return []any{inner(), inner()} }
		}
		for _, name := range strings.Fields("properties patternProperties dependentSchemas") {
			keywords[name] = func() any { return map[string]any{pick(r, "a", "b"): inner()} }
		}
	}
	names := slices.Sorted(maps.Keys(keywords))
	s := map[string]any{}
	for range 1 + r.IntN(2+depth) {
		name := pick(r, names...)
		s[name] = keywords[name]()
	}
	return s
}

func TestRepairKeepsValidValuesAndIsIdempotent(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	repairs := 0
	for range 600 {
		source := encode(randomSchema(r, 2))
		compiled := mustCompile(t, source)
		for range 30 {
			value := randomValue(r, 2)
			before := encode(value)
			once, err := compiled.Repair(value)
			if encode(value) != before {
				t.Fatalf("%s wrote to %s", source, before)
			}
			if compiled.Validate(value) == nil && (err != nil || encode(once) != before) {
				t.Fatalf("%s changed the valid %s to %s: %v", source, before, encode(once), err)
			}
			if err != nil || encode(once) == before {
				continue
			}
			repairs++
			twice, err := compiled.Repair(once)
			if err != nil || compiled.Validate(once) != nil || !cmp.Equal(once, twice) {
				t.Fatalf("%s made %s of %s, and then %s: %v", source, encode(once), before, encode(twice), err)
			}
		}
	}
	if repairs < 100 {
		t.Errorf("only %d values were repaired, so the test shows little", repairs)
	}
}
