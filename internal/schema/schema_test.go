package schema_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/testkit/rig"
)

// verdict returns the first error on the way from a schema to a checked value.
func verdict(source, value string) string {
	compiled, err := schema.Compile([]byte(source))
	if err != nil {
		return "schema: " + err.Error()
	}
	decoded, err := schema.Decode([]byte(value))
	if err == nil {
		err = compiled.Validate(decoded)
	}
	if err != nil {
		return err.Error()
	}
	return "valid"
}

func TestValidate(t *testing.T) {
	nested := func(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }
	for _, test := range []struct{ schema, value, want string }{
		{`{"minimum":1}`, "1e400", "valid"},
		{`{"minimum":1}`, "1e401", "the number 1e401 is out of range: its length or its exponent passes 400"},
		{`{"minimum":1}`, "1e-99999999999999999999", "the number 1e-99999999999999999 is out of range: its length or its exponent passes 400"},
		{`{"minimum":1e9999999}`, "1", "schema: the number 1e9999999 is out of range: its length or its exponent passes 400"},
		{`{"const":9007199254740993}`, "9007199254740992", `value must be "9007199254740993"`},
		{`{"format":"date"}`, `"2024-02-30"`, "'2024-02-30' is not valid 'date'"},
		{`{"pattern":"(?=a)"}`, `"a"`, "valid"},
		{`{"items":{"$ref":"#"}}`, nested(101), "valid"},
		{`{"items":{"$ref":"#"}}`, nested(102), "the value is nested more than 100 levels deep"},
		{`{"$ref":"#"}`, "1", "schema: infinite loop #/$ref"},
		{`{"$schema":"http://json-schema.org/draft-07/schema#","items":[{"type":"string"}]}`, "[1]", "0: expected string, but got number"},
		{`{}`, "{", "not valid JSON: unexpected end of JSON input"},
		{`{"items":false}`, "[1,1,1,1,1,1,1,1,1,1,1]", "0: not allowed; 1: not allowed; 10: not allowed; 2: not allowed; 3: not allowed; " +
			"4: not allowed; 5: not allowed; 6: not allowed; 7: not allowed; 8: not allowed; and 1 more"},
	} {
		rig.Equal(t, verdict(test.schema, test.value), test.want)
	}
}

func TestReferencesReadNoFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "other.json")
	rig.Equal(t, os.WriteFile(path, []byte("{}"), 0o600), nil)
	for _, source := range []string{`{"$ref":"file://%s"}`, `{"$ref":"%s"}`, `{"$schema":"file://%s"}`} {
		if got := verdict(fmt.Sprintf(source, filepath.ToSlash(path)), "1"); !strings.HasSuffix(got, "only references that start with # are followed") {
			t.Errorf("%s: %s", source, got)
		}
	}
}

func TestReasonsComeInOneOrder(t *testing.T) {
	const source = `{"properties":{"a":{"type":"string"},"b/c":{"type":"string"}},"required":["d"],"additionalProperties":false}`
	for range 50 {
		rig.Equal(t, verdict(source, `{"z":1,"b/c":1,"y":1,"a":1,"x":1}`), "unknown properties: 'x', 'y', 'z'; missing properties: 'd'; "+
			"a: expected string, but got number; b/c: expected string, but got number")
	}
}

func TestWhatAPersonTypedIsCoerced(t *testing.T) {
	compiled, _ := schema.Compile([]byte(`{"$defs":{"list":{"type":"array","items":{"type":"integer"}}},"properties":{
		"list":{"$ref":"#/$defs/list"},"either":{"type":["string","array"]},"flag":{"type":"boolean"},"text":{"type":"string"}}}`))
	given, _ := schema.Decode([]byte(`{"either":"[1]","flag":"yes","list":"[\"1\",20.00,2.50]","text":1.10}`))
	rig.Equal(t, schema.Text(compiled.Coerce(given)), `{"either":"[1]","flag":true,"list":[1,20,2.50],"text":"1.10"}`)
}

func TestUnknownKeywords(t *testing.T) {
	var got []string
	for _, flaw := range schema.UnknownKeywords([]byte(`{"x-a":1,"default":{"b":1},"properties":{"c":{"anyOf":[{},{"minlength":1}]}},"colour":1}`)) {
		got = append(got, flaw.Error())
	}
	rig.Equal(t, got, []string{
		`properties.c.anyOf.1.minlength: not a JSON Schema keyword, so it checks nothing; did you mean "minLength"?`,
		"colour: not a JSON Schema keyword, so it checks nothing",
	})
}

func TestWithoutKeepsTheOrder(t *testing.T) {
	got := schema.Without([]byte(`{"required":["z","m"],"properties":{"z":{},"m":{},"a":{"properties":{"m":{}}}}}`), func(name string) bool { return name == "m" })
	rig.Equal(t, string(got), `{"required":["z"],"properties":{"z":{},"a":{"properties":{"m":{}}}}}`)
}

func TestWrapKeepsReferences(t *testing.T) {
	wrapped := string(schema.Wrap([]byte(`{"type":"array","items":{"$ref":"#/$defs/item"},"$defs":{"item":{"anyOf":[{"const":1},{"$ref":"#"}]}}}`), "value"))
	rig.Equal(t, verdict(wrapped, `{"value":[1,[1,[]]]}`), "valid")
	rig.Equal(t, verdict(wrapped, `{"value":[{"value":[]}]}`), `value.0: value must be "1"; value.0: expected array, but got object`)
}

func TestEncodesAsComparesTheExactBytes(t *testing.T) {
	rig.Equal(t, schema.EncodesAs("a<\n", []byte(`"a<\n"`)), true)
	for _, raw := range []string{`"a\u003c\n"`, `"a<"`, `"a<\n" `, ``} {
		if schema.EncodesAs("a<\n", []byte(raw)) {
			t.Errorf("%s passes for the text", raw)
		}
	}
}
