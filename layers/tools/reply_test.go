package tools_test

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestPickKeepsOnlyTheNamedFields(t *testing.T) {
	const order = `{"id": 9007199254740993, "cost": 1, "lines": [{"sku": "a", "cost": 2}, {"sku": "b"}, "loose"], "to": {"name": "Ada", "tax": 3}, "from": null}`
	const broken = "HTTP 200 OK\n[not shown: the reply is not valid JSON, so its fields cannot be picked]"
	for name, c := range map[string]struct{ pick, reply, want string }{
		"in the reply's order":   {`[to.name, id]`, order, `{"id":9007199254740993,"to":{"name":"Ada"}}`},
		"all below a key":        {`[to, to.name]`, order, `{"to":{"name":"Ada","tax":3}}`},
		"through a list":         {`[lines.sku]`, order, `{"lines":[{"sku":"a"},{"sku":"b"}]}`},
		"one item":               {`[lines.1.sku]`, order, `{"lines":[{"sku":"b"}]}`},
		"any key":                {`["*.name"]`, `{"a": {"name": 1, "x": 2}, "b": {"name": 3}}`, `{"a":{"name":1},"b":{"name":3}}`},
		"what is not there":      {`[gone, from.name, cost.net]`, order, `{"from":null}`},
		"a list at the root":     {`id`, `[{"id": 1, "x": 2}, {"x": 3}]`, `[{"id":1},{}]`},
		"a byte order mark":      {`[id]`, "\ufeff\r\n{\"\\u0069d\": 1, \"x\": 2}", `{"\u0069d":1}`},
		"a reply past 4 MiB":     {`[id]`, `{"x": "` + strings.Repeat("x", 5<<20) + `", "id": 1}`, `{"id":1}`},
		"a reply past 16 MiB":    {`[id]`, `{"x": "` + strings.Repeat("x", 16<<20) + `"}`, "HTTP 200 OK\n[not shown: the reply is larger than 16 MiB, so its fields cannot be picked]"},
		"text":                   {`[id]`, "in stock", "in stock"},
		"no body":                {`[id]`, "", "HTTP 200 OK"},
		"broken JSON":            {`[id]`, `{"id": 1, "cost": NaN}`, broken},
		"one object on each row": {`[id]`, "{\"cost\": 1}\n{\"cost\": 2}", broken},
	} {
		t.Run(name, func(t *testing.T) {
			serveAPI(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, c.reply) })
			rig.Equal(t, callAPI(t, `http: {url: "${env.API}"}, pick: `+c.pick, "{}"), []string{c.want})
		})
	}
}

func TestPickInAStep(t *testing.T) {
	serveAPI(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/broken":
			fmt.Fprint(w, `{"cost": 2`)
		case "/missing":
			http.Error(w, `{"detail": "no such order"}`, http.StatusNotFound)
		default:
			fmt.Fprint(w, `{"id": 1, "cost": 2}`)
		}
	})
	plan := httpSpec(`http: {url: "${env.API}/${args.a}"}, pick: [id]`).Plan(t)
	for path, want := range map[string]string{
		"found":   `{"id":1}`,
		"broken":  "error: the request got HTTP 200 OK, but the reply is not valid JSON, so its fields cannot be picked",
		"missing": "error: HTTP 404 Not Found\n" + `{"detail": "no such order"}`,
	} {
		rig.Equal(t, rig.Step(t, plan, "api", `{"a": "`+path+`"}`), want)
	}
}

func TestWrongPicks(t *testing.T) {
	const request = `http: {url: "http://api.example"}, `
	for keys, want := range map[string]string{
		request + `pick: []`:             "this keeps no field",
		request + `pick: [a..b]`:         `"a..b" is not a path`,
		request + `pick: ["items[].id"]`: `"items[].id" is not a path`,
		request + `pick: [$.id]`:         `"$.id" is not a path`,
		`command: [cat], pick: [id]`:     "only the reply to an HTTP request has fields to pick",
	} {
		rig.Match(t, []string{httpSpec(keys).Problems(t)}, "main.yaml:2:…pick: "+want+"…")
	}
}

func TestOnlyAnIdempotentCallIsRetriedAfter429(t *testing.T) {
	const refused = "error: HTTP 429 Too Many Requests"
	for name, c := range map[string]struct {
		keys, retryAfter string
		refusals         int32
		want             string
		requests         int32
	}{
		"as the server asks":      {"idempotent: true", "0.01", 2, "in stock", 3},
		"with no Retry-After":     {"idempotent: true", "", 1, "in stock", 2},
		"only a few times":        {"idempotent: true", "0.01", 100, refused + "\nslow down", 4},
		"not past the timeout":    {"idempotent: true, timeout: 30s", "60", 1, refused + "; try again in 1m0s\nslow down", 1},
		"not if it may not recur": {"idempotent: false", "0.01", 1, refused + "\nslow down", 1},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			serveAPI(t, func(w http.ResponseWriter, _ *http.Request) {
				if requests.Add(1) > c.refusals {
					fmt.Fprint(w, "in stock")
					return
				}
				w.Header().Set("Retry-After", c.retryAfter)
				http.Error(w, "slow down", http.StatusTooManyRequests)
			})
			rig.Equal(t, callAPI(t, `http: {method: GET, url: "${env.API}"}, `+c.keys, "{}"), []string{c.want})
			rig.Equal(t, requests.Load(), c.requests)
		})
	}
}

func TestARefusedConnectionKeepsTheApproval(t *testing.T) {
	refund := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "refunded") }
	stopped := serveAPI(t, refund)
	stopped.Close()
	plan := httpSpec(`confirm: true, http: {url: "${env.API}"}`, "{}").Plan(t)
	o := rig.Run(t, plan, runner.Request{Prompt: "go"}, runner.Suspended)
	answers := runner.Answers{Approvals: map[string]runner.Approval{o.Deferred[0].ID: {Approved: true}}}
	o = rig.Run(t, plan, runner.Request{Snapshot: o.Snapshot, Answers: answers}, runner.Failed)
	rig.Equal(t, o.Error.Reason, "no_effect")

	listener, err := net.Listen("tcp", stopped.Listener.Addr().String())
	rig.Must(t, err)
	restarted := &http.Server{Handler: http.HandlerFunc(refund)}
	defer restarted.Close()
	go func() { _ = restarted.Serve(listener) }()
	o = rig.Run(t, plan, runner.Request{Snapshot: o.Snapshot, Answers: o.Unused}, runner.Succeeded)
	rig.Equal(t, o.Results(), []string{"refunded"})
}
