//go:build linux

package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// countSpans returns the address of a collector that counts the spans of one name.
func countSpans(t *testing.T, name string, count *atomic.Int64) string {
	collector := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // a kill may cut it
		count.Add(int64(strings.Count(string(body), name)))
	}))
	t.Cleanup(collector.Close)
	return collector.URL
}

func TestEveryCommandThatRunsSendsItsTracesBeforeItEnds(t *testing.T) {
	var spans atomic.Int64
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", countSpans(t, "invoke_agent ask", &spans))
	s := &site{t, specFolder(t, map[string]string{"lines": "Hi.\n", "ask.yaml": `
layers:
  - type: history
  - type: ask-human
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: ask_human, arguments: {question: "Sure?"}}]}, {text: Good.}]}}
`})}
	expect := func(command string) {
		t.Helper()
		if got := spans.Swap(0); got != 1 {
			t.Errorf("%s sent %d spans of a run", command, got)
		}
	}
	s.exits(3, "run", "ask.yaml", "Hi.", "--session", "s")
	expect("run")
	s.exits(0, "resume", "--session", "s", "--answer", "Yes")
	expect("resume")
	s.launch("sh", "-c", "compose chat ask.yaml < lines").code()
	expect("chat")
	n := startNode(t, s.dir, filepath.Join(s.dir, "served.db"))
	n.call("/v1/runs?wait=1m", `{"spec": "ask", "prompt": "Hi."}`)
	n.signal(syscall.SIGTERM)
	s.check(n.cmd.Wait())
	expect("serve")
}
