package openapi_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/testkit/rig"
)

func ref(name string) string { return `{$ref: "#/components/schemas/` + name + `"}` }

// parametersOf returns the schema of a tool whose body is the schema A of the given ones.
func parametersOf(t *testing.T, schemas string) []byte {
	t.Helper()
	document := operation("post", "/p", jsonBody(ref("A"))) + ", components: {schemas: {" + schemas + "}}"
	_, tools := toolsOf(files(`base_url: "http://shop.example"`, document).Plan(t))
	return tools["op"].Parameters
}

// checkBodies checks that a tool takes and refuses the given values of its body.
func checkBodies(t *testing.T, parameters []byte, taken, refused []string) {
	t.Helper()
	compiled, err := schema.Compile(parameters)
	rig.Must(t, err)
	validate := func(body string) error {
		args, err := schema.Decode([]byte(`{"body": ` + body + `}`))
		rig.Must(t, err)
		return compiled.Validate(args)
	}
	for _, body := range taken {
		if err := validate(body); err != nil {
			t.Errorf("%s is refused by %.1000s: %v", body, parameters, err)
		}
	}
	for _, body := range refused {
		if validate(body) == nil {
			t.Errorf("%s is taken by %.1000s", body, parameters)
		}
	}
}

func TestSchemasAreNoStricterThanTheirService(t *testing.T) {
	for name, c := range map[string]struct{ schemas, taken, refused string }{
		"nullable":              {`A: {type: string, enum: [a], nullable: true}`, `"a" null`, `"b" 1`},
		"a nullable reference":  {`A: {nullable: true, allOf: [` + ref("B") + `]}, B: {type: integer}`, `1 null`, `"a"`},
		"a nullable choice":     {`A: {nullable: true, oneOf: [{type: integer}, {type: string}]}`, `1 null`, `true`},
		"the types of 3.1":      {`A: {type: [integer, null], exclusiveMaximum: 3}`, `2 null`, `3 "a"`},
		"a bound with a flag":   {`A: {type: number, minimum: 0, exclusiveMinimum: true, maximum: 1, exclusiveMaximum: false}`, `0.5 1`, `0 2`},
		"a format":              {`A: {type: string, format: date-time}`, `"2027-01-01T10:00"`, `1`},
		"a pattern":             {`A: {pattern: "^[a-c]+$"}`, `"abc"`, `"d"`},
		"a lookahead":           {`A: {type: string, pattern: "^(?!x)"}`, `"x"`, `1`},
		"another alphabet":      {`A: {type: string, pattern: '^\w+$'}`, `"café"`, `1`},
		"a list with no quotes": {`A: {type: string, enum: [1.0, true]}`, `"1.0" "true"`, `1.0 "2"`},
		"a list of other type":  {`A: {type: array, enum: [a, b]}`, `["a"]`, `"a"`},
		"malformed keywords":    {`A: {type: object, required: true, minLength: -1, properties: {a: {type: file, multipleOf: 0, items: 3}}}`, `{"a":1}`, `1`},
		"overlapping branches":  {`A: {oneOf: [{type: number}, {type: integer}]}`, `1`, `"a"`},
		"keywords as names":     {`A: {properties: {nullable: {type: integer}, "a/b %": {type: integer}}}`, `{"nullable":1}`, `{"nullable":null}`},
		"a closed object":       {`A: {properties: {a: {}}, additionalProperties: false}`, `{"a":1}`, `{"b":1}`},
		"a closed base": {
			`A: {allOf: [` + ref("B") + `, {properties: {b: {type: integer}}, additionalProperties: false}]}, B: {properties: {a: {}}, additionalProperties: false}`,
			`{"a":1,"b":1}`, `{"b":"x"}`,
		},
		"readOnly": {
			`A: {allOf: [` + ref("B") + `, {required: [id, name]}]}, B: {required: [id], properties: {id: ` + ref("C") + `}}, C: {readOnly: true}`,
			`{"name":1}`, `{"id":1}`,
		},
		"a tree": {
			`A: {type: object, properties: {parts: {type: array, items: ` + ref("A") + `}}}`,
			`{"parts":[{"parts":[]}]}`, `{"parts":[{"parts":[1]}]}`,
		},
		"a base that lists its kinds": {
			`A: {type: object, oneOf: [` + ref("B") + `]}, B: {allOf: [` + ref("A") + `, {required: [b]}]}`,
			`{"b":1}`, `{}`,
		},
		"references in a ring": {`A: {type: object, properties: {b: ` + ref("B") + `}}, B: ` + ref("C") + `, C: ` + ref("B"), `{"b":1}`, `1`},
	} {
		t.Run(name, func(t *testing.T) {
			checkBodies(t, parametersOf(t, c.schemas), strings.Fields(c.taken), strings.Fields(c.refused))
		})
	}
}

func TestASchemaHasOnlyWhatItReaches(t *testing.T) {
	got := parametersOf(t, `A: {type: object, xml: {name: a}, properties: {id: {readOnly: true}, at: `+ref("Time")+`, from: `+ref("Place")+`, to: `+ref("Place")+`}}, `+
		`Time: {type: string, description: When., format: date, example: 2027-01-01}, Place: {type: string}, Other: {$ref: nowhere.yaml}`)
	rig.Equal(t, string(got), `{"type":"object","properties":{"body":{"type":"object","properties":{`+
		`"at":{"description":"When.\nFormat: date","type":"string","examples":["2027-01-01"]},`+
		`"from":{"$ref":"#/$defs/Place"},"to":{"$ref":"#/$defs/Place"}}}},"additionalProperties":false,"$defs":{"Place":{"type":"string"}}}`)
}

// chain returns the schema A and a chain of further ones. In link, NEXT is the one that follows.
func chain(length int, link string) string {
	schemas := []string{"A: {type: object, properties: {a: " + ref("S0") + "}}", fmt.Sprintf("S%d: {type: object}", length)}
	for i := range length {
		schemas = append(schemas, fmt.Sprintf("S%d: %s", i, strings.ReplaceAll(link, "NEXT", ref(fmt.Sprint("S", i+1)))))
	}
	return strings.Join(schemas, ", ")
}

func TestReferencesDoNotMultiply(t *testing.T) {
	for name, schemas := range map[string]string{
		"twice at each level":    chain(60, "{type: object, properties: {a: NEXT, b: NEXT}}"),
		"twice for one value":    chain(60, "{type: object, allOf: [NEXT, NEXT]}"),
		"a wide choice":          chain(1, "{type: object, anyOf: ["+strings.Repeat("NEXT, ", 1500)+"]}"),
		"once, and far down":     chain(300, "{type: object, properties: {a: NEXT}}"),
		"far more than is shown": chain(1000, "{type: object, description: "+strings.Repeat("long ", 200)+", properties: {a: NEXT}}"),
	} {
		t.Run(name, func(t *testing.T) {
			parameters := parametersOf(t, schemas)
			if len(parameters) > min(2*len(schemas), 200<<10) {
				t.Errorf("%d bytes of schemas have become %d", len(schemas), len(parameters))
			}
			checkBodies(t, parameters, []string{`{"a":{"a":{}}}`}, []string{`{"a":1}`})
		})
	}
}

// randomSchema puts keywords and values together with no regard for what fits.
func randomSchema(random *rand.Rand, depth int) string {
	keywords := strings.Fields(`type enum const nullable readOnly required properties additionalProperties items prefixItems
		allOf anyOf oneOf not minimum exclusiveMinimum maxLength multipleOf pattern format default example description $id`)
	values := []string{
		"true", "false", "null", "0", "-1", "1.5", "1e999", "string", "array", `"("`, `""`, "[]", "{}", "[a, a]", "[string, string, 1]",
		ref("A"), ref("B"), "[" + ref("A") + ", " + ref("C") + "]",
	}
	if depth > 0 {
		inner := randomSchema(random, depth-1)
		values = append(values, inner, inner, "["+inner+", "+ref("B")+"]", `{"": `+inner+`, "$ref": {}, "~0/#%": `+ref("C")+`}`)
	}
	var members []string
	for _, i := range random.Perm(len(keywords))[:6] {
		members = append(members, keywords[i]+": "+values[random.IntN(len(values))])
	}
	return "{" + strings.Join(members, ", ") + "}"
}

func TestAnySchemaBecomesAValidOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		schemas := fmt.Sprintf("A: %s, B: %s, C: %s", randomSchema(random, 2), randomSchema(random, 2), randomSchema(random, 1))
		compiled, err := schema.Compile(parametersOf(t, schemas))
		rig.Must(t, err)
		// A reference that leads back to the same value shows only now.
		if err := compiled.Validate(map[string]any{"body": []any{"a"}}); err != nil && strings.Contains(err.Error(), "loop") {
			t.Fatalf("%s: %v", schemas, err)
		}
	}
}
