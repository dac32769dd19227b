package openapi_test

import (
	"strings"
	"testing"
)

func TestAPickThatTheReplyCannotHaveGetsAWarning(t *testing.T) {
	const order = `{$ref: "#/components/schemas/Order"}`
	document := operation("get", "/orders", `responses: {"200": {content: {application/json: {schema: {type: array, items: `+order+`}}}}}`) +
		`, components: {schemas: {Order: {allOf: [{properties: {cents: {type: integer}}}], properties: {` +
		`parent: {anyOf: [` + order + `, {type: "null"}]}, any: {}, lost: {$ref: "#/nothing"}, ` +
		`tags: {properties: {a: {}}, additionalProperties: true}}}}}`
	for path, isWrong := range map[string]bool{
		"cnets": true, "parent.parent.cnets": true, "0.cnets": true,
		"cents": false, "parent.cents": false, "any.x": false, "lost.x": false, "tags.x": false, "*.cents": false,
	} {
		said := strings.Join(warningsOf(files(somewhere+`, pick: {op: ["`+path+`"]}`, document).Plan(t)), "\n")
		suggests := strings.Contains(said, `no field "cnets"`) && strings.Contains(said, `"cents"`)
		if isWrong && !suggests || !isWrong && said != "" {
			t.Errorf("%s: got %q", path, said)
		}
	}
}

func TestAShellsVariableInAHeaderGetsAWarning(t *testing.T) {
	for value, isWrong := range map[string]bool{"$SHOP_TOKEN": true, "Bearer $TOKEN": true, "$5": false} {
		plan := files(somewhere+`, headers: {X-Key: "`+value+`"}`, operation("get", "/", "")).Plan(t)
		if said := strings.Join(warningsOf(plan), "\n"); strings.Contains(said, "${env.NAME}") != isWrong {
			t.Errorf("%s: got %q", value, said)
		}
	}
}
