package tools_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// serveAPI starts a server, whose address the variable API then holds.
func serveAPI(t *testing.T, handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	t.Setenv("API", server.URL)
	return server
}

// httpSpec has the tool "api", with the given further keys, and a turn for each set of arguments.
func httpSpec(keys string, args ...string) rig.Files {
	var turns []string
	for _, given := range args {
		turns = append(turns, rig.Calls("api "+given))
	}
	return rig.Files{"main.yaml": rig.Spec([]string{
		"{type: tools, config: {tools: [{name: api, parameters: {properties: {a: {}, b: {}}}, " + keys + "}]}}",
		"{type: context, config: {values: {tenant: a&b}}}",
	}, turns...)}
}

func callAPI(t *testing.T, keys string, args ...string) []string {
	t.Helper()
	return rig.Run(t, httpSpec(keys, args...).Plan(t), runner.Request{Prompt: "go"}, runner.Succeeded).Results()
}

func TestHTTPRequests(t *testing.T) {
	serveAPI(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, strings.Join(strings.Fields(fmt.Sprintln(r.Method, r.RequestURI, r.Header["X-Note"], mediaOf(r), string(body))), " "))
	})
	const form = "headers: {content-type: application/x-www-form-urlencoded}"
	const unsent = "error: the request was not sent: "
	for name, c := range map[string]struct{ http, args, want string }{
		"arguments as the body": {`url: "${env.API}"`, `{a: 9007199254740993, b: "<&>"}`, `POST / [] json {"a":9007199254740993,"b":"<&>"}`},
		"path and query":        {`method: get, url: "${env.API}/é x/${args.a}?t=${context.tenant}"`, `{a: "x/../y?z#"}`, "GET /%C3%A9%20x/x%2F..%2Fy%3Fz%23?t=a%26b []"},
		"the rest as the query": {`method: GET, url: "${env.API}/${args.a}?t=1"`, `{a: 1, b: [x, y z], t: 2}`, "GET /1?t=1&b=x&b=y+z []"},
		"a written query":       {`method: DELETE, url: "${env.API}", query: {q: "${args.a}", gone: "${args.b}", n: 2}`, `{a: "1&n=3"}`, "DELETE /?n=2&q=1%26n%3D3 []"},
		"a written body":        {`url: "${env.API}", body: {l: [{n: "${args.a}", gone: "${args.b}"}], s: "<${args.a}>"}`, `{a: ['"']}`, `POST / [] json {"l":[{"n":["\""]}],"s":"<[\"\\\"\"]>"}`},
		"a null that was meant": {`method: PATCH, url: "${env.API}", body: {n: "${args.a}"}`, `{a: null}`, `PATCH / [] json {"n":null}`},
		"a form":                {`url: "${env.API}", ` + form, `{a: "1&b=2"}`, "POST / [] x-www-form-urlencoded a=1%26b%3D2"},
		"a form as text":        {`url: "${env.API}", body: "q=${args.a}", ` + form, `{a: "1&b=2"}`, "POST / [] x-www-form-urlencoded q=1%26b%3D2"},
		"XML":                   {`url: "${env.API}", body: "<q>${args.a}</q>", headers: {Content-Type: text/xml}`, `{a: "</q>"}`, "POST / [] xml <q>&lt;/q&gt;</q>"},
		"text":                  {`url: "${env.API}", body: "${args.a}"`, `{a: "$${args.b} &", b: no}`, "POST / [] plain ${args.b} &"},
		"a JSON string":         {`url: "${env.API}", body: "${args.a}", headers: {Content-Type: application/json}`, `{a: '"'}`, `POST / [] json "\""`},
		"a header":              {`method: GET, url: "${env.API}", headers: {X-Note: "${args.a}"}`, `{a: hi}`, "GET / [hi]"},
		"a missing header":      {`method: GET, url: "${env.API}", headers: {X-Note: "${args.a}"}`, `{}`, "GET / []"},
		"a header of two lines": {`url: "${env.API}", headers: {X-Note: "${args.a}"}`, `{a: "1\r\nX: 2"}`, unsent + "the header X-Note would have a line break or another control character"},
		"dots in the path":      {`url: "${env.API}/a/${args.a}${args.b}/c"`, `{a: ., b: .}`, unsent + `the value ".." cannot be a part of the URL's path`},
		"a gap in the path":     {`method: DELETE, url: "${env.API}/users/${args.a}"`, `{}`, unsent + `the value "" cannot be a part of the URL's path`},
	} {
		t.Run(name, func(t *testing.T) {
			if got := callAPI(t, "http: {"+c.http+"}", c.args)[0]; got != c.want {
				t.Errorf("want %s\n got %s", c.want, got)
			}
		})
	}
}

func mediaOf(r *http.Request) string {
	kind, _, _ := strings.Cut(r.Header.Get("Content-Type"), ";")
	return kind[strings.Index(kind, "/")+1:]
}

func TestHTTPReplies(t *testing.T) {
	other := serveAPI(t, func(http.ResponseWriter, *http.Request) { t.Error("a redirect led to another host") })
	t.Setenv("TOKEN", "a-long-token")
	server := serveAPI(t, func(w http.ResponseWriter, r *http.Request) {
		switch code := map[string]int{"/kept": 307, "/see": 303, "/moved": 301}[r.URL.Path]; r.URL.Path {
		case "/kept", "/see", "/moved":
			http.Redirect(w, r, "/method", code)
		case "/method":
			fmt.Fprintln(w, r.Method)
		case "/away":
			http.Redirect(w, r, other.URL+"/x?key=1", http.StatusTemporaryRedirect)
		case "/refused":
			http.Error(w, "not "+r.Header.Get("Authorization"), http.StatusForbidden)
		case "/empty":
			w.WriteHeader(http.StatusNoContent)
		case "/latin":
			fmt.Fprint(w, "caf\xe9")
		case "/binary":
			fmt.Fprint(w, "\x00\x01\xff\x00\x00\x02")
		case "/wide":
			w.Header().Set("Content-Type", "text/plain")
			fmt.Fprint(w, "o\x00k\x00")
		case "/wrong":
			w.Header().Set("Content-Type", "text/plain; charset=iso-8859-1")
			fmt.Fprint(w, "café")
		case "/image":
			fmt.Fprint(w, "\x89PNG\r\n\x1a\n")
		case "/endless":
			for err := error(nil); err == nil; {
				_, err = fmt.Fprint(w, strings.Repeat("€", 1<<12))
			}
		}
	})
	for path, want := range map[string]string{
		"kept": "POST", "see": "GET", "empty": "HTTP 204 No Content", "latin": "café", "image": "HTTP 200 OK",
		"moved":   "error: HTTP 301 Moved Permanently: the redirect to " + server.URL + "/method was not followed",
		"away":    "error: HTTP 307 Temporary Redirect: the redirect to " + other.URL + "/x was not followed",
		"refused": "error: HTTP 403 Forbidden\nnot Bearer [redacted]",
		"binary":  "[a reply of the type application/octet-stream, which is not text]",
		"wide":    "[a reply of the type text/plain, which has NUL bytes; if its encoding is UTF-16, the server must name that as its charset]",
		"wrong":   "cafÃ©\n[the reply was read in the encoding windows-1252, as declared, but is valid UTF-8, so some characters may be garbled]",
		"endless": "€€\n[cut: the reply is longer than 4 MiB]",
	} {
		plan := httpSpec(`http: {url: "${env.API}/${args.a}", headers: {Authorization: "Bearer ${env.TOKEN}"}}`, "{a: "+path+"}").Plan(t)
		o := rig.Run(t, plan, runner.Request{Prompt: "go"}, runner.Succeeded)
		if got := o.Results()[0]; got != want && (path != "endless" || !strings.HasSuffix(got, want)) {
			t.Errorf("%s: want %q, got %.200q", path, want, got)
		}
		if files := o.Snapshot.Messages[2].Attachments; (path == "image") != (len(files) == 1 && files[0].MediaType == "image/png") {
			t.Errorf("%s: the attachments are %v", path, files)
		}
	}
}

func TestHTTPLostReplyIsNeverRepeatedUnasked(t *testing.T) {
	keys := make(chan string, 10)
	var requests atomic.Int32
	serveAPI(t, func(_ http.ResponseWriter, r *http.Request) {
		if keys <- r.Header.Get("Idempotency-Key"); requests.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
	})
	// The first call leaves a connection on which net/http would try the second twice.
	if got := callAPI(t, `http: {url: "${env.API}"}`, "{}", "{}")[1]; !strings.HasSuffix(got, "it may have taken effect") || requests.Load() != 2 {
		t.Errorf("after %d requests the result is %q", requests.Load(), got)
	}
	if first, second := <-keys, <-keys; first == "" || first == second {
		t.Errorf("two calls have the keys %q and %q", first, second)
	}

	requests.Store(1)
	plan := httpSpec(`confirm: true, http: {url: "${env.API}"}`, "{}").Plan(t)
	req := runner.Request{Prompt: "go"}
	for _, kind := range []snapshot.Kind{snapshot.KindApproval, snapshot.KindUncertain} {
		o := rig.Run(t, plan, req, runner.Suspended)
		if o.Deferred[0].Kind != kind {
			t.Fatalf("want a call of the kind %s, got %+v", kind, o.Deferred)
		}
		req = runner.Request{Snapshot: o.Snapshot, Answers: runner.Answers{Approvals: map[string]runner.Approval{o.Deferred[0].ID: {Approved: true}}}}
	}
	rig.Run(t, plan, req, runner.Succeeded)
	if first, again := <-keys, <-keys; first != again {
		t.Errorf("one call has the keys %q and %q", first, again)
	}
}

func TestHTTPFailuresSayWhetherTheRequestWasSent(t *testing.T) {
	server := serveAPI(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/slow" {
			<-r.Context().Done()
		}
		w.Header().Set("Content-Length", "10")
	})
	check := func(got, start string, unknown bool) {
		if !strings.HasPrefix(got, "error: "+start) || strings.Contains(got, "may have taken effect") != unknown || strings.Contains(got, "hidden") {
			t.Errorf("want %q, got %q", start, got)
		}
	}
	call := func(keys string) string { return callAPI(t, keys, "{}")[0] }

	// On a busy machine a short time may be up before there is a connection.
	const slow = `http: {method: GET, url: "${env.API}/slow"}, timeout: `
	timedOut := call(slow + "50ms")
	if strings.HasPrefix(timedOut, "error: the request was not sent") {
		timedOut = call(slow + "20s")
	}
	check(timedOut, "the tool timed out", true)
	check(call(`http: {url: "${env.API}/short"}`), "the reply broke off after HTTP 200", true)
	server.Close()
	check(call(`http: {url: "${env.API}/hidden"}`), "the request was not sent", false)
}

func TestHTTPWrongSpecs(t *testing.T) {
	const varies = "http.url: only ${env.…} may stand in a URL's scheme, host or port"
	for config, want := range map[string]string{
		`url: "${args.a}"`:                                                varies,
		`url: "http://${context.tenant}.example/"`:                        varies,
		`url: "http://api.example${args.a}"`:                              varies,
		`url: "http://api.example:${args.a}/"`:                            varies,
		`url: api.example/x`:                                              "a URL starts with http:// or https://",
		`url: "file:///x"`:                                                "a URL starts with http:// or https://",
		`url: "http://api.example/%${args.a}"`:                            "this is not a URL",
		`url: "http://api.example/${args.c}"`:                             "${args.c} is not among the tool's parameters",
		`url: "http://api.example", method: PSOT`:                         `unknown method "PSOT"`,
		`url: "http://api.example", query: {q: "${context.tenat}"}`:       `http.query: ${context.tenat} is not among the context's values; did you mean "tenant"?`,
		`url: "http://api.example", headers: {"A B": c}`:                  `"A B" is not the name of a header`,
		`url: "http://api.example", headers: {Host: "${args.a}"}`:         "only ${env.…} may stand in the header Host",
		`url: "http://api.example", body: '{"q": "${args.a}"}'`:           "write the body as a mapping",
		`url: "http://a.example", body: {}, headers: {Content-Type: x/y}`: "this body cannot be sent as x/y",
	} {
		if got := httpSpec("http: {" + config + "}").Problems(t); !strings.HasPrefix(got, "main.yaml:2:") || !strings.Contains(got, want) || strings.Contains(got, "\n") {
			t.Errorf("%s: want only %q, got %q", config, want, got)
		}
	}
}

func TestHTTPHostsAreExplained(t *testing.T) {
	plan := httpSpec(`http: {url: "https://user:password@api.example:8443/hook?key=1"}`).Plan(t)
	if diff := cmp.Diff(compositor.Explanation{Hosts: []string{"api.example:8443"}}, plan.Layer("tools").Value.(compositor.Explainer).Explain()); diff != "" {
		t.Error(diff)
	}
}

func TestHTTPExample(t *testing.T) {
	server := serveAPI(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprint(w, r.Method, " ", r.RequestURI, " ", r.Header.Get("X-Tenant"), string(body))
	})
	t.Setenv("SHOP_URL", server.URL)
	plan := rig.Load(t, "../../examples/compositions/http.yaml")
	o := rig.Run(t, plan, runner.Request{}, runner.Suspended)
	answers, first := runner.Answers{Approvals: map[string]runner.Approval{o.Deferred[0].ID: {Approved: true}}}, o.Results()
	o = rig.Run(t, plan, runner.Request{Snapshot: o.Snapshot, Answers: answers}, runner.Succeeded)
	if diff := cmp.Diff([]string{"GET /orders/A-17 north", `POST /orders/A-17/refunds north{"cents":1250}`}, append(first, o.Results()...)); diff != "" {
		t.Error(diff)
	}
}
