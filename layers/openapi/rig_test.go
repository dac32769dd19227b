package openapi_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestMain(m *testing.M) { rig.Main(m) }

// serve starts a server, whose address the variable API then holds.
func serve(t *testing.T, handle http.HandlerFunc) string {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	t.Setenv("API", server.URL)
	return server.URL
}

// echo answers with a request in one line: its method, URI, chosen headers and body.
func echo(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, lineOf(r)) }

func lineOf(r *http.Request) string {
	words := []string{r.Method, r.RequestURI}
	for _, name := range []string{"Authorization", "V", "X-Key", "Cookie", "Accept", "Content-Type"} {
		if value := r.Header.Get(name); value != "" {
			words = append(words, name+":"+value)
		}
	}
	body, _ := io.ReadAll(r.Body)
	return strings.TrimSpace(strings.Join(words, " ") + " " + string(body))
}

const (
	atAPI  = `base_url: "${env.API}", confirm: none`
	unsent = "error: the request was not sent: "
)

// files returns a spec whose layer has the given keys beside its document. The document has
// the given keys beside its version. The model makes each call in a turn of its own.
func files(keys, document string, calls ...string) rig.Files {
	return filesWith([]string{"{type: openapi, config: {document: api.yaml, " + keys + "}}"}, document, calls...)
}

func filesWith(layers []string, document string, calls ...string) rig.Files {
	var turns []string
	for _, call := range calls {
		turns = append(turns, rig.Calls(call))
	}
	return rig.Files{"main.yaml": rig.Spec(layers, turns...), "api.yaml": "{openapi: 3.0.3, " + document + "}"}
}

// operation returns the paths of a document with the one operation "op".
func operation(method, path, keys string) string {
	return fmt.Sprintf("paths: {%q: {%s: {operationId: op, %s}}}", path, method, keys)
}

func jsonBody(schema string) string {
	return "requestBody: {content: {application/json: {schema: " + schema + "}}}"
}

func results(t *testing.T, f rig.Files) []string {
	t.Helper()
	return rig.Run(t, f.Plan(t), runner.Request{Prompt: "go"}, runner.Succeeded).Results()
}

func approve(o *rig.Session) runner.Request {
	approvals := map[string]runner.Approval{o.Deferred[0].ID: {Approved: true}}
	return runner.Request{Snapshot: o.Snapshot, Answers: runner.Answers{Approvals: approvals}}
}

func toolsOf(plan *compositor.Plan) (names []string, byName map[string]*runner.Tool) {
	byName = map[string]*runner.Tool{}
	for _, tool := range runner.DeclaredTools(plan) {
		names = append(names, tool.Name)
		byName[tool.Name] = tool
	}
	return names, byName
}

func warningsOf(plan *compositor.Plan) []string {
	var messages []string
	for _, warning := range plan.Warnings {
		messages = append(messages, warning.Message)
	}
	return messages
}
