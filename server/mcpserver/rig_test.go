package mcpserver_test

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/server"
	"github.com/compose/compose/server/mcpserver"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/spec"
	"github.com/compose/compose/worker"
)

const (
	latest  = "2026-07-28"
	earlier = "2025-11-25"
)

var (
	allRights = []session.Right{session.CanRun, session.CanRead, session.CanAnswer, session.CanApprove}

	// people are the principals, whose tokens are their names.
	people = map[string]session.Principal{
		"ann":      {Can: allRights},
		"bob":      {Can: allRights, Groups: []string{"finance"}},
		"runner":   {Can: []session.Right{session.CanRun}},
		"answerer": {Can: []session.Right{session.CanRun, session.CanAnswer}},
		"acme":     {Can: allRights, Tenant: "acme"},
		"narrow":   {Can: allRights, Specs: []string{"hello"}},
	}
)

type byName struct{}

func (byName) Authenticate(r *http.Request) (session.Principal, error) {
	p, ok := people[server.BearerToken(r)]
	if !ok {
		return p, server.ErrUnauthenticated
	}
	p.Name = server.BearerToken(r)
	return p, nil
}

// A site is a store with the specs in testdata, and a server for them.
type site struct {
	*testing.T
	store  session.Store
	plans  map[string]*compositor.Plan
	worker *worker.Worker
	url    string

	holding chan struct{} // gets a value when the tool "hold" begins
	release func()        // lets it return

	mu   sync.Mutex
	paid []string // the arguments of each call of the tool "pay"
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type payment struct {
	To   string `json:"to,omitempty"`
	Item any    `json:"item,omitempty"`
}

// newStore returns a site with no server.
func newStore(t *testing.T) *site {
	t.Parallel()
	gate := make(chan struct{})
	s := &site{T: t, plans: map[string]*compositor.Plan{}, holding: make(chan struct{}, 10), release: sync.OnceFunc(func() { close(gate) })}
	store := must(sqlite.Open(t.Context(), filepath.Join(t.TempDir(), "sessions.db")))
	t.Cleanup(func() { store.Close() })
	s.store = store

	hold := tools.Func("hold", "Wait.", func(ctx context.Context, _ struct{}) (string, error) {
		s.holding <- struct{}{}
		select {
		case <-gate:
		case <-ctx.Done():
		case <-t.Context().Done():
		}
		return "held", ctx.Err()
	})
	pay := tools.Func("pay", "Pay.", func(_ context.Context, args payment) (string, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.paid = append(s.paid, string(must(json.Marshal(args))))
		return "paid", nil
	})
	for _, path := range must(filepath.Glob("testdata/*.yaml")) {
		plan := must(compositor.Resolve(must(spec.Load(path)), layers.Builtin(hold, pay)))
		t.Cleanup(func() { plan.Close() })
		s.plans[plan.Spec.Name] = plan
	}
	return s
}

var quiet = slog.New(slog.DiscardHandler)

func (s *site) newWorker() *worker.Worker {
	prepare := func(_ context.Context, run session.Run) (worker.Setup, error) {
		return worker.Setup{Plan: s.plans[run.Spec]}, nil
	}
	s.worker = must(worker.New(s.Context(), worker.Config{Store: s.store, Prepare: prepare, Specs: slices.Collect(maps.Keys(s.plans)), Log: quiet}))
	return s.worker
}

func newSite(t *testing.T) *site {
	s := newStore(t)
	w := s.newWorker()
	protocol := mcpserver.New(mcpserver.Config{}.WithStateWait(100 * time.Millisecond))
	web := httptest.NewServer(must(server.New(w, server.Config{Authenticator: byName{}, Protocols: []server.Protocol{protocol}, Log: quiet})))
	s.url = web.URL + "/mcp"

	var working sync.WaitGroup
	working.Go(func() { _ = w.Run(t.Context()) })
	t.Cleanup(func() {
		working.Wait()
		w.Close()
		protocol.Close()
		web.Close()
	})
	return s
}

// inEachRevision runs a test for a client that repeats its call with answers, and for one that does not.
func inEachRevision(t *testing.T, test func(s *site, revision string)) {
	t.Parallel()
	for _, revision := range []string{latest, earlier} {
		t.Run(revision, func(t *testing.T) { test(newSite(t), revision) })
	}
}

func (s *site) payments() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.paid)
}

func (s *site) runs(name string) []session.Run {
	return must(s.worker.Host().Runs(s.Context(), session.RunFilter{Session: name}))
}

// answerAs answers a session's first waiting call beside MCP, and waits for the run that takes the answer.
func (s *site) answerAs(who, name string, approval runner.Approval) {
	p := people[who]
	p.Name = who
	view := must(s.worker.As(p))
	call := must(view.Host().Pending(s.Context(), session.PendingFilter{Session: name}))[0]
	req := session.Request{Session: name}
	req.Answers.Approvals = map[string]runner.Approval{call.ID: approval}
	must(view.Wait(s.Context(), must(view.Submit(s.Context(), "", req)).ID))
}

// A user responds to an elicitation.
type user func(*mcp.ElicitParams) *mcp.ElicitResult

func always(action string, content map[string]any) user {
	return func(*mcp.ElicitParams) *mcp.ElicitResult { return &mcp.ElicitResult{Action: action, Content: content} }
}

// A client is the official one, with a record of what it was asked and told.
type client struct {
	*testing.T
	*mcp.ClientSession
	progress chan string

	mu    sync.Mutex
	asked []*mcp.ElicitParams
}

// ownTransport is not the default one, on which a request can fail when another test closes its server.
var ownTransport = new(http.Transport)

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return ownTransport.RoundTrip(r)
}

// connect returns a client over HTTP. With no user it has no elicitation.
func (s *site) connect(who, revision string, respond user) *client {
	transport := &mcp.StreamableClientTransport{Endpoint: s.url, HTTPClient: &http.Client{Transport: bearer(who)}}
	return connect(s.T, transport, revision, respond)
}

func connect(t *testing.T, transport mcp.Transport, revision string, respond user) *client {
	c := &client{T: t, progress: make(chan string, 1000)}
	options := &mcp.ClientOptions{
		ProgressNotificationHandler: func(_ context.Context, req *mcp.ProgressNotificationClientRequest) { c.progress <- req.Params.Message },
	}
	if respond != nil {
		options.ElicitationHandler = func(_ context.Context, req *mcp.ElicitRequest) (*mcp.ElicitResult, error) {
			c.mu.Lock()
			c.asked = append(c.asked, req.Params)
			c.mu.Unlock()
			return respond(req.Params), nil
		}
	}
	official := mcp.NewClient(&mcp.Implementation{Name: "test"}, options)
	c.ClientSession = must(official.Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: revision}))
	t.Cleanup(func() { c.Close() })
	return c
}

func (c *client) questions() []*mcp.ElicitParams {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.asked)
}

func params(tool, args string) *mcp.CallToolParams {
	p := &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)}
	p.SetProgressToken("p")
	return p
}

func (c *client) call(tool, args string) result {
	c.Helper()
	got, err := c.CallTool(c.Context(), params(tool, args))
	rig.Must(c.T, err)
	return result{c.T, asJSON(got)}
}

func asJSON(value any) gjson.Result { return gjson.ParseBytes(must(json.Marshal(value))) }

// A result is that of a tool, as JSON.
type result struct {
	t *testing.T
	gjson.Result
}

// want checks the run's status, that only an output is no error, and that the text has some parts.
func (r result) want(status runner.Status, parts ...string) result {
	r.t.Helper()
	if r.Get("_meta.compose.status").Str != string(status) || r.Get("isError").Bool() == (status == runner.Succeeded) {
		r.t.Fatalf("want the status %s, got %s", status, r.Raw)
	}
	contains(r.t, r.text(), parts...)
	return r
}

func (r result) text() string {
	var texts []string
	for _, text := range r.Get("content.#.text").Array() {
		texts = append(texts, text.Str)
	}
	return strings.Join(texts, "\n")
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

// post sends one message, and returns the status and the last message. The headers are names and values in turn.
func (s *site) post(who, body string, headers ...string) (int, gjson.Result) {
	req := must(http.NewRequestWithContext(s.Context(), http.MethodPost, s.url, strings.NewReader(body)))
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := bearer(who).RoundTrip(req)
	rig.Must(s, err)
	defer resp.Body.Close()
	reply := string(must(io.ReadAll(resp.Body)))
	if i := strings.LastIndex(reply, "\ndata: "); i >= 0 {
		reply = reply[i+len("\ndata: "):]
	}
	return resp.StatusCode, gjson.Parse(reply)
}

// request returns a tools/call of the latest revision, from a client that has elicitation.
func request(tool, args string, more map[string]any) string {
	p := map[string]any{"name": tool, "arguments": json.RawMessage(args), "_meta": map[string]any{
		mcp.MetaKeyProtocolVersion:    latest,
		mcp.MetaKeyClientCapabilities: map[string]any{"elicitation": map[string]any{}},
	}}
	maps.Copy(p, more)
	return string(must(json.Marshal(map[string]any{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": p})))
}

// round makes one request of a call, and returns the whole reply.
func (s *site) round(who, tool, args string, more map[string]any) gjson.Result {
	_, reply := s.post(who, request(tool, args, more), "Mcp-Protocol-Version", latest, "Mcp-Method", "tools/call", "Mcp-Name", tool)
	return reply
}

// responding returns what a retry adds, to give one response to all that a reply asks.
func responding(reply gjson.Result, response string) map[string]any {
	responses := map[string]json.RawMessage{}
	for id := range reply.Get("result.inputRequests").Map() {
		responses[id] = json.RawMessage(response)
	}
	return map[string]any{"requestState": reply.Get("result.requestState").Str, "inputResponses": responses}
}

func (s *site) resultOf(reply gjson.Result) result { return result{s.T, reply.Get("result")} }

func resumeOf(name string) session.Request {
	return session.Request{Session: name, Request: runner.Request{Mode: runner.ModeResume}}
}
