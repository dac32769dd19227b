package server

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/internal/testkit/memdisk"
	"github.com/compose/compose/internal/testkit/parallel"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/snapshot"
)

func TestMain(m *testing.M) {
	parallel.AtLeast(8)
	flag.Parse()
	if *waitingCalls == 0 { // a measurement keeps the disk
		memdisk.Use()
	}
	rig.Main(m)
}

func TestServer(t *testing.T) {
	onEachStore(t, map[string]func(*site){
		"a session goes from run to run":         sessionGoesOn,
		"a key gives one run":                    keyGivesOneRun,
		"of many who approve one runs the call":  oneApprovalRuns,
		"waiting calls are filtered and paged":   pendingIsFiltered,
		"a run outlives its client":              runOutlivesClient,
		"a run is cancelled running or queued":   runIsCancelled,
		"a full queue refuses":                   fullQueueRefuses,
		"questions and approvals expire":         callsExpire,
		"a node that stops hands its runs on":    stoppingHandsOn,
		"finished sessions are pruned":           sessionsArePruned,
		"exported files are served":              filesAreServed,
		"a stream resumes from every event":      streamResumes,
		"a reader that stalls holds nobody up":   stalledReader,
		"a large event is a page by itself":      largeEventsArePaged,
		"a webhook is signed, and sent until ok": webhookIsRetried,
	})
}

const (
	hello = `{"spec": "hello", "prompt": "Hi"}`
	hold  = `{"spec": "hold", "prompt": "Wait"}`
)

func sessionGoesOn(s *site) {
	c := s.pair()
	const body = `{"spec": "hello", "prompt": "Hi", "session": "a/b ü"}`
	first := c.run(body).want(200, "status", "succeeded", "output", "Hello.", "spec", "hello")
	c.run(body).want(200, "output", "Hello again.")
	c.get("/v1/sessions/a%2Fb%20%C3%BC/snapshot").want(200, "revision", "2", "messages.#", "4")
	c.get(first.header.Get("Location")).want(200, "output", "Hello.")
	page := c.get("/v1/runs?limit=1&spec=hello&status=succeeded").want(200, "runs.#.output", `["Hello again."]`)
	c.get("/v1/runs?limit=1&cursor="+page.at("next_cursor")).want(200, "runs.#.output", `["Hello."]`, "next_cursor", "")
}

// race sends one request from many clients at once, and returns the answers.
func race(c *client, body string, headers ...string) []answer {
	answers := make([]answer, 12)
	var clients sync.WaitGroup
	for i := range answers {
		clients.Go(func() { answers[i] = c.post("/v1/runs?wait=50s", body, headers...) })
	}
	clients.Wait()
	return answers
}

func keyGivesOneRun(s *site) {
	c := s.pair()
	answers := race(c, hello, "Idempotency-Key", "order-17")
	for _, a := range answers {
		a.want(200, "run_id", answers[0].at("run_id"))
	}
	c.post("/v1/runs", `{"prompt":"Hi","spec":"hello"}`, "Idempotency-Key", "order-17").want(202, "run_id", answers[0].at("run_id"))
	c.post("/v1/runs", hold, "Idempotency-Key", "order-17").want(409, "error.code", "conflict", "error.reason", "key_reused")
	c.get("/v1/runs").want(200, "runs.#", "1")
}

func approval(suspended answer) string {
	return fmt.Sprintf(`{"spec": "ship", "session": %q, "deferred_tool_results": {"approvals": {%q: true}}}`,
		suspended.at("session"), suspended.at("deferred_tool_calls.0.tool_call_id"))
}

func oneApprovalRuns(s *site) {
	c := s.pair()
	suspended := c.run(`{"spec": "ship", "prompt": "Ship", "session": "release"}`).want(200, "status", "suspended")
	refused := c.post("/v1/runs", `{"spec": "ship", "prompt": "Again", "session": "release"}`).want(409, "error.code", "pending_calls")
	rig.Match(s.T, []string{refused.at("error.message")}, `these calls still wait…("abandon": true)…/messages)`)
	won := slices.DeleteFunc(race(c, approval(suspended)), func(a answer) bool { return a.status == 400 || a.status == 409 })
	if len(won) != 1 || s.shipped.Load() != 1 {
		s.Fatalf("%d approvals were taken, and the tool ran %d times", len(won), s.shipped.Load())
	}
	won[0].want(200, "output", "Shipped.")
	c.get("/v1/pending").want(200, "pending", "[]")
}

func pendingIsFiltered(s *site) {
	c := s.pair()
	for i, tenant := range []string{"acme", "a=b", "acme"} {
		c.run(fmt.Sprintf(`{"spec": "ship", "prompt": "Ship", "session": "s%d", "inputs": {"tenant": %q}}`, i, tenant))
	}
	page := c.get("/v1/pending?limit=2").want(200, "pending.0.args.version", "2.4", "pending.0.spec", "ship", "pending.1.context.tenant", "a=b")
	for query, want := range map[string]string{
		"cursor=" + page.at("next_cursor"):     `["s2"]`,
		"context=tenant=acme":                  `["s0","s2"]`,
		"context=tenant%3Da%3Db&spec=ship":     `["s1"]`,
		"context=tenant=x&context=tenant=acme": `[]`,
		"session=s1":                           `["s1"]`,
		"spec=hello":                           `[]`,
		"older_than=1h":                        `[]`,
	} {
		c.get("/v1/pending?"+query).want(200, "pending.#.session", want)
	}
}

func runOutlivesClient(s *site) {
	c := s.pair()
	ctx, hangUp := context.WithCancel(s.Context())
	req := must(http.NewRequestWithContext(ctx, http.MethodPost, c.url+"/v1/runs?wait=50s", strings.NewReader(hold)))
	req.Header.Set("Authorization", "Bearer "+token)
	go func() { <-s.holding; hangUp() }()
	if resp, err := c.transport.RoundTrip(req); err == nil {
		resp.Body.Close()
		s.Fatal("the request ended before its run")
	}
	run := "/v1/runs/" + c.get("/v1/runs").want(200, "runs.0.status", "running").at("runs.0.run_id")
	c.get(run+"?wait=10ms").want(200, "status", "running", "usage.requests", "1")
	close(s.gate)
	c.get(run+"?wait=50s").want(200, "status", "succeeded")
}

func oneWorker(c *settings) { c.Worker.Concurrency, c.Worker.MaxQueued = 1, 2 }

func runIsCancelled(s *site) {
	c := s.pair(oneWorker)
	running := c.begin(hold)
	<-s.holding
	queued := c.begin(hello)
	c.post(queued+"/cancel", "").want(202, "status", "cancelled", "usage.requests", "0")
	c.post(running+"/cancel", "").want(202)
	c.get(running+"?wait=50s").want(200, "status", "cancelled", "deferred_tool_calls.0.kind", "uncertain")
	c.post(running+"/cancel", "").want(409, "error.code", "conflict")
}

func fullQueueRefuses(s *site) {
	c := s.start(noWorkers, func(c *settings) { c.Worker.MaxQueued = 2 })
	first := c.post("/v1/runs", hello, "Idempotency-Key", "first").want(202, "status", "queued")
	c.post("/v1/runs", `{"spec": "hello"}`).want(400) // which takes no place
	steered := c.begin(hello)
	c.post(steered+"/steer", `{"message": "Be brief."}`).want(202)
	if full := c.post("/v1/runs", hello).want(429, "error.code", "rate_limit"); full.header.Get("Retry-After") == "" {
		s.Error("there is no Retry-After")
	}
	c.post("/v1/runs", hello, "Idempotency-Key", "first").want(202, "run_id", first.at("run_id"))

	c.stop()
	c = s.start()
	c.get(first.header.Get("Location")+"?wait=50s").want(200, "status", "succeeded")
	c.get(steered + "?wait=50s").want(200)
	c.get(steered+"/events").want(200, `events.#(type=="steered").data.text`, "Be brief.", "done", "true")
}

func callsExpire(s *site) {
	c := s.pair(stillClocks)
	c.run(`{"spec": "hurry", "prompt": "Ship", "session": "late"}`).want(200, "status", "suspended")
	eventually(s.T, "the session ends", func() bool { return c.get("/v1/runs").at("runs.0.status") == "succeeded" })
	c.get("/v1/runs").want(200, "runs.#.status", `["succeeded","suspended","suspended"]`)
	if s.shipped.Load() != 0 {
		s.Error("an expired approval ran")
	}
}

func stoppingHandsOn(s *site) {
	first := s.start()
	run := first.begin(hold)
	<-s.holding
	go first.stop()
	eventually(s.T, "it is unwell", func() bool { return first.get("/healthz").status == 503 })
	close(s.gate)
	first.stop()

	second := s.start()
	second.get(run+"?wait=50s").want(200, "status", "succeeded")
	var types []string
	next := second.follow(run)
	for e, ok := next(); ok; e, ok = next() {
		if e.Type != "layer_changed" {
			types = append(types, string(e.Type))
		}
	}
	want := "run_started model_started model_finished tool_started tool_finished run_recovered model_started model_finished run_succeeded"
	if diff := cmp.Diff(strings.Fields(want), types); diff != "" {
		s.Error(diff)
	}
}

func sessionsArePruned(s *site) {
	cleaned := make(chan string, 4)
	c := s.start(func(c *settings) {
		c.Worker.Retain, c.Worker.CleanUp = 200*time.Millisecond, func(_ context.Context, last *snapshot.Snapshot) error { cleaned <- last.Session; return nil }
	})
	waits := c.run(`{"spec": "ship", "prompt": "Ship"}`).header.Get("Location")
	done := c.begin(`{"spec": "hello", "prompt": "Hi", "session": "done"}`)
	if name := <-cleaned; name != "done" {
		s.Errorf("the session %q was pruned", name)
	}
	c.get(done).want(404)
	c.get(waits).want(200, "status", "suspended")
}

func filesAreServed(s *site) {
	s.write(map[string]string{"report.yaml": `
layers:
  - {type: workspace, config: {sandbox: "off"}}
  - type: files
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: file_write, arguments: {path: "résumé 1.html", content: "<b>hi</b>"}}]
        - tool_calls: [{name: file_export, arguments: {path: "résumé 1.html"}}]
        - text: There.
`})
	c := s.pair()
	run := c.run(`{"spec": "report", "prompt": "Write"}`).want(200, "files.0.name", "résumé 1.html")
	if err := os.Remove(run.at("files.0.path")); err != nil { // as on another machine
		s.Fatal(err)
	}
	file := c.get(run.header.Get("Location") + "/files/r%C3%A9sum%C3%A9%201.html").want(200)
	got := []string{file.body, file.header.Get("Content-Type"), file.header.Get("Content-Disposition")}
	if diff := cmp.Diff([]string{"<b>hi</b>", "application/octet-stream", "attachment; filename*=utf-8''r%C3%A9sum%C3%A9%201.html"}, got); diff != "" {
		s.Error(diff)
	}
}

func TestSnapshotsNeedTheFlag(t *testing.T) {
	here, there := newSite(t, "").start(), newSite(t, "")
	suspended := here.run(`{"spec": "ship", "prompt": "Ship", "session": "moved"}`)
	body := `{"session_snapshot": ` + here.get("/v1/sessions/moved/snapshot").body + "," + approval(suspended)[1:]
	there.start().post("/v1/runs", body).want(400, "error.code", "invalid_request")
	c := there.start(func(c *settings) { c.AcceptSnapshots = true })
	c.run(body).want(200, "output", "Shipped.")
	c.post("/v1/runs", body).want(409, "error.code", "conflict")
	c.post("/v1/runs", `{"spec": "ship", "session_snapshot": {"version": 9}}`).want(400, "error.code", "invalid_snapshot")
}

func TestARunThatNoLongerFitsItsSpecWaitsForACancel(t *testing.T) {
	s := newSite(t, "")
	const model = "{type: model, config: {provider: script, script: [{tool_calls: [{name: hold}]}, {text: Done.}]}}, {type: tools, config: {tools: [{func: hold}]}}"
	s.write(map[string]string{"hold.yaml": "layers: [{type: history}, " + model + "]"})
	c := s.start()
	run := c.begin(hold)
	<-s.holding
	go c.stop()
	eventually(t, "it is unwell", func() bool { return c.get("/healthz").status == 503 })
	close(s.gate)
	c.stop()

	s.write(map[string]string{"hold.yaml": "layers: [" + model + "]"})
	c = s.start()
	eventually(t, "it says why", func() bool { return strings.Contains(c.log.String(), "run cannot be taken over") })
	c.get(run).want(200, "status", "running")
	c.post(run+"/cancel", "").want(202, "status", "cancelled")
}

func TestAWaitingSessionCostsNoGoroutine(t *testing.T) {
	c := newSite(t, "").start()
	before := runtime.NumGoroutine()
	for range 50 {
		c.run(`{"spec": "ship", "prompt": "Ship"}`).want(200, "status", "suspended")
	}
	eventually(t, "the goroutines are gone", func() bool { return runtime.NumGoroutine() < before+10 })
}

func TestMetricsCountRuns(t *testing.T) {
	c := newSite(t, "").start()
	c.run(hello)
	for _, line := range []string{
		`compose_runs_total{spec="hello",status="succeeded"} 1`,
		`compose_run_seconds_bucket{spec="hello",le="+Inf"} 1`,
		`compose_http_requests_total{route="POST /v1/runs",status="200"} 1`,
		`compose_runs_queued 0`,
	} {
		eventually(t, "there is "+line, func() bool { return strings.Contains(c.get("/metrics").body, "\n"+line+"\n") })
	}
}
