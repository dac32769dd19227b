package openapi_test

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

// These tests use what others have written, which .ci/run installs.

// startFastAPI starts the service, whose address the variable API then holds, and returns its document.
func startFastAPI(t *testing.T) string {
	service := exec.CommandContext(t.Context(), need.Python(t, "fastapi", "uvicorn", "python_multipart"), "-B", "testdata/service/shop.py")
	service.Stderr = os.Stderr
	out, err := service.StdoutPipe()
	rig.Must(t, err)
	rig.Must(t, service.Start())
	t.Cleanup(func() { _ = service.Wait() })
	line, err := bufio.NewReader(out).ReadString('\n')
	rig.Must(t, err)
	address := strings.TrimSpace(line)
	t.Setenv("API", address)

	resp, err := http.Get(address + "/openapi.json")
	rig.Must(t, err)
	defer resp.Body.Close()
	document, err := io.ReadAll(resp.Body)
	rig.Must(t, err)
	return string(document)
}

func TestAFastAPIService(t *testing.T) {
	document := startFastAPI(t)
	const order = `{"product":{"name":"vélo","parts":[{"name":"wheel","parts":[]}]},"cents":5,"due":"2027-01-02T10:00:00","payment":{"kind":"cash"}}`
	steps := []struct{ call, want string }{
		{`list_orders {tag: ["a&b", "é +"], state: paid, region: eu}`, `{"tenant":"north","tags":["a&b","é +"],"state":"paid","region":"eu"}`},
		{`list_orders {state: null}`, `{"tenant":"north","tags":[],"state":null,"region":null}`},
		{`list_orders {state: lost}`, `error: …state: value must be one of "open", "paid"…`},
		{`get_order {name: "a b?c#d%"}`, `{"name":"a b?c#d%"}`},
		// The service unescapes the slash, and would answer with get_costs.
		{`get_order {name: a/costs}`, unsent + "a value has a slash…"},
		{`add_note {body: {text: "1 + 1 = 2", to: [ada, bo]}}`, `{"text":"1 + 1 = 2","to":["ada","bo"]}`},
		{`create_order {body: ` + order + `}`, order},
		{`create_order {body: ` + strings.Replace(order, ":5,", ":0,", 1) + `}`, "error: …body.cents: must be > 0…"},
		{`create_order {body: ` + strings.Replace(order, "2027-01-02T10:00:00", "soon", 1) + `}`, "error: HTTP 422 …"},
	}
	var calls, want []string
	for _, step := range steps {
		calls = append(calls, step.call)
		want = append(want, step.want)
	}
	f := filesWith([]string{
		"{name: key, type: credential, config: {command: [echo, the-shop-key]}}",
		"{type: openapi, deps: {credential: key}, config: {document: api.yaml, " + atAPI + ", fixed: {X-Tenant: north}, pick: {get_order: [name]}}}",
	}, "", calls...)
	f["api.yaml"] = document
	plan := f.Plan(t)
	rig.Match(t, warningsOf(plan), `the operation "add_photo" (POST /photos) is left out: its body is "multipart/form-data"…`)
	rig.Match(t, rig.Run(t, plan, runner.Request{Prompt: "go"}, runner.Succeeded).Results(), want...)
}

func TestGitHubsDocument(t *testing.T) {
	path := os.Getenv("COMPOSE_GITHUB_OPENAPI")
	if path == "" {
		need.Missing(t, "needs COMPOSE_GITHUB_OPENAPI, the path of api.github.com.json from the npm package @octokit/openapi")
	}
	serve(t, echo)
	layer := `{type: openapi, config: {document: "${env.COMPOSE_GITHUB_OPENAPI}", ` + atAPI + `, fixed: {owner: acme}}}`
	plan := filesWith([]string{layer}, "").Plan(t)
	names, _ := toolsOf(plan)
	rig.Equal(t, len(names), 1233)
	rig.Match(t, warningsOf(plan), "the spec has 1233 tools…", `the operation "repos/upload-release-asset" … is left out: its body is "application/octet-stream"…`)
	rig.Equal(t, rig.Step(t, plan, "issues/create", `{"owner": "acme", "repo": "shop", "body": {"title": "Slow"}}`),
		`POST /repos/acme/shop/issues Accept:application/json Content-Type:application/json {"title":"Slow"}`)
}
