package server

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

func tenantsStayApart(s *site) {
	s.write(map[string]string{"aide.yaml": `
layers:
  - type: history
  - {type: context, config: {values: {who: "${caller.name}", org: "${caller.tenant}"}}}
  - {type: memory, config: {key: notes}}
  - type: timer
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: memory_save, arguments: {text: likes tea}}]
        - text: Noted.
        - tool_calls: [{name: timer_set, arguments: {note: call back, after: 1s}}]
        - text: I will.
        - text: Calling back.
`})
	var announced sync.Map // the tenant, by the run's id
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		announced.Store(r.Header.Get("Webhook-Id"), gjson.GetBytes(must(io.ReadAll(r.Body)), "data.tenant").Str)
	}))
	s.Cleanup(receiver.Close)
	o := s.startOffice(stillClocks, func(c *settings) {
		c.Worker.Announce = must(worker.Webhook(receiver.URL, "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIzNDU2Nzg5"))
	})
	memories := func(tenant string) int {
		host := must(o.server.worker.Host().As(session.Principal{Tenant: tenant, Local: true}))
		return len(must(host.MemoryStore().Memories(s.Context(), "notes")))
	}
	ann := o.admit(session.Principal{Name: "ann", Tenant: "acme", Can: can("run", "read")})
	bob := o.admit(session.Principal{Name: "bob", Tenant: "rival", Can: can("run", "read")})

	const first = `{"spec": "aide", "session": "chat", "prompt": "I like tea"}`
	ann.run(first).want(200, "output", "Noted.", "context.who", "ann", "context.org", "acme")
	if memories("acme") != 1 || memories("rival") != 0 || memories("") != 0 {
		s.Errorf("memories: %d of acme, %d of rival, %d of no tenant", memories("acme"), memories("rival"), memories(""))
	}
	bob.run(first).want(200, "output", "Noted.", "context.who", "bob", "context.org", "rival")

	// A message sets a timer, which wakes only its own tenant's session.
	for _, who := range []person{ann, bob} {
		who.get("/v1/runs").want(200, "runs.#", "1")
		who.get("/v1/pending?all=true").want(200, "pending.#", "0")
		who.post("/v1/sessions/chat/messages", `{"prompt": "Call me back"}`).want(202)
		eventually(s.T, "the timer has fired", func() bool { return who.get("/v1/runs").at("runs.0.output") == "Calling back." })
	}

	for _, run := range gjson.Get(o.get("/v1/runs").body, "runs").Array() {
		eventually(s.T, "each run is announced with its tenant", func() bool {
			tenant, _ := announced.Load(run.Get("run_id").Str)
			return tenant == run.Get("context.org").Str && tenant == run.Get("tenant").Str
		})
	}
	o.get("/v1/sessions/chat/snapshot").want(404, "error.message", `the session "chat" was not found; a tenant's session needs ?tenant=NAME`)
	o.get("/v1/sessions/chat/snapshot?tenant=acme").want(200, "session", "chat")
}

const refundSpec = `
layers:
  - type: history
  - {type: policy, config: {rules: [{tools: refund, action: confirm, approvers: [finance], reason: It is money.}]}}
  - type: tools
    config:
      tools:
        - name: refund
          parameters: {type: object, properties: {amount: {type: number}}, required: [amount]}
          command: [echo, "refunded ${args.amount}"]
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: refund, arguments: {amount: 500}}]}, {text: Done.}]}}
`

func approversDecide(s *site) {
	s.write(map[string]string{"refund.yaml": refundSpec})
	o := s.startOffice()
	finance := []string{"finance"}
	asker := o.admit(session.Principal{Name: "ann", Groups: finance, Can: can("run", "approve")})
	outsider := o.admit(session.Principal{Name: "bob", Can: can("admin"), Local: true})
	controller := o.admit(session.Principal{Name: "kim", Groups: finance, Can: can("approve")})

	for name, path := range map[string]string{"a": "/v1/runs", "b": "/v1/sessions/b/messages"} {
		asked := asker.run(`{"spec": "refund", "prompt": "Pay", "session": "` + name + `"}`)
		call := asked.at("deferred_tool_calls.0.tool_call_id")
		approval := func(args string) string {
			answers := `"deferred_tool_results": {"approvals": {"` + call + `": {"approved": true, "by": "the boss", "args": ` + args + `}}}`
			if path == "/v1/runs" {
				return `{"session": "a", ` + answers + `}`
			}
			return `{` + answers + `}`
		}
		o.get("/v1/pending?session="+name).want(200, "pending.0.reason", "It is money.", "pending.0.approvers.0.0", "finance")

		asker.post(path, approval(`{"amount": 80}`)).want(403, "error.reason", "not_approver")
		outsider.post(path, approval(`{"amount": 80}`)).want(403, "error.reason", "not_approver")
		o.post(path, approval(`{"amount": 80}`)).want(403, "error.reason", "not_approver")
		controller.post(path, approval(`{"amount": "much"}`)).want(400)
		controller.post(path, approval(`{"amount": 80}`)).want(202)
		run := o.runAfter(asked)

		o.get(run+"?wait=50s").want(200, "status", "succeeded")
		events := o.get(run + "/events").body
		if !strings.Contains(events, "refunded 80") || !strings.Contains(events, `"by":"kim"`) || strings.Contains(events, "the boss") {
			s.Errorf("through %s the log has %s", path, events)
		}
	}
}

func TestTheSharedTokenIsAnAdminWhoseApprovalsKeepTheirBy(t *testing.T) {
	o := newSite(t, "").startOffice()
	o.get("/v1/me").want(200, "name", SharedName, "can", `["admin"]`)
	call := o.run(`{"spec": "ship", "prompt": "Go", "session": "a"}`).at("deferred_tool_calls.0.tool_call_id")
	run := o.run(`{"session": "a", "deferred_tool_results": {"approvals": {"` + call + `": {"approved": true, "by": "ann"}}}}`)
	if events := o.get(run.header.Get("Location") + "/events").body; !strings.Contains(events, `"by":"ann"`) {
		t.Error(events)
	}
}

func TestWithNoSharedTokenAnEmptyOneIsRefused(t *testing.T) {
	o := newSite(t, "").startOffice(func(c *settings) { c.Token = "" })
	for _, credentials := range []string{"", "Bearer", "Bearer " + token} {
		o.get("/v1/me", "Authorization", credentials).want(401)
	}
}

func TestANamedTenantIsCheckedAndKeptInLocations(t *testing.T) {
	o := newSite(t, "").startOffice()
	location := o.post("/v1/runs?tenant=a%26b", hello).want(202, "tenant", "a&b").header.Get("Location")
	if !strings.HasSuffix(location, "?tenant=a%26b") {
		t.Errorf("the location is %s", location)
	}
	o.get(location).want(200)
	for _, query := range []string{"tenant=", "tenant=a%1Fb", "tenant=a&tenant=b"} {
		o.get("/v1/runs?" + query).want(400)
	}
}

func TestWithoutReadOnlyOnesOwnRunIsShown(t *testing.T) {
	s := newSite(t, "")
	s.write(map[string]string{"busy.yaml": busySpec, "other.yaml": otherSpec})
	o := s.startOffice()
	blind := o.admit(session.Principal{Name: "web", Can: can("run")})
	blind.run(`{"spec": "other", "prompt": "Hi"}`).want(200, "output", "Hello.")

	run := o.begin(`{"spec": "busy", "prompt": "Go", "session": "a"}`)
	<-s.holding
	o.post(run+"/steer", `{"message": "Hurry"}`).want(202, "usage.requests", "1")
	blind.post(run+"/steer", `{"message": "Hurry"}`).want(202, "status", "running", "usage.requests", "0")
	blind.post("/v1/sessions/a/cancel", "").want(200, "status", "cancelled", "usage.requests", "0", "cancelled_by", "")
	o.get(run).want(200, "cancelled_by", "web")
}

func TestABodyIsNotReadWithoutARight(t *testing.T) {
	o := newSite(t, "").startOffice()
	reader := o.admit(session.Principal{Name: "kim", Can: can("read")})
	for _, path := range []string{"/v1/runs", "/v1/sessions/a/messages", "/v1/runs/a/steer"} {
		conn := must(net.Dial("tcp", strings.TrimPrefix(o.url, "http://")))
		// A server that reads the body answers 100 first.
		fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n", path, reader.token)
		status := must(bufio.NewReader(conn).ReadString('\n'))
		conn.Close()
		if !strings.Contains(status, " 403 ") {
			t.Errorf("%s: %s", path, status)
		}
	}
}

func TestAnAuthenticatorsFailureIsOnlyLogged(t *testing.T) {
	o := newSite(t, "").startOffice()
	o.directory.byToken.Store("t", errors.New("the table users is locked"))
	a := o.get("/v1/me", "Authorization", "Bearer t").want(503)
	if strings.Contains(a.body, "users") || !strings.Contains(o.log.String(), "users is locked") {
		t.Errorf("the reply is %s, and the log %s", a.body, o.log)
	}
}

func TestAStreamEndsWhenItsAccessIsLost(t *testing.T) {
	s := newSite(t, "")
	o := s.startOffice()
	run := o.begin(hold)
	<-s.holding
	follow := func(name string) (string, func() bool) {
		reader := o.admit(session.Principal{Name: name, Can: can("read")})
		next := o.follow(run, "Authorization", "Bearer "+reader.token)
		return reader.token, func() (sawEnd bool) {
			for event, ok := next(); ok; event, ok = next() {
				sawEnd = event.Terminal()
			}
			return sawEnd
		}
	}
	_, kept := follow("kept")
	removedToken, removed := follow("removed")
	demotedToken, demoted := follow("demoted")
	movedToken, moved := follow("moved")

	o.directory.byToken.Delete(removedToken)
	o.directory.byToken.Store(demotedToken, session.Principal{Name: "demoted", Can: can("run")})
	o.directory.byToken.Store(movedToken, session.Principal{Name: "moved", Can: can("read"), Tenant: "acme"})
	o.server.Reauthenticate()
	eventually(t, "one stream is left", func() bool { return strings.Contains(o.get("/metrics").body, "compose_event_streams 1\n") })

	close(s.gate)
	if removed() || demoted() || moved() || !kept() {
		t.Error("only the stream that kept its access must see the run end")
	}
}
