package chatapi_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/server"
	"github.com/compose/compose/server/chatapi"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/spec"
	"github.com/compose/compose/worker"
)

// In these specs MODEL stands for a layer that calls the site's provider.
var specs = map[string]string{
	"chat": `
layers:
  - type: history
  - type: ask-human
  - {type: prompt, config: {system: Be brief.}}
  - {type: tools, config: {tools: [{func: hold}, {func: ship, confirm: true}]}}
  - MODEL`,
	"bare":     `layers: [MODEL]`,
	"thinker":  `layers: [{type: model, config: {provider: openai, model: m, base_url: "URL", strip_think: true}}]`,
	"guarded":  `layers: [MODEL, {type: history}, {type: ask-human}, {name: rail, type: guardrail, config: {applies_to: [input, output], pattern: [swordfish], action: block}}]`,
	"rewriter": `layers: [MODEL, {name: rail, type: guardrail, config: {applies_to: [output], pattern: [swordfish], action: retry}}]`,
	"lead":     `layers: [MODEL, {name: helper, type: agent, config: {spec: bare.yaml}}]`,
	"triage": `
layers:
  - type: history
  - MODEL
  - {type: tools, config: {tools: [{func: ship, confirm: true}]}}
  - type: output
    config:
      schema: {type: object, required: [team], properties: {team: {type: string}, tags: {type: array, items: {type: integer}}}}`,
	"greeter": `
inputs: {name: {type: string}, times: {type: integer, default: 1}}
layers:
  - MODEL
  - type: flow
    config:
      steps: [{id: said, generate: "Greet ${inputs.name}: ${prompt}"}]
      output: {said: "${steps.said}", twice: "${inputs.times * 2}"}`,
}

// people knows each principal by its name, which is its token.
type people struct{ revoked atomic.Bool }

func (p *people) Authenticate(r *http.Request) (session.Principal, error) {
	run := []session.Right{session.CanRun}
	all := []session.Right{session.CanRun, session.CanRead, session.CanAnswer}
	known := map[string]session.Principal{
		"runner": {Can: run},
		"other":  {Can: run},
		"reader": {Can: []session.Right{session.CanRead}},
		"narrow": {Can: run, Specs: []string{"bare"}},
		"acme":   {Can: all, Tenant: "acme"},
		"bolt":   {Can: all, Tenant: "bolt"},
	}
	principal, isKnown := known[server.BearerToken(r)]
	if !isKnown || p.revoked.Load() {
		return principal, server.ErrUnauthenticated
	}
	principal.Name = server.BearerToken(r)
	return principal, nil
}

// A site is a store and a provider, with a node that serves the specs.
type site struct {
	*testing.T
	*node
	provider *llmtest.Server
	people   *people
	store    string

	gate    chan struct{} // the tool "hold" returns once this is closed
	holding chan struct{} // gets a value when it begins
	shipped atomic.Int64  // calls of the tool "ship"
}

type node struct {
	url    string
	server *server.Server
	stop   func()
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// start returns a site whose provider gives the replies in order.
func start(t *testing.T, replies ...llmtest.Reply) *site {
	s := &site{
		T: t, provider: llmtest.Serve(t, replies...), people: new(people), store: filepath.Join(t.TempDir(), "sessions.db"),
		gate: make(chan struct{}), holding: make(chan struct{}, 10),
	}
	s.node = s.startNode(func(*worker.Config) {})
	return s
}

func (s *site) prepare() func(context.Context, session.Run) (worker.Setup, error) {
	hold := tools.Func("hold", "Wait.", func(ctx context.Context, _ struct{}) (string, error) {
		s.holding <- struct{}{}
		select {
		case <-s.gate:
		case <-ctx.Done():
		case <-s.Context().Done():
		}
		return "held", nil
	})
	ship := tools.Func("ship", "Ship.", func(context.Context, struct{}) (string, error) {
		s.shipped.Add(1)
		return "shipped", nil
	})

	model := fmt.Sprintf(`{type: model, config: {provider: openai, model: m, base_url: %q, retries: 1}}`, s.provider.URL)
	fill := strings.NewReplacer("MODEL", model, "URL", s.provider.URL)
	files := fstest.MapFS{}
	for name, source := range specs {
		files[name+".yaml"] = &fstest.MapFile{Data: []byte(fill.Replace(source))}
	}
	plans := map[string]*compositor.Plan{}
	for name := range specs {
		plan := must(compositor.Resolve(must(spec.LoadFS(files, name+".yaml")), layers.Builtin(hold, ship)))
		s.Cleanup(func() { plan.Close() })
		plans[name] = plan
	}
	return func(_ context.Context, run session.Run) (worker.Setup, error) {
		return worker.Setup{Plan: plans[run.Spec]}, nil
	}
}

func (s *site) startNode(change func(*worker.Config)) *node {
	log := slog.New(slog.NewTextHandler(s.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	store := must(sqlite.Open(s.Context(), s.store))
	s.Cleanup(func() { store.Close() })
	config := worker.Config{Store: store, Specs: slices.Collect(maps.Keys(specs)), Prepare: s.prepare(), RateLimitWait: -1, Log: log}
	config.PollInterval = 20 * time.Millisecond
	change(&config)

	api := must(server.New(must(worker.New(s.Context(), config)), server.Config{
		Token: "admin", Authenticator: s.people, Protocols: []server.Protocol{chatapi.New()}, Log: log,
	}))
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- api.Serve(ctx, listener) }()

	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			s.Errorf("the node ended with %v", err)
		}
	})
	s.Cleanup(stop)
	return &node{url: "http://" + listener.Addr().String(), server: api, stop: stop}
}

// open makes a GET, or with a body a POST, as the admin. The headers are names and values in turn.
func (s *site) open(path, body string, headers ...string) *http.Response {
	s.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	req := must(http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body)))
	req.Close = true
	req.Header.Set("Authorization", "Bearer admin")
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.Fatal(err)
	}
	return resp
}

func as(name string, headers ...string) []string {
	return append(headers, "Authorization", "Bearer "+name)
}

type answer struct {
	*testing.T
	status int
	header http.Header
	body   string
}

func (s *site) do(path, body string, headers ...string) answer {
	s.Helper()
	resp := s.open(path, body, headers...)
	defer resp.Body.Close()
	return answer{s.T, resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

const (
	completions  = "/v1/chat/completions"
	content      = "choices.0.message.content"
	finishReason = "choices.0.finish_reason"
)

// ask returns a body with one message of the user, and any further members.
func ask(model, prompt string, members ...string) string {
	first := fmt.Sprintf(`"model": %q, "messages": [{"role": "user", "content": %q}]`, model, prompt)
	return "{" + strings.Join(append(members, first), ", ") + "}"
}

func (s *site) post(body string, headers ...string) answer {
	s.Helper()
	return s.do(completions, body, headers...)
}

func (a answer) at(path string) string { return gjson.Get(a.body, path).String() }

// want checks the status, and values: gjson paths and their texts in turn.
func (a answer) want(status int, values ...string) answer {
	a.Helper()
	if a.status != status {
		a.Fatalf("status %d, want %d: %s", a.status, status, a.body)
	}
	for pair := range slices.Chunk(values, 2) {
		if got := a.at(pair[0]); got != pair[1] {
			a.Fatalf("%s is %q, want %q: %s", pair[0], got, pair[1], a.body)
		}
	}
	return a
}

func (a answer) says(path string, phrases ...string) answer {
	a.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(a.at(path), phrase) {
			a.Fatalf("%s lacks %q: %s", path, phrase, a.body)
		}
	}
	return a
}

// A stream adds up the chunks of a reply, as far as they have been read.
type stream struct {
	lines *bufio.Scanner
	close func() error

	content, reasoning, finishReason string
	last                             gjson.Result
	isDone                           bool
}

func (s *site) stream(body string, headers ...string) *stream {
	s.Helper()
	resp := s.open(completions, `{"stream": true, `+body[1:], headers...)
	s.Cleanup(func() { resp.Body.Close() })
	if resp.StatusCode != http.StatusOK {
		s.Fatalf("status %d: %s", resp.StatusCode, must(io.ReadAll(resp.Body)))
	}
	return &stream{lines: bufio.NewScanner(resp.Body), close: resp.Body.Close}
}

// until reads until the content ends with a text, or to the end of the stream.
func (s *stream) until(text string) *stream {
	for !strings.HasSuffix(s.content, text) && s.lines.Scan() {
		data, isData := strings.CutPrefix(s.lines.Text(), "data: ")
		s.isDone = s.isDone || data == "[DONE]"
		if !isData || s.isDone {
			continue
		}
		s.last = gjson.Parse(data)
		s.content += s.last.Get("choices.0.delta.content").Str
		s.reasoning += s.last.Get("choices.0.delta.reasoning_content").Str
		s.finishReason += s.last.Get(finishReason).Str
	}
	return s
}

func (s *stream) all() *stream { return s.until("\x00") }

// heard returns the messages of the provider's latest request.
func (s *site) heard() []string {
	requests := s.provider.Requests()
	var lines []string
	for _, m := range requests[len(requests)-1].Messages {
		lines = append(lines, fmt.Sprintf("%s: %s", m.Role, m.Text))
	}
	return lines
}
