package server

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/worker"
)

// maxSignalSize is the stated limit on the value of a signal, in bytes.
const maxSignalSize = 1 << 20

func TestMessages(t *testing.T) {
	onEachStore(t, map[string]func(*site){
		"a prompt waits its turn":                   promptWaitsItsTurn,
		"a key stores one message":                  keyStoresOneMessage,
		"a call is answered while its sibling runs": answerDuringARun,
		"one approval runs, by whichever route":     oneApprovalByAnyRoute,
		"steering outlives the end of its run":      steeringOutlivesItsRun,
		"steering outlives a cancel":                steeringOutlivesACancel,
		"a signal ends a wait":                      signalEndsAWait,
		"a background call is answered later":       backgroundCallIsAnswered,
		"a session is cancelled":                    sessionIsCancelled,
		"a node passes on what it cannot run":       nodePassesRunsOn,
		"a node wakes the sessions of its specs":    nodeWakesItsOwnSpecs,
	})
}

// bothSpec asks in one turn for a call that needs an approval, and one that takes long.
const bothSpec = `
layers:
  - type: history
  - {type: tools, config: {tools: [{func: ship, confirm: true}, {func: hold}]}}
  - type: model
    config: {provider: script, script: [{tool_calls: [{id: c1, name: ship}, {id: c2, name: hold}]}, {text: Both done.}]}
`

// laterSpec ends its first run with an approval and a timer in the background.
const laterSpec = `
layers:
  - type: history
  - type: timer
  - {type: context, config: {values: {team: payments}}}
  - {type: tools, config: {tools: [{func: ship, confirm: true, background: true}]}}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{id: c1, name: ship}, {id: c2, name: timer_set, arguments: {after: 3d, note: Ask again.}}]
        - text: I have asked.
        - text: It has shipped.
`

const orderSpec = `
layers:
  - type: flow
    config:
      steps:
        - {id: paid, wait_for: paid, schema: {type: object, properties: {amount: {type: integer}}, required: [amount]}}
      output: ${steps.paid}
`

// talkSpec answers any number of prompts, as far as a test goes.
var talkSpec = "layers: [{type: history}, {type: model, config: {provider: script, script: [" + strings.Repeat("{text: Yes.}, ", 200) + "]}}]"

func (c *client) send(name, body string, headers ...string) answer {
	c.Helper()
	return c.post("/v1/sessions/"+name+"/messages", body, headers...)
}

// untilLatest waits until a value of a session's latest run is as wanted, and returns that run.
func (c *client) untilLatest(name, path, want string) answer {
	c.Helper()
	var runs answer
	eventually(c.T, fmt.Sprintf("the latest run of %s has the %s %s", name, path, want), func() bool {
		runs = c.get("/v1/runs?limit=1&session=" + name)
		return runs.at("runs.0."+path) == want
	})
	return c.get("/v1/runs/" + runs.at("runs.0.run_id"))
}

// runAfter waits for the run that follows one in its session, and returns its path. The
// reply to a message names no run if the sweep has woken the session first.
func (c *client) runAfter(earlier answer) string {
	c.Helper()
	var latest string
	eventually(c.T, "another run has begun", func() bool {
		latest = c.get("/v1/runs?limit=1&session=" + earlier.at("session")).want(200).at("runs.0.run_id")
		return latest != earlier.at("run_id")
	})
	return "/v1/runs/" + latest
}

// said returns the user's messages in a session's snapshot, as a JSON list.
func (c *client) said(name string) string {
	return c.get("/v1/sessions/" + name + "/snapshot").at(`messages.#(role=="user")#.text`)
}

func approvalBy(id, who string) string {
	return fmt.Sprintf(`"deferred_tool_results": {"approvals": {%q: {"approved": true, "by": %q}}}`, id, who)
}

func promptWaitsItsTurn(s *site) {
	c := s.pair()
	id := c.run(`{"spec": "ship", "prompt": "Ship", "session": "a"}`).at("deferred_tool_calls.0.tool_call_id")
	const prompt = `{"prompt": "Any news?", "attachments": [{"name": "a.txt", "media_type": "text/plain", "data": "aGk="}]}`
	c.send("a", prompt).want(202, "session", "a", "run_id", "")
	c.get("/v1/pending").want(200, "pending.#.tool_call_id", `["`+id+`"]`)

	c.run(`{"session": "a", `+approvalBy(id, "ann")+`}`).want(200, "spec", "ship", "output", "Shipped.", "context.tenant", "acme")
	c.get("/v1/sessions/a/snapshot").want(200, "messages.#.role", `["user","assistant","tool","user","assistant"]`,
		"messages.3.text", "Any news?", "messages.3.attachments.0.name", "a.txt")
}

func keyStoresOneMessage(s *site) {
	s.write(map[string]string{"talk.yaml": talkSpec})
	c := s.pair()
	c.run(`{"spec": "talk", "prompt": "Hi", "session": "a"}`)
	answers := make([]answer, 12)
	var clients sync.WaitGroup
	for i := range answers {
		clients.Go(func() { answers[i] = c.send("a", `{"prompt": "Again"}`, "Idempotency-Key", "k") })
	}
	clients.Wait()
	stored := 0
	for _, a := range answers {
		if a.want(202).at("repeated") == "" {
			stored++
		}
	}
	rig.Equal(s.T, stored, 1)
	c.send("a", `{"prompt": "Other"}`, "Idempotency-Key", "k").want(409, "error.reason", "key_reused")

	// Prompts keep their order, so a repeat would stand before this one.
	c.send("a", `{"prompt": "Last"}`).want(202)
	eventually(s.T, "the last is delivered", func() bool { return strings.Contains(c.said("a"), "Last") })
	rig.Equal(s.T, c.said("a"), `["Hi","Again","Last"]`)
}

func answerDuringARun(s *site) {
	s.write(map[string]string{"both.yaml": bothSpec})
	c := s.pair()
	run := c.begin(`{"spec": "both", "prompt": "Go", "session": "a"}`)
	<-s.holding
	c.get("/v1/pending").want(200, "pending.#.tool_call_id", `["c1"]`)
	held := c.post("/v1/runs", `{"session": "a", `+approvalBy("c1", "ann")+`}`).want(409, "error.reason", "held")
	rig.Match(s.T, []string{held.at("error.message")}, "…(POST /v1/sessions/{name}/messages)")
	c.send("a", `{`+approvalBy("c2", "ann")+`}`).want(400, "error.code", "invalid_request")

	c.send("a", `{`+approvalBy("c1", "ann")+`}`).want(202, "run_id", strings.TrimPrefix(run, "/v1/runs/"))
	c.get("/v1/pending").want(200, "pending", "[]")
	late := c.send("a", `{"deferred_tool_results": {"approvals": {"c1": false}}}`).want(409, "error.reason", "answered")
	rig.Match(s.T, []string{late.at("error.message")}, `…approved by "ann"…`)
	eventually(s.T, "the approved call runs", func() bool { return s.shipped.Load() == 1 })
	close(s.gate)
	c.get(run+"?wait=50s").want(200, "output", "Both done.")
}

func oneApprovalByAnyRoute(s *site) {
	nodes := []*client{s.start(), s.start(), s.start(noWorkers)}
	const rounds = 8
	for round := range rounds {
		name := fmt.Sprint("s", round)
		id := nodes[0].run(`{"spec": "ship", "prompt": "Ship", "session": "` + name + `"}`).at("deferred_tool_calls.0.tool_call_id")
		answers := make([]answer, 12)
		var clients sync.WaitGroup
		for i := range answers {
			node := nodes[i%len(nodes)]
			approval := approvalBy(id, fmt.Sprint("user", i))
			if (i+round)%2 == 0 {
				clients.Go(func() { answers[i] = node.send(name, `{`+approval+`}`) })
			} else {
				clients.Go(func() { answers[i] = node.post("/v1/runs", `{"session": "`+name+`", `+approval+`}`) })
			}
		}
		clients.Wait()

		var winners []string
		for i, a := range answers {
			isRunAfterTheEnd := a.status == 400 && (i+round)%2 == 1
			if a.status == 202 {
				winners = append(winners, fmt.Sprint("user", i))
			} else if !isRunAfterTheEnd {
				a.want(409)
			}
		}
		if len(winners) != 1 {
			s.Fatalf("the approvals of %v were taken", winners)
		}
		nodes[2].untilLatest(name, "output", "Shipped.")
		late := nodes[1].send(name, `{`+approvalBy(id, "late")+`}`).want(409, "error.reason", "answered")
		rig.Match(s.T, []string{late.at("error.message")}, `…approved by "`+winners[0]+`"…`)
	}
	rig.Equal(s.T, s.shipped.Load(), rounds)
}

// steeringOutlivesItsRun steers each run until it has ended, so the last message to get 202
// comes just before the end.
func steeringOutlivesItsRun(s *site) {
	s.write(map[string]string{"talk.yaml": talkSpec})
	c := s.pair()
	for round := range thorough.Size(3, 10) {
		name := fmt.Sprint("s", round)
		run := c.begin(`{"spec": "talk", "prompt": "Hi", "session": "` + name + `"}`)
		taken := []string{"Hi"}
		for i := range 30 {
			text := fmt.Sprint("m", i)
			steered := c.post(run+"/steer", `{"message": "`+text+`"}`)
			if steered.status != 202 {
				steered.want(409)
				break
			}
			taken = append(taken, text)
		}
		eventually(s.T, fmt.Sprint(name, " has ", taken), func() bool { return c.said(name) == asJSON(taken) })
	}
}

func steeringOutlivesACancel(s *site) {
	c := s.pair(oneWorker)
	running := c.begin(`{"spec": "hold", "prompt": "Wait", "session": "running"}`)
	<-s.holding
	queued := c.begin(`{"spec": "hello", "prompt": "Hi", "session": "queued"}`)
	for _, run := range []string{queued, running} {
		c.post(run+"/steer", `{"message": "Be brief."}`).want(202)
		c.post(run+"/cancel", "").want(202)
		c.get(run+"?wait=50s").want(200, "status", "cancelled")
	}
	eventually(s.T, "the queued run's steering is kept", func() bool { return strings.Count(c.said("queued"), "Be brief.") == 1 })

	id := c.get(running).at("deferred_tool_calls.0.tool_call_id")
	c.send("running", fmt.Sprintf(`{"deferred_tool_results": {"calls": {%q: "held"}}}`, id)).want(202)
	c.untilLatest("running", "output", "All done now.")
	rig.Equal(s.T, c.said("running"), `["Wait","Be brief."]`)
}

func signalEndsAWait(s *site) {
	s.write(map[string]string{"order.yaml": orderSpec})
	c := s.pair()
	c.run(`{"spec": "order", "session": "a"}`).want(200, "status", "suspended", "deferred_tool_calls.0.kind", "signal")
	c.get("/v1/pending").want(200, "pending", "[]")
	c.get("/v1/pending?all=false").want(200, "pending", "[]")
	waits := c.get("/v1/pending?all=true").want(200, "pending.#.[kind,signal]", `[["signal","paid"]]`)

	c.send("a", fmt.Sprintf(`{"deferred_tool_results": {"calls": {%q: 1}}}`, waits.at("pending.0.tool_call_id"))).want(400)
	c.send("a", `{"signal": {"name": "paid", "value": {"amount": "much"}}}`).want(400)
	receipt := c.send("a", `{"signal": {"name": "paid", "value": {"amount": 9007199254740993}}}`).want(202, "session", "a")
	run := c.untilLatest("a", "status", "succeeded").want(200, "output", `{"amount":9007199254740993}`)
	if id := receipt.at("run_id"); id != "" { // a sweep may have been first
		rig.Equal(s.T, id, run.at("run_id"))
	}
}

func backgroundCallIsAnswered(s *site) {
	s.write(map[string]string{"later.yaml": laterSpec})
	c := s.pair()
	c.run(`{"spec": "later", "prompt": "Go", "session": "a"}`).want(200, "status", "succeeded", "background_calls.#.kind", `["approval","time"]`)
	c.get("/v1/pending").want(200, "pending.#.[tool_call_id,background]", `[["c1",true]]`)
	c.get("/v1/pending?all=true").want(200, "pending.#", "2")

	c.send("a", `{`+approvalBy("c1", "ann")+`}`).want(202)
	c.untilLatest("a", "output", "It has shipped.").want(200, "background_calls.#.kind", `["time"]`, "context.team", "payments")
	rig.Equal(s.T, s.shipped.Load(), 1)
}

func sessionIsCancelled(s *site) {
	s.write(map[string]string{"later.yaml": laterSpec, "order.yaml": orderSpec, "both.yaml": bothSpec})
	c := s.pair()
	c.run(`{"spec": "later", "prompt": "Go", "session": "later"}`)
	c.run(`{"spec": "order", "session": "order"}`)
	for _, name := range []string{"later", "order"} {
		c.post("/v1/sessions/"+name+"/cancel", "").want(200, "session", name, "spec", name, "status", "cancelled")
		c.post("/v1/sessions/"+name+"/cancel", "").want(409, "error.code", "conflict", "error.reason", "nothing_to_cancel")
	}
	c.get("/v1/pending?all=true").want(200, "pending", "[]")

	run := c.begin(`{"spec": "both", "prompt": "Go", "session": "both"}`)
	<-s.holding
	c.post("/v1/sessions/both/cancel", "").want(200, "status", "cancelled", "run_id", strings.TrimPrefix(run, "/v1/runs/"))
	rig.Equal(s.T, s.shipped.Load(), 0)
}

// nodeWakesItsOwnSpecs has a node whose sweeps for all find nothing that it could wake.
func nodeWakesItsOwnSpecs(s *site) {
	s.write(map[string]string{
		"order.yaml": orderSpec,
		"nap.yaml":   "layers: [{type: flow, config: {steps: [{id: nap, sleep: 100ms}]}}]",
		"talk.yaml":  talkSpec,
	})
	s.start(func(c *settings) { c.Worker.Specs = []string{"talk"} }).run(`{"spec": "talk", "prompt": "Hi"}`)
	c := s.start()
	c.run(`{"spec": "order", "session": "order"}`).want(200, "status", "suspended")
	c.begin(`{"spec": "nap", "session": "nap"}`)

	signal := session.Message{Session: "order", Signal: "paid", Value: []byte(`{"amount": 1}`)}
	must(session.New(s.open()).Send(s.Context(), s.plans()["order"], signal))
	c.untilLatest("order", "status", "succeeded")
	c.untilLatest("nap", "status", "succeeded")
}

func nodePassesRunsOn(s *site) {
	run := s.start(noWorkers).begin(hello)
	store, isCluster := s.open().(*postgres.Store)
	if isCluster { // only a new run is passed on, so this one stays new for an hour
		must(store.Pool().Exec(s.Context(), `UPDATE compose.runs SET created = created + $1`, time.Hour.Nanoseconds()))
	}
	s.start(func(c *settings) { c.Worker.Specs = []string{"ship"} })
	if isCluster {
		mostPasses := func() (passes int) {
			const query = `SELECT COALESCE(max((args->>'passes')::int), 0) FROM compose.river_job`
			rig.Must(s.T, store.Pool().QueryRow(s.Context(), query).Scan(&passes))
			return passes
		}
		eventually(s.T, "the run is passed on", func() bool { return mostPasses() > 0 })
	}
	s.start().get(run+"?wait=50s").want(200, "output", "Hello.")
}

func TestWrongMessagesNameTheirCause(t *testing.T) {
	c := newSite(t, "").start()
	c.run(`{"spec": "ship", "prompt": "Ship", "session": "a"}`)
	for _, test := range []struct {
		path, body string
		status     int
		message    string
	}{
		{"none/messages", `{"prompt": "Hi"}`, 404, `"none" was not found`},
		{"%0A/messages", `{"prompt": "Hi"}`, 400, "no control character"},
		{"a/messages?wait=1s", `{"prompt": "Hi"}`, 400, `unknown parameter "wait"`},
		{"a/messages", ``, 400, "expected a JSON object"},
		{"a/messages", `{}`, 400, "exactly one of"},
		{"a/messages", `{"prompt": "Hi", "signal": {}}`, 400, "exactly one of"},
		{"a/messages", `{"signal": {"name": "a"}, "deferred_tool_results": {}}`, 400, "exactly one of"},
		{"a/messages", `{"promt": "Hi"}`, 400, `did you mean "prompt"`},
		{"a/messages", `{"prompt": " "}`, 400, "blank"},
		{"a/messages", `{"prompt": "Hi", "attachments": [{"name": "a"}]}`, 400, "no media type"},
		{"a/messages", `{"prompt": "Hi", "attachments": [` + strings.Repeat("{},", 100_000) + `{}]}`, 400, "more than 100000 values"},
		{"a/messages", `{"signal": "paid"}`, 400, `"signal" cannot be a JSON string`},
		{"a/messages", `{"signal": {"value": 1}}`, 400, `needs a "name"`},
		{"a/messages", `{"signal": {"name": "a", "valu": 1}}`, 400, `unknown key "valu"`},
		{"a/messages", `{"signal": {"name": "a\n"}}`, 400, "no control character"},
		{"a/messages", `{"signal": {"name": "a", "value": "` + strings.Repeat("a", maxSignalSize) + `"}}`, 400, "larger than 1 MiB"},
		{"a/messages", `{"deferred_tool_results": {}}`, 400, "answers no call"},
		{"a/messages", `{"deferred_tool_results": {"aprovals": {}}}`, 400, `did you mean "approvals"`},
		{"a/messages", `{"deferred_tool_results": {"approvals": {"c9": true}}}`, 400, `no call "c9" waits in the session "a"; name a call by its tool_call_id`},
		{"a/cancel", ``, 409, "nothing to cancel"},
	} {
		got := c.post("/v1/sessions/"+test.path, test.body)
		if got.status != test.status || !strings.Contains(got.at("error.message"), test.message) {
			t.Errorf("%s %.80s: got %d %q, want %d with %q", test.path, test.body, got.status, got.at("error.message"), test.status, test.message)
		}
	}
	c.get("/v1/runs").want(200, "runs.#", "1")
}

func TestAFullMailboxStillTakesAnswers(t *testing.T) {
	t.Parallel()
	c := newSite(t, "").start()
	id := c.run(`{"spec": "ship", "prompt": "Ship", "session": "a"}`).at("deferred_tool_calls.0.tool_call_id")
	plan := newSite(t, "").plans()["ship"]
	for range session.MaxMailboxMessages {
		must(c.server.worker.Host().Send(t.Context(), plan, session.Message{Session: "a", Prompt: "Well?"}))
	}
	full := c.send("a", `{"prompt": "Well?"}`).want(429, "error.code", "rate_limit", "error.reason", "mailbox_full")
	rig.Equal(t, full.header.Get("Retry-After"), "1")
	c.send("a", `{`+approvalBy(id, "ann")+`}`).want(202)
	c.untilLatest("a", "output", "Shipped.")
}

func TestAnAnswerThatNoWorkerCouldDeliverIsRefused(t *testing.T) {
	const original = `
layers:
  - {type: tools, config: {tools: [{func: ship, confirm: true}]}}
  - {type: flow, config: {steps: [{id: go, call: ship, with: {version: 1}}]}}`
	for name, edited := range map[string]string{
		"the tool has changed":       strings.Replace(original, "func: ship,", "func: ship, description: New.,", 1),
		"its arguments have changed": strings.Replace(original, "version: 1", "version: 2", 1),
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, "")
			s.write(map[string]string{"ship.yaml": original})
			c := s.start()
			id := c.run(`{"spec": "ship", "session": "a"}`).at("deferred_tool_calls.0.tool_call_id")
			c.stop()

			s.write(map[string]string{"ship.yaml": edited})
			c = s.start()
			refused := c.send("a", `{`+approvalBy(id, "ann")+`}`).want(409, "error.code", "spec_drift")
			rig.Match(t, []string{refused.at("error.message")}, `…(POST /v1/runs with "allow_drift": true)`)
			c.get("/v1/pending").want(200, "pending.#", "1")
			c.run(`{"session": "a", "allow_drift": true, ` + approvalBy(id, "ann") + `}`)
		})
	}
}

func TestASessionOfASpecThatIsGoneTakesOnlyDenials(t *testing.T) {
	s := newSite(t, "")
	c := s.start()
	id := c.run(`{"spec": "ship", "prompt": "Ship", "session": "a"}`).at("deferred_tool_calls.0.tool_call_id")
	c.stop()

	c = s.start(func(c *settings) { c.Worker.Specs = []string{"hello"} })
	for _, refused := range []answer{c.send("a", `{"prompt": "Hi"}`), c.post("/v1/runs", `{"session": "a", "prompt": "Hi"}`)} {
		rig.Match(t, []string{refused.want(400).at("error.message")}, `the session "a" is of the spec "ship", and the spec is not served here`)
	}
	c.send("a", fmt.Sprintf(`{"deferred_tool_results": {"approvals": {%q: false}}}`, id)).want(202)
	c.get("/v1/pending").want(200, "pending", "[]")
}

func TestASuspendedRunTellsItsSpecContextAndText(t *testing.T) {
	const secret = "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5"
	posted := make(chan []byte, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { posted <- must(io.ReadAll(r.Body)) }))
	t.Cleanup(receiver.Close)
	c := newSite(t, "").start(func(c *settings) { c.Worker.Announce = must(worker.Webhook(receiver.URL, secret)) })

	const fields = "[spec,context,text]"
	const want = `["release",{"team":"payments"},"The build is green. I need two things before I ship."]`
	c.run(`{"spec": "release", "prompt": "Ship"}`).want(200, fields, want)
	c.get("/v1/runs").want(200, "runs.0."+fields, want)
	rig.Equal(t, gjson.GetBytes(<-posted, "data."+fields).Raw, want)
}

func TestMetricsTellSleepersFromApprovals(t *testing.T) {
	s := newSite(t, "")
	s.write(map[string]string{"later.yaml": laterSpec, "order.yaml": orderSpec})
	c := s.start()
	c.run(`{"spec": "later", "prompt": "Go"}`)
	c.run(`{"spec": "order"}`)
	for _, labels := range []string{`kind="approval",spec="later"`, `kind="time",spec="later"`, `kind="signal",spec="order"`} {
		line := "\ncompose_runs_left_waiting_total{" + labels + "} 1\n"
		eventually(t, "there is "+line, func() bool { return strings.Contains(c.get("/metrics").body, line) })
	}
}
