package server

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/pgtest"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/spec"
	"github.com/compose/compose/worker"
	"github.com/compose/compose/worker/cluster"
)

const token = "the-token"

// A site is a store and the specs in testdata/specs, on which a test starts nodes.
type site struct {
	*testing.T
	open     func() session.Store
	listen   func() (net.Listener, dialer)
	cluster  bool
	dir      string
	observer runner.Observer // of its nodes' runs, if set

	gate    chan struct{} // the tool "hold" returns once this is closed
	holding chan struct{} // gets a value when it begins
	shipped atomic.Int64  // calls of the tool "ship"
}

func newSite(t *testing.T, url string) *site {
	s := &site{T: t, cluster: url != "", dir: "testdata/specs", gate: make(chan struct{}), holding: make(chan struct{}, 100)}
	path := filepath.Join(t.TempDir(), "sessions.db")
	s.listen = listenOnLoopback
	s.open = func() session.Store {
		if s.cluster {
			store := must(postgres.Open(t.Context(), url))
			t.Cleanup(func() { store.Close() })
			return store
		}
		store := must(sqlite.Open(t.Context(), path))
		t.Cleanup(func() { store.Close() })
		return store
	}
	return s
}

// onEachStore runs the tests side by side, on SQLite and on PostgreSQL.
func onEachStore(t *testing.T, tests map[string]func(*site)) {
	t.Parallel()
	for name, test := range tests {
		t.Run("sqlite/"+name, func(t *testing.T) {
			t.Parallel()
			test(newSite(t, ""))
		})
		t.Run("postgres/"+name, func(t *testing.T) {
			t.Parallel()
			test(newClusterSite(t))
		})
	}
}

func newClusterSite(t *testing.T) *site { return newSite(t, pgtest.Database(t)+"&pool_max_conns=3") }

// skipClusterUnlessThorough is for a long test of what does not depend on the store.
func (s *site) skipClusterUnlessThorough() {
	if s.cluster && !thorough.On() {
		s.Skip("runs on PostgreSQL only with COMPOSE_THOROUGH set")
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (s *site) resolve(path string) (*compositor.Plan, error) {
	hold := tools.Func("hold", "Wait.", func(ctx context.Context, _ struct{}) (string, error) {
		s.holding <- struct{}{}
		select {
		case <-s.gate:
		case <-ctx.Done():
		case <-s.Context().Done():
		}
		return "held", ctx.Err()
	})
	ship := tools.Func("ship", "Ship.", func(context.Context, map[string]any) (string, error) {
		s.shipped.Add(1)
		return "shipped", nil
	})
	file, err := spec.Load(path)
	if err != nil {
		return nil, err
	}
	return compositor.Resolve(file, layers.Builtin(hold, ship))
}

// write gives the site a folder of its own, with these files.
func (s *site) write(files map[string]string) {
	s.dir = s.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(s.dir, name), []byte(content), 0o600); err != nil {
			s.Fatal(err)
		}
	}
}

// A client calls one node.
type client struct {
	*testing.T
	server *Server
	url    string
	// transport is the client's own. The default one is shared with the other tests, and
	// a request on it can fail when one of them closes its idle connections.
	transport *http.Transport
	stop      func()
	log       *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// narrow gives connections small buffers, which a short text fills.
type narrow struct{ net.Listener }

func (l narrow) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		_ = conn.(*net.TCPConn).SetWriteBuffer(64 << 10)
	}
	return conn, err
}

func listenOnLoopback() (net.Listener, dialer) {
	return narrow{must(net.Listen("tcp", "127.0.0.1:0"))}, new(net.Dialer).DialContext
}

// settings describe one node.
type settings struct {
	Config
	Worker worker.Config
}

// plans resolves the site's specs, for as long as the test lasts.
func (s *site) plans() map[string]*compositor.Plan {
	plans := map[string]*compositor.Plan{}
	for _, path := range must(filepath.Glob(filepath.Join(s.dir, "*.yaml"))) {
		plan := must(s.resolve(path))
		s.Cleanup(func() { plan.Close() })
		plans[plan.Spec.Name] = plan
	}
	return plans
}

func (s *site) start(changes ...func(*settings)) *client {
	l, dial := s.listen()
	c := &client{T: s.T, url: "http://" + l.Addr().String(), transport: &http.Transport{DialContext: dial}, log: new(logBuffer)}
	plans := s.plans()
	config := settings{
		Config: Config{Token: token, Log: slog.New(slog.NewTextHandler(c.log, nil))},
		Worker: worker.Config{Store: s.open(), Specs: slices.Sorted(maps.Keys(plans)), Concurrency: 8, MaxQueued: 100},
	}
	config.Worker.Prepare = func(_ context.Context, run session.Run) (worker.Setup, error) {
		return worker.Setup{Plan: plans[run.Spec]}, nil
	}
	if store, ok := config.Worker.Store.(*postgres.Store); ok {
		config.Worker.Cluster = cluster.New(store.Pool())
		config.Worker.Store = struct{ *postgres.Store }{store} // a wrapper must change nothing
	}
	for _, change := range changes {
		change(&config)
	}
	config.Worker.Log = config.Log
	c.server = must(New(must(worker.New(s.Context(), config.Worker)), config.Config))
	ctx, cancel := context.WithCancel(context.Background())
	if s.observer != nil {
		ctx = runner.WithObserver(ctx, s.observer)
	}
	done := make(chan error)
	go func() { done <- c.server.Serve(ctx, l) }()
	c.stop = sync.OnceFunc(func() {
		cancel()
		c.transport.CloseIdleConnections()
		if err := <-done; err != nil || s.Failed() {
			s.Errorf("the node ended with %v, and logged:\n%s", err, c.log)
		}
	})
	s.Cleanup(c.stop)
	eventually(s.T, "the node is healthy", func() bool { return c.get("/healthz").status == 200 })
	return c
}

// pair returns a node that works and one to call: in a cluster, another.
func (s *site) pair(changes ...func(*settings)) (front *client) {
	if front = s.start(changes...); s.cluster {
		front = s.start(append(changes, noWorkers)...)
	}
	return front
}

func noWorkers(c *settings) { c.Worker.Concurrency = -1 }

// withRequest changes the request that a node prepares for each run.
func withRequest(change func(*runner.Request)) func(*settings) {
	return func(c *settings) {
		prepare := c.Worker.Prepare
		c.Worker.Prepare = func(ctx context.Context, run session.Run) (worker.Setup, error) {
			setup, err := prepare(ctx, run)
			change(&setup.Request)
			return setup, err
		}
	}
}

// stillClocks gives each run a clock that stands still, so that no wait ends in the run that began it.
var stillClocks = withRequest(func(req *runner.Request) { req.Now = rig.StillClock() })

// open sends a request with the token. The headers are names and values in turn.
func (c *client) open(method, path, body string, headers ...string) *http.Response {
	c.Helper()
	req := must(http.NewRequestWithContext(c.Context(), method, c.url+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := (&http.Client{Transport: c.transport, Timeout: time.Minute}).Do(req)
	if err != nil {
		c.Fatal(err)
	}
	return resp
}

type answer struct {
	*testing.T
	status int
	header http.Header
	body   string
}

func (c *client) do(method, path, body string, headers ...string) answer {
	c.Helper()
	resp := c.open(method, path, body, headers...)
	defer resp.Body.Close()
	return answer{c.T, resp.StatusCode, resp.Header, string(must(io.ReadAll(resp.Body)))}
}

func (c *client) get(path string, headers ...string) answer { return c.do("GET", path, "", headers...) }

func (c *client) post(path, body string, headers ...string) answer {
	return c.do("POST", path, body, headers...)
}

// run makes a run and waits for its end.
func (c *client) run(body string) answer {
	c.Helper()
	return c.post("/v1/runs?wait=50s", body).want(200)
}

// begin makes a run and returns its path.
func (c *client) begin(body string) string {
	c.Helper()
	return c.post("/v1/runs", body).want(202).header.Get("Location")
}

func (a answer) at(path string) string { return gjson.Get(a.body, path).String() }

// want checks the status, and values: gjson paths and their texts in turn.
func (a answer) want(status int, values ...string) answer {
	a.Helper()
	if a.status != status {
		a.Fatalf("status %d, want %d: %s", a.status, status, a.body)
	}
	for i := 0; i < len(values); i += 2 {
		if got := a.at(values[i]); got != values[i+1] {
			a.Fatalf("%s is %q, want %q: %s", values[i], got, values[i+1], a.body)
		}
	}
	return a
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

// follow opens an event stream. next returns false at its end.
func (c *client) follow(run string, headers ...string) (next func() (runner.Event, bool)) {
	resp := c.open("GET", run+"/events", "", append(headers, "Accept", "text/event-stream")...)
	c.Cleanup(func() { resp.Body.Close() })
	lines := bufio.NewScanner(resp.Body)
	lines.Buffer(nil, 64<<20)
	return func() (e runner.Event, ok bool) {
		id := 0
		for lines.Scan() {
			if text, ok := bytes.CutPrefix(lines.Bytes(), []byte("id: ")); ok {
				id = int(gjson.ParseBytes(text).Int())
			} else if data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok {
				if err := json.Unmarshal(data, &e); err != nil || e.Seq != id {
					c.Fatalf("the event with id %d is %s: %v", id, data, err)
				}
				return e, true
			}
		}
		return e, false
	}
}

// rest reads a stream to its end, checks that it goes on from seq to a terminal
// event with no gap or repeat, and returns the text of its deltas.
func rest(t *testing.T, next func() (runner.Event, bool), seq int) (deltas string) {
	t.Helper()
	var last runner.Event
	for e, ok := next(); ok; e, ok = next() {
		if delta, ok := e.Data.(*runner.TextDelta); ok {
			deltas += delta.Text
		} else if seq++; e.Seq != seq || last.Terminal() {
			t.Fatalf("the event %d (%s) came in place %d, after %s", e.Seq, e.Type, seq, last.Type)
		}
		last = e
	}
	if !last.Terminal() {
		t.Fatalf("the stream ended with %q", last.Type)
	}
	return deltas
}
