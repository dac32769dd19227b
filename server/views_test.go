package server

import (
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
)

func TestWhatAPageReads(t *testing.T) {
	onEachStore(t, map[string]func(*site){
		"the inbox follows the store through any changes":    inboxFollowsTheStore,
		"a call is listed with the words that led to it":     callsHaveTheirOrigin,
		"a call has its tool, its files and then its answer": callsTellTheirState,
		"an answer to an earlier wait is refused":            answersNameTheirWait,
		"sessions are listed once, by their latest runs":     sessionsAreListedOnce,
		"a session's events are paged over its runs":         sessionEventsArePaged,
		"a held message is shown unless a screen awaits it":  heldMessagesAreShown,
		"a spec is described without its secrets":            specsAreDescribed,
	})
}

// awaitInbox waits until a search has a value, since the index may lag behind the store.
func (c *client) awaitInbox(query, path, want string) answer {
	c.Helper()
	var got answer
	eventually(c.T, fmt.Sprintf("%s of the inbox%s is %s", path, query, want), func() bool {
		got = c.get("/v1/inbox" + query).want(200)
		return got.at(path) == want
	})
	return got
}

func inboxFollowsTheStore(s *site) {
	s.write(map[string]string{"pay.yaml": payFlow, "ask.yaml": askSpec})
	c := s.start()
	wantAsPending := func() {
		want := c.get("/v1/pending?limit=200&spec=pay").at("pending.#.tool_call_id")
		c.awaitInbox("?limit=200&spec=pay", "calls.#.tool_call_id", want)
	}
	startPayFlow(c, "wide", 450)
	c.awaitInbox("", "total", "450")
	for _, item := range []int{0, 7, 8, 199} {
		approveItem(c, "wide", c.get("/v1/pending?limit=200").at(fmt.Sprintf(`pending.#(step=="pay[%d]").tool_call_id`, item)))
		wantAsPending()
	}

	question := c.run(`{"spec": "ask", "prompt": "A \"Storm\" is near", "session": "storm"}`)
	c.awaitInbox("?limit=2", "calls.#.kind", `["question","approval"]`).
		want(200, "total", "447", "urgent", "1", "kinds", `{"approval":446,"question":1}`, "specs", `{"ask":1,"pay":446}`)
	c.get("/v1/inbox?kind=approval&order=newest&offset=445").want(200, "calls.#", "1", "total", "446", "kinds.question", "1", "specs", `{"pay":446}`)
	for words, want := range map[string]string{`"storm" SHOP`: "1", "pay[44": "11", "storm absent": "0", "f_why label": "0"} {
		c.get("/v1/inbox?q="+url.QueryEscape(words)).want(200, "total", want, "answerable", "447")
	}
	c.get("/v1/inbox?q=" + strings.Repeat("é", maxSearch+1)).want(400)

	c.do("DELETE", "/v1/sessions/"+question.at("session"), "").want(204)
	c.awaitInbox("", "total", "446")
}

func callsHaveTheirOrigin(s *site) {
	s.write(map[string]string{
		"lead.yaml": `
layers:
  - type: history
  - {name: helper, type: agent, config: {spec: both.yaml}}
  - {type: model, config: {provider: script, script: [{text: Hello.}, {text: Handing over., tool_calls: [{name: helper, arguments: {task: Look.}}]}]}}
`,
		"both.yaml":  strings.Replace(bothSpec, "{tool_calls:", "{text: I will ship., tool_calls:", 1),
		"later.yaml": strings.Replace(laterSpec, "- tool_calls:", "- text: In the background.\n          tool_calls:", 1),
		"pay.yaml":   payFlow,
	})
	c := s.start()
	c.run(`{"spec": "lead", "prompt": "First", "session": "a"}`)
	run := c.begin(`{"session": "a", "prompt": "Second"}`)
	<-s.holding
	c.get("/v1/pending?session=a").want(200, "pending.0.prompt", "Second", "pending.0.text", "I will ship.")
	close(s.gate)
	c.get(run+"?wait=50s").want(200, "status", "suspended")
	c.get("/v1/pending?session=a").want(200, "pending.0.prompt", "Second", "pending.0.text", "I will ship.")
	id := c.get("/v1/pending?session=a").at("pending.0.tool_call_id")
	c.get("/v1/sessions/a/calls/"+id).want(200, "tool.description", "Ship.")

	c.run(`{"spec": "later", "prompt": "First", "session": "b"}`)
	c.run(`{"session": "b", "prompt": "Second"}`)
	c.get("/v1/pending?session=b").want(200, "pending.0.prompt", "First", "pending.0.text", "In the background.")

	c.run(`{"spec": "pay", "prompt": "` + strings.Repeat("é", 5000) + `", "session": "c", "inputs": {"items": [1]}}`)
	c.get("/v1/pending?session=c").want(200, "pending.0.prompt", strings.Repeat("é", 2000)+"…", "pending.0.text", "")
}

func callsTellTheirState(s *site) {
	w := startWalk(s)
	t := w.newTarget(false)
	question := t.fill("/v1/sessions/SESSION/calls/QUESTION")
	approval := t.fill("/v1/sessions/SESSION/calls/APPROVAL")
	w.owner.get(approval).want(200, "waiting.kind", "approval", "may_answer", "true", "tool.parameters.type", "object", "decision", "")

	w.owner.run(t.fill(`{"session": "SESSION", ` + approvalOfTarget + `}`))
	w.owner.get(approval).want(200, "waiting", "", "decision.kind", "approved", "decision.by", "owner",
		"events.#.type", `["run_started","tool_started","tool_finished"]`)
	w.owner.get(question).want(200, "waiting.form.question", "When?", "tool.attachment_kinds.#", "5",
		"files", `[{"run_id":"`+t.run+`","name":"report.txt","size":7}]`)
	if body := w.owner.get(t.fill("/v1/sessions/SESSION/calls/absent")).want(200).body; body != "{}\n" {
		s.Errorf("of an unknown call it says %s", body)
	}
}

func answersNameTheirWait(s *site) {
	s.write(map[string]string{"refund.yaml": twoRules})
	c := s.start()
	first := c.run(`{"spec": "refund", "prompt": "Pay", "session": "a"}`)
	id := first.at("deferred_tool_calls.0.tool_call_id")
	approve := func(run answer) string {
		return fmt.Sprintf(`{"deferred_tool_results": {"approvals": {%q: {"approved": true, "args": {"amount": 5000}}}}, "since": %q}`,
			id, run.at("deferred_tool_calls.0.since"))
	}
	c.send("a", approve(first)).want(202)
	second := c.get(c.runAfter(first)+"?wait=50s").want(200, "status", "suspended")

	c.send("a", approve(first)).want(409, "error.reason", "waits_again")
	c.post("/v1/runs", `{"session": "a", `+approve(first)[1:]).want(409, "error.reason", "waits_again")
	c.get("/v1/sessions/a/calls/"+id+"?since="+first.at("deferred_tool_calls.0.since")).want(200, "waiting", "", "events.@reverse.0.type", "tool_deferred")
	c.send("a", `{"prompt": "Hi", "since": "2027-01-01T00:00:00Z"}`).want(400)
	c.send("a", approve(second), "Idempotency-Key", "sent").want(202)
	c.get("/v1/sessions/a/calls/"+id+"?key=lost&key=sent").want(200, "stored_keys", `["sent"]`)
}

func sessionsAreListedOnce(s *site) {
	s.write(map[string]string{"talk.yaml": talkSpec, "ship.yaml": shipSpec})
	c := s.start()
	for _, name := range []string{"Early", "middle", "busy", "late"} {
		c.run(`{"spec": "talk", "prompt": "Hi", "session": "` + name + `"}`)
	}
	c.post("/v1/runs?wait=50s&tenant=acme", `{"spec": "ship", "prompt": "Hi", "session": "late"}`).want(200)
	c.run(approval(c.run(`{"spec": "ship", "prompt": "Hi", "session": "shipped"}`)))
	for range 20 {
		c.run(`{"prompt": "Hi", "session": "busy"}`)
	}

	for query, want := range map[string][]string{
		"":                  {"busy", "shipped", "late", "late", "middle", "Early"},
		"&status=suspended": {"late"},
		"&spec=talk&q=eA":   {"Early"},
	} {
		var got []string
		for cursor := ""; ; {
			page := c.get("/v1/sessions?limit=2" + query + cursor).want(200)
			for _, name := range gjson.Get(page.body, "sessions.#.session").Array() {
				got = append(got, name.Str)
			}
			if page.at("next_cursor") == "" {
				break
			}
			cursor = "&cursor=" + page.at("next_cursor")
		}
		if diff := cmp.Diff(want, got); diff != "" {
			s.Errorf("with %q: %s", query, diff)
		}
	}
}

func sessionEventsArePaged(s *site) {
	s.write(map[string]string{"talk.yaml": talkSpec})
	c := s.start()
	const runs = 50
	long := strings.Repeat("word ", 12_000)
	for range runs {
		c.run(`{"spec": "talk", "session": "a", "prompt": "` + long + `", "attachments": [{"name": "a.txt", "media_type": "text/plain", "data": "c2VjcmV0"}]}`)
	}

	page := c.get("/v1/sessions/a/events?runs=2").want(200, "has_earlier_runs", "true", "more", "false", "events.0.data.revision", "48",
		"events.0.data.attachments", `[{"data":null,"media_type":"text/plain","name":"a.txt"}]`)
	if prompt := page.at("events.0.data.prompt"); len(prompt) >= len(long) || !strings.HasPrefix(prompt, "word word") {
		s.Errorf("the prompt has %d bytes", len(prompt))
	}
	c.get("/v1/sessions/a/events?cursor="+page.at("next_cursor")).want(200, "events", "[]", "next_cursor", page.at("next_cursor"))

	page = c.get("/v1/sessions/a/events").want(200, "has_earlier_runs", "", "more", "true")
	revisions := gjson.Get(page.body, `events.#(type=="run_started")#.data.revision`).Array()
	page = c.get("/v1/sessions/a/events?cursor="+page.at("next_cursor")).want(200, "more", "false")
	revisions = append(revisions, gjson.Get(page.body, `events.#(type=="run_started")#.data.revision`).Array()...)
	for i := range runs {
		if i >= len(revisions) || revisions[i].Int() != int64(i) {
			s.Fatalf("the runs came as %v", revisions)
		}
	}

	c.do("DELETE", "/v1/sessions/a", "").want(204)
	c.run(`{"spec": "talk", "session": "a", "prompt": "Anew"}`)
	c.get("/v1/sessions/a/events?cursor=" + page.at("next_cursor")).want(404)
	c.get("/v1/sessions/a/events?cursor=7").want(400)
}

func heldMessagesAreShown(s *site) {
	s.write(map[string]string{"ship.yaml": shipSpec, "guarded.yaml": shipSpec + "  - {type: guardrail, config: {pattern: [cat], applies_to: [input]}}\n"})
	c := s.start(noWorkers)
	for spec, want := range map[string]string{"ship": `["A dog","A cat"]`, "guarded": "[]"} {
		c.begin(`{"spec": "` + spec + `", "session": "` + spec + `", "prompt": "A dog"}`)
		c.send(spec, `{"prompt": "A cat"}`).want(202)
		c.get("/v1/sessions/"+spec).want(200, "run.status", "queued", "undelivered_messages.#", "2", "undelivered_messages.#.text", want)
	}
}

func specsAreDescribed(s *site) {
	s.write(map[string]string{
		"pay.yaml": payFlow,
		"blind.yaml": `
inputs: {note: {type: string, default: "${env.PATH}"}}
layers:
  - {type: prompt, config: {user: "Read ${inputs.note}"}}
  - {type: tools, config: {tools: [{name: look, command: [echo], env: {KEY: "${env.PATH}"}}]}}
  - {type: model, config: {provider: ollama, model: qwen3, accepts: []}}
`})
	c := s.start()
	c.get("/v1/specs").want(200, "specs.#.name", `["blind","pay"]`, "specs.#.needs_prompt", "[false,false]", "specs.0.attachment_kinds", `["text","pdf","office"]`)
	c.get("/v1/specs/pay").want(200, "flow.1.does", "for each item in inputs.items", "flow.1.steps.0.name", "pay", "flow.0.if", "len(inputs.items) == 0")
	if shown := c.get("/v1/specs/blind").want(200).at("inputs.note.default"); strings.Contains(shown, "/bin") {
		s.Errorf("the default is shown as %q", shown)
	}
}
