package mcp_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

const remote = `{type: mcp, config: {url: "${env.MCP_URL}/mcp?key=${env.TOKEN}", headers: {Authorization: "Bearer ${env.TOKEN}"}}}`

func serve(t *testing.T, handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	t.Setenv("MCP_URL", server.URL)
	t.Setenv("TOKEN", "a-long-token")
	return server
}

// A site is the fake server over HTTP. It knows only its latest session.
type site struct{ sessions, deaths, deletes atomic.Int32 }

func (s *site) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	req := gjson.ParseBytes(body)
	switch {
	case r.RequestURI != "/mcp?key=a-long-token" || r.Header.Get("Authorization") != "Bearer a-long-token":
		http.Error(w, "who is there?", http.StatusUnauthorized)
		return
	case req.Get("method").Str == "initialize":
		w.Header().Set("Mcp-Session-Id", fmt.Sprint(s.sessions.Add(1)))
	case r.Header.Get("Mcp-Session-Id") != fmt.Sprint(s.sessions.Load()):
		http.NotFound(w, r)
		return
	case r.Method == http.MethodDelete:
		s.deletes.Add(1)
	case r.Header.Get("Mcp-Protocol-Version") != "2025-06-18":
		http.Error(w, "no version", http.StatusNotAcceptable)
		return
	case req.Get("params.name").Str == "hang":
		http.Error(w, "later", http.StatusTooManyRequests)
		return
	case req.Get("params.name").Str == "pid": // as if it restarted after this call
		s.sessions.Add(1)
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, respond(req, func() { s.deaths.Add(1); panic(http.ErrAbortHandler) }))
}

func TestResultsOverHTTP(t *testing.T) {
	serve(t, new(site).serve)
	checkResults(t, remote)
}

func TestOnlyACallThatNeverArrivedIsRepeated(t *testing.T) {
	s := new(site)
	serve(t, s.serve)
	plan := files(remote, calls("pid"), calls("echo"), calls("hang"), calls("die"), calls("echo"), calls("huge"), calls("echo")).Plan(t)
	got := succeed(t, plan).Results()
	rig.Equal(t, []string{got[1], got[2], got[4], got[6]}, []string{"{}", "error: the call failed: HTTP 429 Too Many Requests: later", "{}", "{}"})
	contains(t, got[3], "it may have taken effect")
	contains(t, got[5], "it may have taken effect", "more than 16 MiB")
	rig.Equal(t, s.deaths.Load(), 1)
	before := s.deletes.Load()
	rig.Equal(t, plan.Close(), nil)
	rig.Equal(t, s.deletes.Load()-before, 1)
}

func TestAddressThatDoesNotAnswerFailsTheRun(t *testing.T) {
	check := func(want string) {
		t.Helper()
		o := rig.Run(t, files(remote).Plan(t), start, runner.Failed)
		if contains(t, o.Error.Message, "did not start", want); strings.Contains(o.Error.Message, "key=") {
			t.Errorf("the URL's query is in %q", o.Error.Message)
		}
	}
	other := serve(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect led to another host") })
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, other.URL, http.StatusTemporaryRedirect)
	})
	check("the redirect to " + other.URL + " was not followed")
	serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") })
	check("text/html")
	server := serve(t, new(site).serve)
	t.Setenv("TOKEN", "another-token")
	check("HTTP 401 Unauthorized: who is there?")
	server.Close()
	check("refused")
}

func TestServerOfTheProtocolWithNoHandshake(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "new"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "greet"}, func(_ context.Context, _ *sdk.CallToolRequest, in struct{ Name string }) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "hello " + in.Name}}}, nil, nil
	})
	handler := sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: true})
	serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Protocol-Version") < "2026" {
			http.Error(w, "unsupported protocol version", http.StatusBadRequest)
			return
		}
		handler.ServeHTTP(w, r)
	})
	plan := files(remote, calls("greet {Name: you}")).Plan(t)
	for range 2 {
		rig.Equal(t, succeed(t, plan).Results(), []string{"hello you"})
	}
}
