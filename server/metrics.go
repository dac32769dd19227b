package server

import (
	"cmp"
	"net/http"
	"runtime"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/worker"
)

// metrics has a registry of its own, so that a program's metrics stay apart and
// a process can have several servers.
type metrics struct {
	registry *prometheus.Registry

	runs       *prometheus.CounterVec
	waits      *prometheus.CounterVec
	runSeconds *prometheus.HistogramVec
	tokens     *prometheus.CounterVec
	cost       *prometheus.CounterVec
	requests   *prometheus.CounterVec
	streams    prometheus.Gauge
	tenants    *tenantMetrics
}

func newMetrics(w *worker.Worker) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	factory := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}

	m.runs = counter("compose_runs_total", "Runs that ended on this node.", "spec", "status")
	m.waits = counter("compose_runs_left_waiting_total", "Runs that ended on this node while a call of this kind waited.", "spec", "kind")
	m.tokens = counter("compose_tokens_total", "Tokens of the runs that ended on this node.", "spec", "kind")
	m.cost = counter("compose_cost_total", "Cost of the runs that ended on this node.", "spec", "currency")
	m.requests = counter("compose_http_requests_total", "Requests that were answered.", "route", "status")
	m.runSeconds = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "compose_run_seconds",
		Help:    "How long this node worked on the runs that it ended.",
		Buckets: []float64{0.1, 0.5, 1, 5, 15, 60, 300, 1800},
	}, []string{"spec"})
	m.streams = factory.NewGauge(prometheus.GaugeOpts{Name: "compose_event_streams", Help: "Open event streams."})
	factory.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "compose_goroutines", Help: "Goroutines in this process."},
		func() float64 { return float64(runtime.NumGoroutine()) },
	)

	registerWorkerStats(factory, w)
	w.OnEnd(m.countRun)

	m.tenants = &tenantMetrics{
		tokens:   counter("compose_tenant_tokens_total", "Tokens of the tenants' runs that ended on this node.", "tenant", "spec", "kind"),
		cost:     counter("compose_tenant_cost_total", "Cost of the tenants' runs that ended on this node.", "tenant", "spec", "currency"),
		labelled: map[string]bool{},
	}
	w.OnEnd(m.tenants.countRun)
	return m
}

// registerWorkerStats adds the metrics that the worker counts itself.
func registerWorkerStats(factory promauto.Factory, w *worker.Worker) {
	factory.NewGaugeFunc(
		prometheus.GaugeOpts{Name: "compose_runs_running", Help: "Runs under way on this node."},
		func() float64 { return float64(w.Stats().Running) },
	)
	factory.NewCounterFunc(
		prometheus.CounterOpts{Name: "compose_runs_recovered_total", Help: "Runs that this node took over."},
		func() float64 { return float64(w.Stats().TakenOver) },
	)
	factory.NewCounterFunc(
		prometheus.CounterOpts{Name: "compose_postponements_total", Help: "Times that this node has put a run off for a rate limit."},
		func() float64 { return float64(w.Stats().Postponed) },
	)

	webhooks := func(outcome string) prometheus.CounterOpts {
		return prometheus.CounterOpts{
			Name:        "compose_webhooks_total",
			Help:        "Tries to deliver a webhook.",
			ConstLabels: prometheus.Labels{"outcome": outcome},
		}
	}
	factory.NewCounterFunc(webhooks("delivered"), func() float64 { return float64(w.Stats().AnnouncementsDelivered) })
	factory.NewCounterFunc(webhooks("failed"), func() float64 { return float64(w.Stats().AnnouncementsFailed) })
	factory.NewCounterFunc(webhooks("dropped"), func() float64 { return float64(w.Stats().AnnouncementsDropped) })
}

func (m *metrics) countRequest(route string, status int) {
	m.requests.WithLabelValues(cmp.Or(route, "/"), strconv.Itoa(status)).Inc()
}

func (m *metrics) countRun(end worker.RunEnd) {
	m.runs.WithLabelValues(end.Spec, string(end.Result.Status)).Inc()
	m.runSeconds.WithLabelValues(end.Spec).Observe(end.Took.Seconds())

	// A run that waits for a time is suspended too, so the status alone does not say that someone has to answer.
	kinds := map[snapshot.Kind]bool{}
	for _, call := range slices.Concat(end.Result.Deferred, end.Result.BackgroundCalls) {
		kinds[call.Kind] = true
	}
	for kind := range kinds {
		m.waits.WithLabelValues(end.Spec, string(kind)).Inc()
	}

	// Usage is as a provider reports it, and adding a negative number to a counter panics.
	usage := end.Result.Usage
	m.tokens.WithLabelValues(end.Spec, "input").Add(max(0, float64(usage.InputTokens)))
	m.tokens.WithLabelValues(end.Spec, "output").Add(max(0, float64(usage.OutputTokens)))
	if usage.Cost != nil {
		m.cost.WithLabelValues(end.Spec, usage.Currency).Add(max(0, usage.Cost.InexactFloat64()))
	}
}

func (c *caller) getMetrics(w http.ResponseWriter, r *http.Request) error {
	// The length of the queue is read for each request, and left out if the store fails.
	fromStore := prometheus.NewRegistry()
	queued, err := c.host.Runs(r.Context(), session.RunFilter{Status: session.Queued})
	if err == nil {
		options := prometheus.GaugeOpts{Name: "compose_runs_queued", Help: "Runs in the store that have yet to start."}
		promauto.With(fromStore).NewGauge(options).Set(float64(len(queued)))
	}

	all := prometheus.Gatherers{prometheus.GathererFunc(c.gatherVisible), fromStore}
	promhttp.HandlerFor(all, promhttp.HandlerOpts{DisableCompression: true}).ServeHTTP(w, r)
	return nil
}

// gatherVisible returns the node's metrics, without the series that count anything beyond the
// caller's tenant and specs.
func (c *caller) gatherVisible() ([]*dto.MetricFamily, error) {
	families, err := c.metrics.registry.Gather()
	for _, family := range families {
		family.Metric = slices.DeleteFunc(family.Metric, c.isHiddenSeries)
	}
	isEmpty := func(family *dto.MetricFamily) bool { return len(family.Metric) == 0 }
	return slices.DeleteFunc(families, isEmpty), err
}

// isHiddenSeries goes by the labels. A series without the label "tenant" counts all tenants,
// and one without "spec" counts all specs.
func (c *caller) isHiddenSeries(series *dto.Metric) bool {
	labels := map[string]string{}
	for _, label := range series.Label {
		labels[label.GetName()] = label.GetValue()
	}
	inTenant := c.principal.Tenant == "" || c.principal.Tenant == labels["tenant"]
	return !inTenant || !c.principal.MayUse(labels["spec"])
}
