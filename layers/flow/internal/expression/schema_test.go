package expression

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const treeSchema = `{
	"$ref": "#/$defs/a~1node",
	"$defs": {"a/node": {"properties": {
		"name": {"type": "string"},
		"parent": {"anyOf": [{"$ref": "#/$defs/a~1node"}, {"type": "null"}]},
		"children": {"items": {"$ref": "#"}}
	}}}
}`

const shapeSchema = `{
	"properties": {"id": {"type": "integer"}},
	"oneOf": [
		{"properties": {"kind": {"const": "circle"}, "radius": {"type": "number"}}},
		{"properties": {"kind": {"const": "label"}, "text": {"type": "string"}}}
	]
}`

// outcome returns the first problem of an expression in which x has a schema's
// type, or else the expression's type.
func outcome(t *testing.T, schema, source string) string {
	t.Helper()
	scope := Object("", map[string]Field{"x": {Type: FromSchema([]byte(schema))}})
	got, problems := compile(t, "${"+source+"}").Check(scope)
	if len(problems) > 0 {
		return problems[0].Message
	}
	return got.String()
}

func TestTypesFromSchemas(t *testing.T) {
	tests := map[string][]struct{ schema, source, want string }{
		"what is not understood is any value": {
			{``, `x`, "any value"},
			{`true`, `x.a`, "any value"},
			{`{"type": "decimal"}`, `x`, "any value"},
			{`{"$ref": "other.json"}`, `x.a`, "any value"},
			{`{"$ref": "#/missing"}`, `x.a`, "any value"},
			{`{"$ref": "#"}`, `x.a`, "any value"},
			{`{"type": "array", "prefixItems": [{"type": "number"}], "items": {"type": "string"}}`, `x[0]`, "any value"},
		},
		"null is allowed in three ways": {
			{`{"type": ["integer", "null"]}`, `x`, "a number or null"},
			{`{"type": "string", "nullable": true}`, `x`, "a string or null"},
			{`{"anyOf": [{"type": "boolean"}, {"type": "null"}]}`, `x`, "a boolean or null"},
		},
		"enums": {
			{`{"enum": ["a", 1, null, [], {}]}`, `x`, "a string or a number or a list or an object or null"},
			{`{"enum": [5000.0]}`, `x == 5000`, "a boolean"},
			{`{"const": true}`, `x == false`, "x is never false; expected one of: true"},
			{`{"anyOf": [{"enum": ["a"]}, {"type": "string"}]}`, `x == 'b'`, "a boolean"},
		},
		"an object has the fields that it lists or allows": {
			{`{"type": "object"}`, `x.a`, "any value"},
			{`{"properties": {"a": {}}}`, `x.other`, `unknown field "other" in x; expected one of: a`},
			{`{"properties": {"a": {}}, "required": ["b"]}`, `x.b`, "any value"},
			{`{"properties": {"a": {}}, "additionalProperties": true}`, `x.b`, "any value"},
			{`{"properties": {"a": {}}, "patternProperties": {"^b": {}}, "additionalProperties": false}`, `x.b`, "any value"},
			{`{"properties": {"a": {}}, "if": {}, "then": {"properties": {"b": {}}}}`, `x.b`, "any value"},
			{`{"type": "object", "additionalProperties": {"type": "number"}}`, `x.b`, "a number"},
		},
		"allOf joins": {
			{`{"allOf": [{"properties": {"a": {"type": "string"}}}, {"properties": {"b": {"type": "string"}}}]}`, `x.a + x.b`, "a string"},
			{`{"allOf": [{"type": ["string", "number"]}, {"type": ["number", "null"]}]}`, `x`, "a number"},
			{`{"allOf": [{"properties": {"a": {"type": "number"}, "b": {"$ref": "#/allOf/0/properties/a"}}}]}`, `x.b`, "a number"},
		},
		"a field of any branch can be read": {
			{shapeSchema, `x.kind == 'circle' ? x.radius + x.id : len(x.text)`, "a number"},
			{shapeSchema, `x.kind == 'lable'`, `x.kind is never "lable"; did you mean "label"?`},
			{shapeSchema, `x.radios`, `unknown field "radios" in x; did you mean "radius"?`},
		},
		"a schema may refer to itself": {
			{treeSchema, `x.children[0].parent.parent?.children[1].name`, "a string"},
			{treeSchema, `x.parent.parent.nam`, `unknown field "nam" in x.parent.parent; did you mean "name"?`},
			{treeSchema, `[x, date(x.name)][0]`, "an object"},
			{`{"type": "array", "items": {"$ref": "#"}}`, `flatten(x)[0]`, "any value"},
		},
	}
	for name, cases := range tests {
		t.Run(name, func(t *testing.T) {
			for _, c := range cases {
				if got := outcome(t, c.schema, c.source); got != c.want {
					t.Errorf("%s in %s\n got %s\nwant %s", c.source, c.schema, got, c.want)
				}
			}
		})
	}
}

func TestASchemaWhoseReferencesMultiplyIsReadWithinTheLimit(t *testing.T) {
	for _, keyword := range []string{"allOf", "anyOf"} {
		var definitions []string
		for i := range 30 {
			definitions = append(definitions, fmt.Sprintf(
				`"%d": {"properties": {"a": {"$ref": "#"}}, "%s": [{"$ref": "#/$defs/%d"}, {"$ref": "#/$defs/%[3]d"}]}`, i, keyword, i+1))
		}
		schema := `{"$ref": "#/$defs/0", "$defs": {` + strings.Join(definitions, ",") + `}}`
		if got := outcome(t, schema, `x.a.b`); got != "any value" {
			t.Errorf("%s: got %s", keyword, got)
		}
	}
}

func TestFitsComparesTwoSchemas(t *testing.T) {
	tests := []struct {
		got, want string
		problems  []Problem
	}{
		{treeSchema, treeSchema, nil},
		{shapeSchema, `{"properties": {"radius": {"type": "number"}}, "required": ["radius"]}`, nil},
		{`{"type": ["string", "number"]}`, `{"type": "number"}`, nil},
		{treeSchema, `{"properties": {"parent": {"properties": {"name": {"type": "number"}}}}}`, []Problem{{Message: "parent.name must be a number, not a string"}}},
		{`{"enum": ["a", "b"]}`, `{"enum": ["yes"]}`, []Problem{{Message: `the value cannot be "a"; expected one of: yes`}}},
		{`{"type": ["string", "null"]}`, `{"type": ["number", "null"]}`, []Problem{{Message: "the value must be a number or null, not a string"}}},
	}
	for _, test := range tests {
		problems := Fits(FromSchema([]byte(test.got)), FromSchema([]byte(test.want)))
		if diff := cmp.Diff(test.problems, problems); diff != "" {
			t.Errorf("%s as %s: %s", test.got, test.want, diff)
		}
	}
}
