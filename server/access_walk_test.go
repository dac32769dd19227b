package server

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/session"
)

// A probe is a request that succeeds for someone who may make it. In its path and its body
// RUN, SESSION, APPROVAL and QUESTION stand for the parts of a target.
type probe struct {
	path, body string
	right      session.Right // "" if any principal may
	or         session.Right // does as well
	status     int
	isRunning  bool // the target's run has to be under way
	mayStart   bool // for a stranger it is a request for a new session, and lacks a spec
	isList     bool // for a stranger it succeeds too, and shows nothing of the target
	isOfSpecs  bool // every tenant sees the same, and only a list of specs hides any
}

const (
	approvalOfTarget = `"deferred_tool_results": {"approvals": {"APPROVAL": {"approved": true}}}`
	resultOfTarget   = `"deferred_tool_results": {"errors": {"QUESTION": "Nobody knows."}}`
)

// probes has every operation of openapi.yaml, by its id. A public one has no probe.
var probes = map[string][]probe{
	"createRun": {
		{path: "/v1/runs", body: `{"session": "SESSION", "prompt": "Stop", "abandon": true}`, right: "run", status: 202, mayStart: true},
		{path: "/v1/runs", body: `{"spec": "desk", "session": "SESSION", ` + resultOfTarget + `}`, right: "answer", status: 202},
		{path: "/v1/runs", body: `{"session": "SESSION", ` + resultOfTarget + `}`, right: "answer", status: 202},
		{path: "/v1/runs", body: `{"session": "SESSION", ` + approvalOfTarget + `}`, right: "approve", status: 202},
	},
	"sendMessage": {
		{path: "/v1/sessions/SESSION/messages", body: `{"prompt": "Well?"}`, right: "run", status: 202},
		{path: "/v1/sessions/SESSION/messages", body: `{"signal": {"name": "paid"}}`, right: "run", status: 202},
		{path: "/v1/sessions/SESSION/messages", body: `{` + resultOfTarget + `}`, right: "answer", status: 202},
		{path: "/v1/sessions/SESSION/messages", body: `{` + approvalOfTarget + `}`, right: "approve", status: 202},
	},
	"cancelRun":     {{path: "/v1/runs/RUN/cancel", right: "run", status: 202, isRunning: true}},
	"steerRun":      {{path: "/v1/runs/RUN/steer", body: `{"message": "Hurry"}`, right: "run", status: 202, isRunning: true}},
	"cancelSession": {{path: "/v1/sessions/SESSION/cancel", right: "run", status: 200, isRunning: true}},
	"getRun": {
		{path: "/v1/runs/RUN", right: "read", status: 200},
		{path: "/v1/runs/RUN?wait=10ms", right: "read", status: 200, isRunning: true},
	},
	"getEvents": {{path: "/v1/runs/RUN/events?after=1", right: "read", status: 200}},
	"getFile":   {{path: "/v1/runs/RUN/files/report.txt", right: "read", status: 200}},
	"listRuns": {
		{path: "/v1/runs?limit=200", right: "read", status: 200, isList: true},
		{path: "/v1/runs?session=SESSION", right: "read", status: 200, isList: true},
		{path: "/v1/runs?spec=desk", right: "read", status: 200, isList: true},
	},
	"listPending": {
		{path: "/v1/pending?all=true&limit=200", right: "read", status: 200, isList: true},
		{path: "/v1/pending?session=SESSION", right: "read", status: 200, isList: true},
		{path: "/v1/pending?spec=desk&context=team%3Dpayments", right: "read", status: 200, isList: true},
	},
	"searchInbox": {
		{path: "/v1/inbox?include_others=true&limit=200", right: "read", status: 200, isList: true},
		{path: "/v1/inbox?q=SESSION&context=team%3Dpayments", right: "read", status: 200, isList: true},
	},
	"listSessions": {
		{path: "/v1/sessions?limit=200", right: "read", status: 200, isList: true},
		{path: "/v1/sessions?q=SESSION&status=suspended", right: "read", status: 200, isList: true},
	},
	"getSession": {{path: "/v1/sessions/SESSION", right: "read", status: 200}},
	"getSessionEvents": {
		{path: "/v1/sessions/SESSION/events", right: "read", status: 200},
		{path: "/v1/sessions/SESSION/events?cursor=RUN.1", right: "read", status: 200},
	},
	"getCall":       {{path: "/v1/sessions/SESSION/calls/APPROVAL", right: "read", status: 200}},
	"listSpecs":     {{path: "/v1/specs", right: "run", or: "read", status: 200, isOfSpecs: true}},
	"getSpec":       {{path: "/v1/specs/desk", right: "run", or: "read", status: 200, isOfSpecs: true}},
	"getSnapshot":   {{path: "/v1/sessions/SESSION/snapshot", right: "admin", status: 200}},
	"deleteSession": {{path: "/v1/sessions/SESSION", right: "admin", status: 204}},
	"getUsage":      {{path: "/v1/usage?by=spec&by=tenant", right: "read", status: 200, isList: true}},
	"getMetrics":    {{path: "/metrics", right: "admin", status: 200, isList: true}},
	"getMe":         {{path: "/v1/me", status: 200, isList: true}},
	"getHealth":     nil,
	"getOpenAPI":    nil,
	"getInbox":      nil,
}

// deskSpec exports a file, and then waits for an approval and an answer.
const deskSpec = `
layers:
  - type: history
  - {type: context, config: {values: {team: payments}}}
  - {type: workspace, config: {sandbox: "off"}}
  - type: files
  - type: ask-human
  - {type: tools, config: {tools: [{func: ship, confirm: true}]}}
  - type: model
    config:
      provider: script
      script:
        - tool_calls: [{name: file_write, arguments: {path: report.txt, content: figures}}]
        - tool_calls: [{name: file_export, arguments: {path: report.txt}}]
        - tool_calls: [{name: ship}, {name: ask_human, arguments: {question: "When?"}}]
        - text: Done.
`

const busySpec = `
layers:
  - type: history
  - {type: tools, config: {tools: [{func: hold}]}}
  - {type: model, config: {provider: script, script: [{text: Looking it up., tool_calls: [{name: hold}]}, {text: Done.}]}}
`

const otherSpec = `
layers:
  - type: history
  - {type: model, config: {provider: script, script: [{text: Hello.}]}}
`

// A target is a session of the tenant acme, with its latest run.
type target struct{ run, session, approval, question string }

func (t target) fill(text string) string {
	return strings.NewReplacer("RUN", t.run, "SESSION", t.session, "APPROVAL", t.approval, "QUESTION", t.question).Replace(text)
}

// A walk sends the probes to one node.
type walk struct {
	*office
	site  *site
	owner person
}

func startWalk(s *site) *walk {
	s.write(map[string]string{"desk.yaml": deskSpec, "busy.yaml": busySpec, "other.yaml": otherSpec})
	o := s.startOffice(func(c *settings) { c.AcceptSnapshots = true })
	return &walk{office: o, site: s, owner: o.admit(session.Principal{Name: "owner", Tenant: "acme", Can: can("admin")})}
}

func (w *walk) newTarget(isRunning bool) target {
	name := "case-" + strings.ToLower(rand.Text())
	if isRunning {
		run := w.owner.post("/v1/runs", `{"spec": "busy", "prompt": "Go", "session": "`+name+`"}`).want(202)
		<-w.site.holding
		return target{run: run.at("run_id"), session: name}
	}
	run := w.owner.run(`{"spec": "desk", "prompt": "Go", "session": "`+name+`"}`).want(200, "deferred_tool_calls.#", "2")
	return target{
		run:      run.at("run_id"),
		session:  name,
		approval: run.at(`deferred_tool_calls.#(kind=="approval").tool_call_id`),
		question: run.at(`deferred_tool_calls.#(kind=="result").tool_call_id`),
	}
}

// each visits the probes of every operation that the server describes.
func (w *walk) each(visit func(method string, p probe)) {
	for path, methods := range gjson.Get(w.get("/openapi.json").body, "paths").Map() {
		for method, operation := range methods.Map() {
			known, isKnown := probes[operation.Get("operationId").Str]
			isPublic := operation.Get("security").Exists()
			if !isKnown || isPublic != (len(known) == 0) {
				w.Fatalf("%s %s has no probe; add it to probes", method, path)
			}
			var described, probed []string
			for _, right := range operation.Get("x-rights").Array() {
				described = append(described, right.Str)
			}
			for _, p := range known {
				for _, right := range []string{string(p.right), string(p.or)} {
					if right != "" && !slices.Contains(probed, right) {
						probed = append(probed, right)
					}
				}
				visit(strings.ToUpper(method), p)
			}
			if diff := cmp.Diff(probed, described); diff != "" {
				w.Errorf("the x-rights of %s %s: %s", method, path, diff)
			}
		}
	}
}

// send makes a probe's request. A tenant, if given, is named in its query.
func (p probe) send(who person, method string, t target, tenant string) answer {
	address := must(url.Parse(t.fill(p.path)))
	if tenant != "" {
		query := address.Query()
		query.Set("tenant", tenant)
		address.RawQuery = query.Encode()
	}
	return who.do(method, address.String(), t.fill(p.body))
}

func TestAccess(t *testing.T) {
	onEachStore(t, map[string]func(*site){
		"every route takes its right and no other":  routesTakeTheirRights,
		"every route hides what is another's":       routesHideWhatIsAnothers,
		"keys and cursors lead to no other tenant":  keysAndCursorsStayApart,
		"snapshots come in only from an admin":      snapshotsNeedAnAdmin,
		"tenants' sessions of one name stay apart":  tenantsStayApart,
		"approvers decide, and may edit arguments":  approversDecide,
		"metrics count only what the admin may see": metricsAreScoped,
	})
}

func routesTakeTheirRights(s *site) {
	s.skipClusterUnlessThorough()
	w := startWalk(s)
	all := can("run", "read", "answer", "approve")
	w.each(func(method string, p probe) {
		t := w.newTarget(p.isRunning)
		p.send(person{w.office, "unknown"}, method, t, "").want(401)

		// No right, each other right, and all the others together.
		others := slices.DeleteFunc(slices.Clone(all), func(right session.Right) bool { return right == p.right || right == p.or })
		denied := append([][]session.Right{nil, others}, slices.Collect(slices.Chunk(others, 1))...)
		for _, rights := range denied {
			a := p.send(w.admit(session.Principal{Name: "kim", Tenant: "acme", Can: rights}), method, t, "")
			if p.right == "" {
				a.want(p.status)
			} else if a.status != 403 || a.at("error.reason") != "forbidden" {
				s.Errorf("%s %s %s with %v: got %d %s", method, p.path, p.body, rights, a.status, a.body)
			}
		}

		// The target is as it was, so the right succeeds.
		p.send(w.admit(session.Principal{Name: "kim", Tenant: "acme", Can: can(p.right)}), method, t, "").want(p.status)
		if p.or != "" {
			p.send(w.admit(session.Principal{Name: "kim", Tenant: "acme", Can: can(p.or)}), method, t, "").want(p.status)
		}
		p.send(w.admit(session.Principal{Name: "root", Can: can("admin")}), method, w.newTarget(p.isRunning), "acme").want(p.status)
	})
}

func routesHideWhatIsAnothers(s *site) {
	w := startWalk(s)
	rival := w.admit(session.Principal{Name: "rival", Tenant: "rival", Can: can("admin")})
	strangers := []struct {
		person
		tenant string
	}{
		{rival, ""},
		{rival, "rival"},
		{w.admit(session.Principal{Name: "root", Can: can("admin")}), "rival"},
		{w.admit(session.Principal{Name: "colleague", Tenant: "acme", Specs: []string{"other"}, Can: can("admin")}), ""},
		{w.admit(session.Principal{Name: "limited", Specs: []string{"other"}, Can: can("admin")}), "acme"},
		{w.admit(session.Principal{Name: "limited", Specs: []string{"other"}, Can: can("admin")}), ""},
	}
	w.each(func(method string, p probe) {
		t := w.newTarget(p.isRunning)
		absent := t
		absent.run = "r-absent"
		absent.session = "absent"

		for i, stranger := range strangers {
			got := p.send(stranger.person, method, t, stranger.tenant)
			what := fmt.Sprintf("stranger %d, %s %s %s: %d %s", i, method, p.path, p.body, got.status, got.body)
			if p.isOfSpecs {
				const firstWithList = 3
				if showsDesk := strings.Contains(got.body, `"name":"desk"`); showsDesk != (i < firstWithList) {
					s.Error(what)
				}
				continue
			}
			if p.isList {
				shows := func(text string) bool { return strings.Contains(got.body, text) }
				if got.status != 200 || shows(t.run) || shows("case-") || shows("desk") {
					s.Error(what)
				}
				continue
			}
			want := p.send(stranger.person, method, absent, stranger.tenant)
			renamed := strings.NewReplacer(t.run, absent.run, t.session, absent.session).Replace(got.body)
			isRefused := got.status == 404 || p.mayStart && got.status == 400
			if !isRefused || got.status != want.status || renamed != want.body {
				s.Errorf("%s\nand for what does not exist: %d %s", what, want.status, want.body)
			}
		}
		p.send(rival, method, t, "acme").want(404)
		p.send(w.owner, method, t, "").want(p.status)
	})
}

func keysAndCursorsStayApart(s *site) {
	w := startWalk(s)
	rival := w.admit(session.Principal{Name: "rival", Tenant: "rival", Can: can("admin")})
	const request = `{"spec": "desk", "prompt": "Go", "session": "same"}`
	w.newTarget(false)
	ours := w.owner.run(request, "Idempotency-Key", "k").at("run_id")
	theirs := rival.run(request, "Idempotency-Key", "k").at("run_id")
	w.newTarget(false)
	if ours == theirs {
		s.Fatal("one key gave two tenants one run")
	}
	w.owner.run(request, "Idempotency-Key", "k").want(200, "run_id", ours)
	for _, who := range []person{w.owner, rival} {
		who.post("/v1/sessions/same/messages", `{"signal": {"name": "paid"}}`, "Idempotency-Key", "m").want(202, "repeated", "")
	}

	for _, list := range []string{"runs", "pending"} {
		cursor := w.owner.get("/v1/" + list + "?limit=1").at("next_cursor")
		page := rival.get("/v1/" + list + "?cursor=" + url.QueryEscape(cursor))
		page.want(200, list+".0.run_id", theirs, list+`.#(tenant!="rival")#`, "[]")
	}

	// In its own tenant, a key gives nobody a run of a spec that is not theirs.
	colleague := w.admit(session.Principal{Name: "colleague", Tenant: "acme", Specs: []string{"other"}, Can: can("admin")})
	colleague.post("/v1/runs", request, "Idempotency-Key", "k").want(404)
	colleague.post("/v1/runs", `{"spec": "other", "session": "same", "prompt": "Go", "allow_drift": true, "abandon": true}`).want(404)
	colleague.post("/v1/runs", `{"spec": "absent", "prompt": "Go"}`).want(404)
	reused := colleague.post("/v1/runs", `{"spec": "other", "prompt": "Go"}`, "Idempotency-Key", "k").want(409)
	if strings.Contains(reused.body, ours) || strings.Contains(reused.body, "same") {
		s.Errorf("a key tells of a hidden run: %s", reused.body)
	}
}

func snapshotsNeedAnAdmin(s *site) {
	w := startWalk(s)
	t := w.newTarget(false)
	saved := w.owner.get("/v1/sessions/" + t.session + "/snapshot").want(200).body
	request := t.fill(`{`+approvalOfTarget+`, "session_snapshot": `) + saved + `}`

	w.admit(session.Principal{Name: "kim", Tenant: "acme", Can: can("run", "read", "answer", "approve")}).post("/v1/runs", request).want(403)
	w.admit(session.Principal{Name: "kim", Tenant: "acme", Specs: []string{"other"}, Can: can("admin")}).post("/v1/runs", request).want(404)
	w.owner.run(request)
	if got := s.shipped.Load(); got != 1 {
		s.Errorf("the call ran %d times", got)
	}
}

func metricsAreScoped(s *site) {
	w := startWalk(s)
	w.newTarget(false)
	w.owner.run(`{"spec": "other", "prompt": "Go"}`)
	eventually(s.T, "both runs are counted", func() bool { return strings.Count(w.get("/metrics").body, "compose_runs_total{") == 2 })

	limited := w.admit(session.Principal{Name: "kim", Specs: []string{"other"}, Can: can("admin")}).get("/metrics").body
	if !strings.Contains(limited, `compose_runs_total{spec="other"`) || strings.Contains(limited, "desk") || strings.Contains(limited, "http_requests") {
		s.Errorf("the admin of one spec sees:\n%s", limited)
	}
	for line := range strings.Lines(w.admit(session.Principal{Name: "kim", Tenant: "rival", Can: can("admin")}).get("/metrics").body) {
		if !strings.HasPrefix(line, "#") && line != "compose_runs_queued 0\n" {
			s.Errorf("the admin of a tenant with no run sees %s", line)
		}
	}
}
