package schema_test

import (
	"testing"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/testkit/rig"
)

func TestAForeignSchemaRefusesOnlyWhatItsOwnerMust(t *testing.T) {
	const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#",`
	for _, test := range []struct{ schema, taken, refused string }{
		{`{"type":"string","format":"date-time"}`, `"2027-03-01T09:30:00"`, `1`},
		{`{` + draft7 + `"type":"string","format":"email","contentEncoding":"base64","contentMediaType":"application/json"}`, `"é"`, `1`},
		{`{"type":"string","pattern":"^\\w+ \\d$"}`, `"Größe ٣"`, `1`},
		{`{"type":"string","pattern":"^(?P<a>x)(?P=a)"}`, `"xx"`, `1`},
		{`{"pattern":"^[a-c]+$"}`, `"aBC"`, `"d"`},
		{`{"pattern":"^[^a]$"}`, `"A"`, `"a"`},
		{`{"type":"string","not":{"pattern":"^a"}}`, `"A"`, `1`},
		{`{"type":"number","multipleOf":0.1}`, `0.30000000000000004`, `"a"`},
		{`{"multipleOf":5}`, `10`, `11`},
		{`{"type":"string","enum":[]}`, `"a"`, `1`},
		{`{"properties":{"format":{"type":"string"},"pattern":{"const":{"format":"a"}}}}`, `{"pattern":{"format":"a"}}`, `{"format":1}`},
		{`{"patternProperties":{"^\\w+$":{},"^n":{"type":"integer"}},"additionalProperties":false}`, `{"é":1}`, `{"n":"a"}`},
		{`{"type":"object","allOf":[{"patternProperties":{"^\\w+$":{}}}],"unevaluatedProperties":false}`, `{"a":1}`, `1`},

		// Leaving a keyword out must not make another refuse more.
		{`{"oneOf":[{"type":"string","format":"date"},{"type":"string","format":"email"}]}`, `"2027-03-01"`, `1`},
		{`{"oneOf":[{"type":"integer"}],"properties":{"a":{"$ref":"#/oneOf/0"}},"anyOf":[{"minimum":1}]}`, `1`, `0`},
		{`{"type":"string","not":{"format":"email"}}`, `"a"`, `1`},
		{`{"type":"string","not":{"$ref":"#/$defs/a"},"$defs":{"a":{"pattern":"^\\d"}}}`, `"a"`, `1`},
		{`{"not":{"const":"a"}}`, `"b"`, `"a"`},
		{`{"type":"string","if":{"format":"date"},"then":{"maxLength":1}}`, `"word"`, `1`},
		{`{"if":{"type":"string"},"then":{"format":"date","maxLength":1}}`, `"w"`, `"word"`},
		{`{"contains":{"format":"date"},"maxContains":1}`, `["2027-03-01","a"]`, `[]`},
	} {
		compiled, err := schema.CompileForeign([]byte(test.schema))
		rig.Must(t, err)
		if err := compiled.Validate(mustDecode(t, test.taken)); err != nil {
			t.Errorf("%s refuses %s: %v", test.schema, test.taken, err)
		}
		if compiled.Validate(mustDecode(t, test.refused)) == nil {
			t.Errorf("%s takes %s", test.schema, test.refused)
		}
	}
}

func TestNearMissesAreRepairedForAForeignChoice(t *testing.T) {
	compiled, err := schema.CompileForeign([]byte(`{"oneOf":[{"properties":{"n":{"type":"integer"}},"type":"object"},{"type":"null"}]}`))
	rig.Must(t, err)
	repaired, err := compiled.Repair(mustDecode(t, `{"n":"5"}`))
	rig.Must(t, err)
	rig.Equal(t, encode(repaired), `{"n":5}`)
}
