package schema_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/compose/compose/internal/schema"
)

func match(s *schema.Schema, v any) schema.Outcome {
	return s.Match(map[string]any{"v": v}, "v", func(_, _ string) bool { return false })
}

func TestMatch(t *testing.T) {
	// Each of the three lists is a JSON array without its brackets.
	for _, test := range []struct{ condition, holds, undecided, fails string }{
		{`{"type":"integer","minimum":100}`, `100, 1e3`,
			`5000.5, 99.5, "5000", "5000.5", " +5_000 ", "5,000", "$5000", "5000 EUR", "0x100", "５０００", "٥٠٠٠", "1e999", "Infinity", [5000], null`,
			`5, 5.5, "5", "text", "2024-01-01", true, [5], {}`},
		{`{"allOf":[{"type":"integer"},{"minimum":100}]}`, `100`, `5000.5, "5000"`, `5.5, "x"`},
		{`{"type":"number","anyOf":[{"type":"integer","minimum":100}]}`, `100`, `5000.5, "5000.5"`, `"5.5"`},
		{`{"exclusiveMaximum":100}`, `99.9`, `99.99999999999999999999, "5", true, null`, `100`},
		{`{"const":9007199254740992}`, `9007199254740992`, `"9007199254740992"`, `9007199254740993, "9007199254740993"`},
		{`{"const":true}`, `true`, `"true", "TRUE", "yes", "1", 1, [true], ["true"], null`, `false, "false", 0, "maybe", {}`},
		{`{"enum":[42,"all"]}`, `42, 42.0, "all"`, `"42", "042", "4.2e1", ["all"], 42.00000000000000000001`, `41, 42.5, "41", "All", true`},
		{`{"enum":["42",7]}`, `"42", 7`, `42, 42.0, "7"`, `"42.0", 8`},
		{`{"enum":[]}`, ``, `1, null`, ``},
		{`{"not":{"enum":[]}}`, ``, `1, null`, ``},
		{`{"enum":[],"maximum":5}`, ``, `1`, `6`},
		{`{"pattern":"^(?!tmp)"}`, `"home"`, `5, ["home"]`, `"tmpdir"`},
		{`{"propertyNames":{"pattern":"^(?!LD_)"}}`, `{"old_a":1}`, `{"ld_a":1}`, `{"LD_A":1}`},
		{`{"patternProperties":{"^(?!x)":{"maximum":50}},"additionalProperties":false}`, `{"a":5}`, `{"a":"9999"}, {"X":5}`, `{"a":51}, {"x":1}`},
		{`{"anyOf":[{"type":"string"}],"const":"42"}`, `"42"`, `42`, `41`},
		{`{"const":{"force":true}}`, `{"force":true}`, `{"force":"true"}, {"Force":true}, {"force":true,"x":null}, "{\"force\":true}"`, `{"force":false}, {"x":true}`},
		{`{"const":["rm",1]}`, `["rm",1]`, `["rm","1"]`, `["rm",2], ["rm"]`},
		{`{"type":"string","pattern":"^4"}`, `"42"`, `42, ["a","4"]`, `5, "5", ["a"]`},
		{`{"type":"array","contains":{"const":"x"}}`, `["x",null]`, `"x", "[\"x\"]", [null]`, `"y", ["y"], []`},
		{`{"type":["string","number"],"maximum":50}`, `5, "5", "word"`, `"9999"`, `9999`},
		{`{"type":["string","array"],"pattern":"^docs/"}`, `"docs/a", ["docs/a"]`, `["/etc"]`, `"/etc"`},
		{`{"type":["number","null"],"maximum":50}`, `5, null`, `"5"`, `51`},

		{`{"$ref":"#/$defs/small","$defs":{"small":{"maximum":50}}}`, `5`, `"9999", [9999], null`, `9999`},
		{`{"not":{"const":true}}`, `false, "no"`, `"true"`, `true`},
		{`{"if":{"type":"number"},"then":{"maximum":50}}`, `5, "word"`, `"9999"`, `9999`},
		{`{"if":{"minimum":0},"then":{"maximum":50},"else":false}`, `5`, `"9999"`, `-1, 51`},
		{`{"if":{"type":"string"},"then":{"pattern":"^a"},"else":{"maximum":50}}`, `"a", 5`, `true`, `"b", 51`},
		{`{"anyOf":[{"type":"string","pattern":"^a"},{"type":"number","maximum":50}]}`, `"a", 5`, `"5"`, `"9999", 51`},
		{`{"oneOf":[{"type":"string","minLength":1},{"type":"number","maximum":50},{"type":"null"}]}`, `"a", "5", 5, null`, `51`, `{}`},
		{`{"oneOf":[{"required":["a"]},{"required":["b"]}]}`, `{"a":1}`, `{"a":1,"B":1}`, `{"a":1,"b":1}, {}`},

		{`{"properties":{"size":{"maximum":50}}}`, `{"size":1}, {"size":1,"Size":2}`,
			`{}, {"size":null}, {"Size":1}, {"size":1,"SIZE":99}, {"size":99,"Size":1}, {"size":1,"ſıze":99}`, `{"size":99}`},
		{`{"properties":{"force":false}}`, `{}`, `{"Force":true}`, `{"force":true}`},
		{`{"not":{"required":["force"]}}`, `{}`, `{"Force":true}, {"force":null}, "{\"force\":true}"`, `{"force":true}`},
		{`{"properties":{"a":{"const":1}},"additionalProperties":false}`, `{"a":1}`, `{"A":1}, {"a":1,"A":1}`, `{"a":1,"b":1}`},
		{`{"additionalProperties":{"maximum":50}}`, `{}, {"a":5}`, `{"a":"9999"}, "x"`, `{"a":51}`},
		{`{"patternProperties":{"^max_":{"maximum":50}}}`, `{"max_a":5,"b":99}`, `{"max_a":"9999"}, {"MAX_a":99}, {"max_a":99,"MAX_a":1}`, `{"max_a":51}`},
		{`{"propertyNames":{"not":{"enum":["Cookie"]}}}`, `{"Accept":1}`, `{"cookie":1}`, `{"Cookie":1}`},
		{`{"propertyNames":{"not":{"pattern":"^LD_"}}}`, `{"old_a":1}`, `{"ld_a":1}`, `{"LD_A":1}`},
		{`{"propertyNames":{"not":{"pattern":"[A-Z]"}}}`, `{"a":1}`, ``, `{"A":1}`},
		{`{"dependentRequired":{"force":["ticket"]}}`, `{}, {"force":1,"ticket":1}`, `{"Force":1}, {"force":1,"ticket":null}`, `{"force":1}`},
		{`{"dependentSchemas":{"n":{"properties":{"n":{"maximum":50}}}}}`, `{}, {"n":5}`, `{"n":"9999"}, {"N":9999}`, `{"n":51}`},
		{`{"allOf":[{"properties":{"a":true}}],"unevaluatedProperties":{"maximum":50}}`, `{"a":99,"b":5}`, `{"b":"9999"}`, `{"b":51}`},
		{`{"anyOf":[true,{"properties":{"a":{"maximum":50}}}],"unevaluatedProperties":false}`, `{"a":5}`, `{"a":"9999"}`, `{"a":51}`},

		{`{"prefixItems":[{"const":"git"},{"const":"status"}]}`, `["git","status"], ["git","status","-s"]`, `["git"], [], ["git",null], "git"`, `["ls"], ["git","push"]`},
		{`{"prefixItems":[{"const":"ls"},{"const":"-l"}],"minItems":1}`, `["ls"], ["ls","-l"]`, ``, `[]`},
		{`{"prefixItems":[true],"unevaluatedItems":{"maximum":50}}`, `[], [99,5]`, `[1,"9999"]`, `[1,51]`},
		{`{"contains":{"const":1},"maxContains":1}`, `[1,2]`, `[1,"1"], ["1"]`, `[1,1], [2]`},
		{`{"$schema":"http://json-schema.org/draft-07/schema#","items":[{"const":1},{"const":2}],"additionalItems":{"maximum":50}}`,
			`[1,2,3]`, `[1], [1,2,"9999"]`, `[1,2,51]`},
		{`{"type":"array","contains":{"anyOf":[{"const":"x"},{"$ref":"#"}]}}`, `[["x"]]`, `"x"`, `["y"], "y"`},
		{`{"$dynamicRef":"#/$defs/small","$defs":{"small":{"maximum":50}}}`, ``, `"9999", 5`, ``},
		{loop, ``, `{"x":1}`, ``},
	} {
		condition := mustCompile(t, test.condition)
		for want, values := range map[schema.Outcome]string{schema.Holds: test.holds, schema.Undecided: test.undecided, schema.Fails: test.fails} {
			for _, value := range mustDecode(t, "["+values+"]").([]any) {
				if got := match(condition, value); got != want {
					t.Errorf("%s for %s: got %v, want %v", test.condition, encode(value), got, want)
				}
			}
		}
	}
}

func TestAMatchThatWouldTakeForEverIsUndecided(t *testing.T) {
	condition := mustCompile(t, `{"allOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"}}]}`)
	value := mustDecode(t, strings.Repeat("[", 60)+strings.Repeat("]", 60))
	if got := match(condition, value); got != schema.Undecided {
		t.Errorf("got %v", got)
	}
}

func TestADecidedMatchAgreesWithValidation(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 6))
	seen := map[schema.Outcome]int{}
	for range 500 {
		source := encode(randomSchema(r, 1+r.IntN(3)))
		condition := mustCompile(t, source)
		for range 30 {
			value := randomValue(r, 2)
			got := match(condition, value)
			seen[got]++
			err := condition.Validate(value)
			if got != schema.Undecided && (got == schema.Holds) != (err == nil) {
				t.Fatalf("%s %v for %s, but validation says %v", source, got, encode(value), err)
			}
		}
	}
	if min(seen[schema.Holds], seen[schema.Undecided], seen[schema.Fails]) < 1000 {
		t.Errorf("some outcome is too rare for the test to show much: %v", seen)
	}
}

func BenchmarkRepairAndMatch(b *testing.B) {
	rows := mustCompile(b, `{"items":{"properties":{"n":{"type":"integer","maximum":50},"note":{"type":"string"}}}}`)
	for _, size := range []int{1000, 10_000} {
		value := mustDecode(b, "["+strings.Repeat(`{"n":"5","note":null},`, size)+"{}]")
		b.Run(fmt.Sprint("repair/", size), func(b *testing.B) {
			for b.Loop() {
				if _, err := rows.Repair(value); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(fmt.Sprint("match/", size), func(b *testing.B) {
			for b.Loop() {
				match(rows, value)
			}
		})
	}
}
