package openapi_test

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

const (
	somewhere = `base_url: "http://shop.example"`
	orders    = `paths: {"/orders/{id}": {get: {operationId: orders/get, parameters: [{name: tenant, in: query}]}, ` +
		`put: {operationId: orders/put}}, /health: {head: {operationId: health}}}`
)

func TestEachOperationHasAName(t *testing.T) {
	serve(t, echo)
	long := strings.Repeat("very_", 20)
	document := `paths: {"/a/{id}": {get: {}, put: {operationId: twice}, post: {operationId: twice}}, /a/id: {get: {}}, ` +
		`/b: {get: {operationId: ` + long + `b}, put: {operationId: ` + long + `c}}, /c: {$ref: "#/x-item"}}, x-item: {get: {operationId: get_a_id}}`
	plan := files(atAPI+", prefix: s_", document, "s_"+long+"c {}").Plan(t)
	names, _ := toolsOf(plan)
	rig.Equal(t, names, []string{"s_get_a_id_2", "s_twice", "s_post_a_id", "s_get_a_id_3", "s_" + long + "b", "s_" + long + "c", "s_get_a_id"})
	rig.Equal(t, warningsOf(plan), []string{`an earlier operation has the id "twice", so this one is named "post_a_id" (POST /a/{id})`})
	rig.Equal(t, rig.Run(t, plan, runner.Request{Prompt: "go"}, runner.Succeeded).Results(), []string{"PUT /b"})
}

func TestAllowAndConfirm(t *testing.T) {
	for keys, want := range map[string][]string{
		"":                                 {"orders/get idempotent", "orders/put confirmed", "health idempotent"},
		"allow: [orders/*], confirm: none": {"orders/get idempotent", "orders/put"},
		"allow: health, confirm: all":      {"health idempotent confirmed"},
	} {
		var got []string
		for _, tool := range runner.DeclaredTools(files(somewhere+", "+keys, orders).Plan(t)) {
			line := tool.Name
			if tool.Idempotent {
				line += " idempotent"
			}
			if tool.Confirm {
				line += " confirmed"
			}
			got = append(got, line)
		}
		rig.Equal(t, got, want)
	}
}

func TestAnUnusableOperationIsLeftOut(t *testing.T) {
	var requests atomic.Int32
	address := serve(t, func(http.ResponseWriter, *http.Request) { requests.Add(1) })
	for item, want := range map[string]string{
		`/p: {post: {requestBody: {content: {multipart/form-data: {}}}}}`: "its body is …multipart/form-data…, and only JSON, text and URL-encoded forms can be sent",
		`/p: {post: {` + jsonBody(`{$ref: "`+address+`/s.json"}`) + `}}`:  "the $ref … leads out of the document; bundle the document into one file",
		`/p: {$ref: paths.yaml}`:                                            `the $ref "paths.yaml" leads out of the document…`,
		`/p: {post: {` + jsonBody(ref("Gone")) + `}}`:                       `the $ref "#/components/schemas/Gone" points at nothing`,
		`/p: {get: {parameters: [{$ref: "#/paths/~1p/get/parameters/0"}]}}`: "a $ref leads back to itself",
		`/p: {get: {parameters: [{name: a, in: body}]}}`:                    `the parameter "a" is in "body"; expected one of: cookie, header, path, query`,
		`/p: {get: {parameters: [{name: a, in: query, style: label}]}}`:     `the parameter "a" has the style "label", which a query does not take`,
		`/p: {get: {parameters: [{name: a b, in: header}]}}`:                `its parameter "a b" is not the name of a header`,
		`"@other.example/p": {get: {}}`:                                     "its path does not start with a slash",
		`"/p/{a": {get: {}}`:                                                "its path is malformed",
		`/p: {trace: {}}`:                                                   "a reply to TRACE would show the request's headers",
	} {
		plan := files(atAPI, "paths: {/ok: {get: {}}, "+item+"}").Plan(t)
		names, _ := toolsOf(plan)
		rig.Equal(t, names, []string{"get_ok"})
		rig.Match(t, warningsOf(plan), "the … is left out: "+want)
	}
	rig.Equal(t, requests.Load(), 0)
}

func TestWrongConfigs(t *testing.T) {
	for keys, want := range map[string]string{
		somewhere + ", allow: [health, orders/gte]":   `allow[1]: the document has no operation "orders/gte"; did you mean "orders/get"?`,
		somewhere + ", allow: []":                     "allow: this allows no operation…",
		somewhere + ", fixed: {tenat: a}":             `fixed.tenat: no operation of the layer has a parameter "tenat"; did you mean "tenant"?`,
		somewhere + ", allow: health, fixed: {id: a}": `fixed.id: no operation of the layer has a parameter "id"`,
		somewhere + `, fixed: {id: "${context.id}"}`:  "fixed: ${context.id} needs a layer of type context",
		somewhere + ", pick: {helth: [id]}":           `pick.helth: the layer offers no operation "helth"; did you mean "health"?`,
		somewhere + ", pick: {health: [a..b]}":        `pick.health: "a..b" is not a path…`,
		somewhere + `, headers: {V: "${credential}"}`: "headers: ${credential} needs a layer of type credential…",
		"base_url: shop.example":                      "base_url: a URL starts with http:// or https:// and names a host",
		"confirm: none":                               "base_url: give a base_url, since the document names no server",
	} {
		rig.Match(t, strings.Split(files(keys, orders).Problems(t), "\n"), "main.yaml:…config."+want)
	}
}

func TestWrongDocuments(t *testing.T) {
	for document, want := range map[string]string{
		`{"swagger": "2.0", "paths": {}}`:      "document: api.yaml is a Swagger 2 document; convert it to OpenAPI 3 first",
		"openapi: 4.0.0":                       `document: api.yaml has the version "4.0.0", and only OpenAPI 3 can be read`,
		"<html></html>":                        `document: api.yaml is not an OpenAPI document: it has no key "openapi"`,
		"openapi: 3.1.0\npaths: {}\npaths: {}": `document: api.yaml:3:1: the key "paths" is given twice…`,
		"openapi: 3.1.0":                       "document: the document has no operations",
		"{openapi: 3.1.0, servers: [{url: /v1}], " + orders + "}":          `base_url: give a base_url, since the document's server "/v1" is not a whole address`,
		"{openapi: 3.1.0, servers: [{url: 'http://{a}'}], " + orders + "}": `base_url: give a base_url, since the document's server "http://{a}" is not a whole address`,
	} {
		f := files("", "")
		f["api.yaml"] = document
		rig.Match(t, []string{f.Problems(t)}, "main.yaml:…config."+want)
	}
	for name, want := range map[string]string{"gone.yaml": "cannot read …gone.yaml…", "http://shop.example/api": "a document is read from a file and never fetched…"} {
		f := filesWith([]string{"{type: openapi, config: {document: '" + name + "'}}"}, "")
		rig.Match(t, []string{f.Problems(t)}, "main.yaml:…document: "+want)
	}
}

// manyOperations returns a document's keys for operations whose bodies all have one schema.
func manyOperations(count int, schema string) string {
	var paths []string
	for i := range count {
		paths = append(paths, fmt.Sprintf("/p%d: {post: {%s}}", i, jsonBody(ref("A"))))
	}
	return "paths: {" + strings.Join(paths, ", ") + "}, components: {schemas: {A: " + schema + "}}"
}

func TestMoreToolsThanTheModelTakes(t *testing.T) {
	t.Setenv("GROQ_API_KEY", "not-a-real-key")
	const advice = "; name the operations that it needs under allow"
	large := "{description: " + strings.Repeat("x", 100<<10) + "}"
	for name, c := range map[string]struct{ model, document, want string }{
		"as many as it takes": {"provider: groq", manyOperations(128, "{}"), ""},
		"one more":            {"provider: groq", manyOperations(129, "{}"), "…: layers[0].config.allow: the spec has 129 tools, and the model takes at most 128" + advice},
		"no known limit":      {"provider: ollama", manyOperations(129, "{}"), "…: warning: …the spec has 129 tools, … many models take at most 128" + advice},
		"a small window":      {"provider: ollama, context_window: 8000", manyOperations(1, large), "…, and the model's context window has 8000" + advice},
		"too large to load":   {"provider: ollama", manyOperations(1000, large), "…: the schemas of these 1000 operations are larger than 16 MiB" + advice},
	} {
		t.Run(name, func(t *testing.T) {
			source := "layers:\n- {type: openapi, config: {document: api.yaml, confirm: none, " + somewhere + "}}\n" +
				"- {type: model, config: {model: small, price: {input: 1, output: 1}, " + c.model + "}}\n-- api.yaml --\n{openapi: 3.1.0, " + c.document + "}"
			rig.Match(t, []string{rig.Problems(source)}, c.want)
		})
	}
}

func TestAnApprovalCoversWhatTheDocumentSaysOfItsCall(t *testing.T) {
	keys := make(chan string, 1)
	address := serve(t, func(_ http.ResponseWriter, r *http.Request) { keys <- r.Header.Get("Idempotency-Key") })
	f := files("fixed: {tenant: north}", `servers: [{url: "`+address+`/v1"}], paths: {/other: {get: {summary: Old}}, `+
		`"/orders/{id}": {put: {operationId: op, parameters: [{name: tenant, in: query}]}}}`, "op {id: a b}")
	dir := filepath.Dir(f.Write(t))
	waiting := rig.Run(t, rig.Load(t, filepath.Join(dir, "main.yaml")), runner.Request{Prompt: "go"}, runner.Suspended)
	rig.Equal(t, waiting.Deferred[0].Target, "PUT "+address+"/v1/orders/a%20b")

	approveAfter := func(before, after string) error {
		for name, content := range f {
			rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(content, before, after)), 0o600))
		}
		_, err := runner.Run(t.Context(), rig.Load(t, filepath.Join(dir, "main.yaml")), approve(waiting))
		return err
	}
	for before, after := range map[string]string{"/v1": "/v2", "/orders": "/users", "put:": "delete:", "in: query": "in: header", "north": "south"} {
		if refusal, _ := errors.AsType[*runner.Error](approveAfter(before, after)); refusal == nil || refusal.Code != runner.CodeSpecDrift {
			t.Fatalf("after a change to %q, want a refusal for drift, got %v", after, refusal)
		}
	}
	rig.Equal(t, len(keys), 0)
	rig.Must(t, approveAfter("summary: Old", "summary: New"))
	if key := <-keys; key == "" {
		t.Error("the request has no Idempotency-Key")
	}
}

func TestAPolicyAndAFlowNameAToolByItsID(t *testing.T) {
	serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"id": "a", "margin": 40}`) })
	layer := "{type: openapi, config: {document: api.yaml, " + atAPI + ", pick: {orders/get: [id]}}}"
	policy := "{type: policy, config: {rules: [{tools: orders/put, action: deny, reason: Not today.}]}}"
	flow := `{type: flow, config: {steps: [{id: got, call: orders/get, with: {id: a}}, {id: put, call: orders/put, with: {id: a}, on_error: continue}], ` +
		`output: "${steps.got} ${errors.put}"}}`
	o := rig.Run(t, filesWith([]string{layer, policy, flow}, orders).Plan(t), runner.Request{}, runner.Succeeded)
	rig.Match(t, []string{string(o.Output)}, `"{\"id\":\"a\"} …Not today.…`)
}

func TestTheExample(t *testing.T) {
	t.Setenv("SHOP_URL", serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			fmt.Fprint(w, `{"id": "A-17", "margin": 40, "cents": 1250}`)
			return
		}
		fmt.Fprint(w, r.Header.Get("X-Tenant"), " ", lineOf(r))
	}))
	t.Setenv("SHOP_TOKEN", "a-long-token")
	plan := rig.Load(t, "../../examples/compositions/openapi.yaml")
	o := rig.Run(t, plan, runner.Request{}, runner.Suspended)
	rig.Equal(t, o.Results(), []string{`{"id":"A-17","cents":1250}`})
	o = rig.Run(t, plan, approve(o), runner.Succeeded)
	rig.Equal(t, o.Results(), []string{`north POST /orders/A-17/refunds Authorization:Bearer [redacted] Content-Type:application/json {"cents":1250}`})
}
