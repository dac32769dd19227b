package openapi_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func FuzzADocumentGivesValidToolsOrAnErrorWithAPlace(f *testing.F) {
	shop, err := os.ReadFile("../../examples/compositions/apis/shop.yaml")
	rig.Must(f, err)
	f.Add(shop)
	for _, document := range []string{
		operation("get", "/p/{v}", "parameters: [{name: v, in: path, style: matrix, explode: true}, {name: v, in: query, content: {application/json: {}}}]"),
		operation("put", "/p", "security: [{k: []}], parameters: [{$ref: '#/x/0'}]") +
			", x: [{name: c, in: cookie, schema: {enum: [1]}}], components: {securitySchemes: {k: {type: apiKey, in: header, name: K}}}",
		operation("post", "/p", jsonBody(ref("A"))) + `, components: {schemas: {
			A: {allOf: [` + ref("B") + `, {required: [id, a], additionalProperties: false}], nullable: true},
			B: {properties: {id: {readOnly: true}, a: {items: ` + ref("A") + `}, n: {oneOf: [{minimum: 0, exclusiveMinimum: true}, {pattern: "^a"}]}}}}}`,
	} {
		f.Add([]byte("{openapi: 3.0.3, " + document + "}"))
	}
	source := rig.Spec([]string{`{type: openapi, config: {document: api.yaml, base_url: "http://127.0.0.1"}}`})
	registry := rig.Registry()
	f.Fuzz(func(t *testing.T, document []byte) {
		s, err := spec.LoadFS(fstest.MapFS{"s.yaml": {Data: []byte(source)}, "api.yaml": {Data: document}}, "s.yaml")
		rig.Must(t, err)
		plan, err := compositor.Resolve(s, registry)
		if err != nil {
			// A mistake must be found in the document, and not in a tool that was made of it.
			problems, _ := errors.AsType[spec.Problems](err)
			if len(problems) == 0 || slices.ContainsFunc(problems, func(p spec.Problem) bool { return !strings.HasPrefix(p.Path, "layers[0].config") }) {
				t.Errorf("an error that is not placed in the layer's config: %v", err)
			}
			return
		}
		defer plan.Close()
		for _, tool := range runner.DeclaredTools(plan) {
			if _, err := schema.Compile(tool.Parameters); err != nil {
				t.Errorf("the tool %s has the parameters %s: %v", tool.Name, tool.Parameters, err)
			}
		}
	})
}
