package server

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// families describes the metrics, in the order in which they are written.
var families = [...]struct{ name, kind, help string }{
	{"runs_total", "counter", "Runs that ended on this node."},
	{"run_seconds", "histogram", "How long this node worked on the runs that it ended."},
	{"runs_recovered_total", "counter", "Runs that this node took over."},
	{"runs_running", "gauge", "Runs under way on this node."},
	{"runs_queued", "gauge", "Runs in the store that have yet to start."},
	{"tokens_total", "counter", "Tokens of the runs that ended on this node."},
	{"cost_total", "counter", "Cost of the runs that ended on this node."},
	{"webhooks_total", "counter", "Tries to deliver a webhook."},
	{"http_requests_total", "counter", "Requests that were answered."},
	{"event_streams", "gauge", "Open event streams."},
	{"goroutines", "gauge", "Goroutines in this process."},
}

var buckets = [...]string{"0.1", "0.5", "1", "5", "15", "60", "300", "1800", "+Inf"}

var escapeLabel = sync.OnceValue(func() *strings.Replacer { return strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`) })

// metrics holds counters for Prometheus's text format.
type metrics struct {
	running, streams, recovered atomic.Int64

	mu     sync.Mutex
	series []string // in the order of their first use, which keeps buckets rising
	values map[string]float64
}

// count adds to a series. The labels are names and values in turn.
func (m *metrics) count(name string, by float64, labels ...string) {
	var pairs []string
	for pair := range slices.Chunk(labels, 2) {
		pairs = append(pairs, pair[0]+`="`+escapeLabel().Replace(pair[1])+`"`)
	}
	series := name + "{" + strings.Join(pairs, ",") + "}"
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.values == nil {
		m.values = map[string]float64{}
	}
	if _, known := m.values[series]; !known {
		m.series = append(m.series, series)
	}
	m.values[series] += by
}

func (m *metrics) answered(route string, status int) {
	m.count("http_requests_total", 1, "route", cmp.Or(route, "/"), "status", strconv.Itoa(status))
}

func (m *metrics) ended(spec string, result *runner.Result, took time.Duration) {
	m.count("runs_total", 1, "spec", spec, "status", string(result.Status))
	m.count("tokens_total", float64(result.Usage.InputTokens), "spec", spec, "kind", "input")
	m.count("tokens_total", float64(result.Usage.OutputTokens), "spec", spec, "kind", "output")
	if cost := result.Usage.Cost; cost != nil {
		m.count("cost_total", cost.InexactFloat64(), "spec", spec, "currency", result.Usage.Currency)
	}
	for _, bound := range buckets {
		within := 0.0
		if limit, _ := strconv.ParseFloat(bound, 64); took.Seconds() <= limit {
			within = 1
		}
		m.count("run_seconds_bucket", within, "spec", spec, "le", bound)
	}
	m.count("run_seconds_sum", took.Seconds(), "spec", spec)
	m.count("run_seconds_count", 1, "spec", spec)
}

func (n *node) getMetrics(w http.ResponseWriter, r *http.Request) error {
	m := &n.metrics
	m.mu.Lock()
	series, values := slices.Clone(m.series), maps.Clone(m.values)
	m.mu.Unlock()
	plain := map[string]int64{
		"runs_running": m.running.Load(), "runs_recovered_total": m.recovered.Load(),
		"event_streams": m.streams.Load(), "goroutines": int64(runtime.NumGoroutine()),
	}
	if queued, err := n.host.Runs(r.Context(), session.RunFilter{Status: session.Queued}); err == nil {
		plain["runs_queued"] = int64(len(queued))
	}
	var out bytes.Buffer
	for _, family := range families {
		fmt.Fprintf(&out, "# HELP compose_%s %s\n# TYPE compose_%[1]s %[3]s\n", family.name, family.help, family.kind)
		if value, ok := plain[family.name]; ok {
			fmt.Fprintf(&out, "compose_%s %d\n", family.name, value)
		}
		for _, s := range series {
			if strings.HasPrefix(s, family.name) {
				fmt.Fprintf(&out, "compose_%s %s\n", s, strconv.FormatFloat(values[s], 'f', -1, 64))
			}
		}
	}
	return send(w, http.StatusOK, "text/plain; version=0.0.4; charset=utf-8", out.Bytes())
}
