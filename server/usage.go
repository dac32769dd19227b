package server

import (
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

func (c *caller) getUsage(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	wanted := session.UsageQuery{By: q.list("by")}
	age := q.duration("since")
	if q.values.Has("since") {
		wanted.Since = time.Now().Add(-age)
	}
	if err := q.check(); err != nil {
		return err
	}
	totals, err := c.host.Usage(r.Context(), wanted)
	if err != nil {
		return err
	}
	return reply(w, http.StatusOK, map[string]any{"usage": totals})
}

// maxLabelledTenants is how many tenants have series of their own. An issuer of tokens can make
// any number of tenants.
const maxLabelledTenants = 100

// tenantMetrics counts the usage of the runs that have a tenant.
type tenantMetrics struct {
	tokens, cost *prometheus.CounterVec

	mu       sync.Mutex
	labelled map[string]bool
}

func (m *tenantMetrics) countRun(end worker.RunEnd) {
	if end.Result.Tenant == "" {
		return
	}
	tenant := m.labelOf(end.Result.Tenant)
	usage := end.Result.Usage
	m.tokens.WithLabelValues(tenant, end.Spec, "input").Add(max(0, float64(usage.InputTokens)))
	m.tokens.WithLabelValues(tenant, end.Spec, "output").Add(max(0, float64(usage.OutputTokens)))
	if usage.Cost != nil {
		m.cost.WithLabelValues(tenant, end.Spec, usage.Currency).Add(max(0, usage.Cost.InexactFloat64()))
	}
}

// labelOf gives the first tenants their names. The rest share the empty label: any other could
// be a tenant's name, whose admin would then be shown their sum.
func (m *tenantMetrics) labelOf(tenant string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.labelled[tenant] && len(m.labelled) == maxLabelledTenants {
		return ""
	}
	m.labelled[tenant] = true
	return tenant
}
