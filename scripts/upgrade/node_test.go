//go:build upgrade

package upgrade

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
)

// A node is "compose serve" on a site.
type node struct {
	*process
	site *site
	url  string
}

var servingLine = regexp.MustCompile(`msg=serving address=(\S+)`)

func (s *site) serve(build *string, flags ...string) *node {
	s.Helper()
	n := &node{site: s, process: s.start(build, append([]string{"serve", ".", "--addr=127.0.0.1:0"}, flags...)...)}
	s.until("a node serves", func() bool {
		if strings.Contains(n.output(), "compose: ") {
			s.Fatal("a node could not start")
		}
		return servingLine.MatchString(n.output())
	})
	n.url = "http://" + servingLine.FindStringSubmatch(n.output())[1]
	return n
}

// try makes a GET, or with a body a POST. The key, unless it is empty, is its Idempotency-Key.
func (n *node) try(path, body, key string) (status int, reply gjson.Result) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	req, err := http.NewRequest(method, n.url+path, strings.NewReader(body))
	rig.Must(n.site, err)
	req.Header.Set("Authorization", "Bearer "+token)
	if key != "" {
		req.Header.Set("Idempotency-Key", key)
	}
	resp, err := http.DefaultClient.Do(req)
	rig.Must(n.site, err)
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	rig.Must(n.site, err)
	return resp.StatusCode, gjson.ParseBytes(data)
}

// call is try for a request that must be taken.
func (n *node) call(path, body, key string) gjson.Result {
	n.site.Helper()
	status, reply := n.try(path, body, key)
	if status >= 300 {
		n.site.Fatalf("%s %s: status %d: %s", path, body, status, reply.Raw)
	}
	return reply
}

func promptFor(spec, session string) string {
	return fmt.Sprintf(`{"spec": %q, "session": %q, "prompt": "Go."}`, spec, session)
}

func approvalFor(spec, session string) string {
	return fmt.Sprintf(`{"spec": %q, "session": %q, "deferred_tool_results": {"approvals": {"call-1": true}}}`, spec, session)
}

// prompt starts a session, with its name as the request's key, and returns the run's id.
func (n *node) prompt(spec, session string) string {
	n.site.Helper()
	return n.call("/v1/runs", promptFor(spec, session), session).Get("run_id").Str
}

func (n *node) approve(spec, session string) string {
	n.site.Helper()
	return n.call("/v1/runs", approvalFor(spec, session), "").Get("run_id").Str
}

// expect waits for a run's end, which is its status and then the kind of any waiting call.
func (n *node) expect(run, want string) {
	n.site.Helper()
	result := n.call("/v1/runs/"+run+"?wait=2m", "", "")
	got := strings.TrimSpace(result.Get("status").Str + " " + result.Get("deferred_tool_calls.0.kind").Str)
	if got != want {
		n.site.Fatalf("want %s, got %s", want, result.Raw)
	}
}
