package session

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// A UsageStore is a [Store] that can total what runs have used. The package storetest
// checks an implementation.
//
// A run counts from its first event on, towards the day on which it was created. Until it has
// ended, it counts with the usage of its model_finished events. Pruning or deleting its
// session changes no total.
type UsageStore interface {
	Store
	// Usage returns one total for each tenant, spec, day and currency in a scope, in any
	// order. It leaves out the days before since, which is a midnight in UTC, or zero.
	Usage(ctx context.Context, scope Scope, since time.Time) ([]UsageTotal, error)
}

// A UsageTotal is what a group of runs has used. Its cost is in one currency.
type UsageTotal struct {
	// Each of these is empty unless the runs are grouped by it. Day is in UTC, as in 2006-01-02.
	Tenant string `json:"tenant,omitempty"`
	Spec   string `json:"spec,omitempty"`
	Day    string `json:"day,omitempty"`

	Runs int `json:"runs"`
	llm.Usage
}

// A UsageQuery says which totals are wanted.
type UsageQuery struct {
	// By has any of "tenant", "spec" and "day". The totals are sorted in that order. With
	// none, all runs are one group.
	By []string
	// Since, if set, leaves out the days before the one in which it falls.
	Since time.Time
}

// Usage totals the runs of the host's tenant and specs, also those that were pruned or deleted.
// It needs [CanRead], and a store that is a [UsageStore].
//
// A group with costs in several currencies has a total for each, and then one more for any
// runs with no known price.
func (h *Host) Usage(ctx context.Context, q UsageQuery) ([]UsageTotal, error) {
	if h.store == nil {
		return nil, errNoStore
	}
	if err := h.principal.Require(CanRead); err != nil {
		return nil, err
	}
	for _, by := range q.By {
		if by != "tenant" && by != "spec" && by != "day" {
			return nil, runner.Errorf(runner.CodeInvalidRequest, "usage is grouped by tenant, spec or day, and not by %q", text.Line(by, 80))
		}
	}
	store, ok := h.root.store.(UsageStore)
	if !ok {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "this store cannot total usage: it is not a session.UsageStore")
	}
	detailed, err := store.Usage(ctx, h.scope, q.Since.UTC().Truncate(24*time.Hour))
	if err != nil {
		return nil, storeError(err)
	}
	return q.group(detailed), nil
}

// A usageGroup has the fields by which runs are grouped.
type usageGroup struct{ tenant, spec, day string }

func (q UsageQuery) groupOf(total UsageTotal) usageGroup {
	var group usageGroup
	for _, by := range q.By {
		switch by {
		case "tenant":
			group.tenant = total.Tenant
		case "spec":
			group.spec = total.Spec
		case "day":
			group.day = total.Day
		}
	}
	return group
}

func (q UsageQuery) compare(a, b usageGroup) int {
	order := map[string]int{"tenant": cmp.Compare(a.tenant, b.tenant), "spec": cmp.Compare(a.spec, b.spec), "day": cmp.Compare(a.day, b.day)}
	for _, by := range q.By {
		if order[by] != 0 {
			return order[by]
		}
	}
	return 0
}

// group adds up the store's totals as the query asks.
func (q UsageQuery) group(detailed []UsageTotal) []UsageTotal {
	groups := map[usageGroup][]UsageTotal{}
	for _, total := range detailed {
		group := q.groupOf(total)
		groups[group] = append(groups[group], total)
	}
	totals := []UsageTotal{}
	for _, group := range slices.SortedFunc(maps.Keys(groups), q.compare) {
		for _, total := range sumByCurrency(groups[group]) {
			total.Tenant = group.tenant
			total.Spec = group.spec
			total.Day = group.day
			totals = append(totals, total)
		}
	}
	return totals
}

// sumByCurrency returns a sum for each currency. If there is just one, it takes in the runs
// with no price.
func sumByCurrency(totals []UsageTotal) []UsageTotal {
	var unpriced UsageTotal
	priced := map[string]UsageTotal{}
	for _, total := range totals {
		if total.Cost == nil {
			unpriced = unpriced.plus(total)
		} else {
			priced[total.Currency] = priced[total.Currency].plus(total)
		}
	}
	var sums []UsageTotal
	for _, currency := range slices.Sorted(maps.Keys(priced)) {
		sums = append(sums, priced[currency])
	}
	if len(sums) == 1 {
		sums[0] = sums[0].plus(unpriced)
	} else if unpriced.Runs > 0 {
		sums = append(sums, unpriced)
	}
	return sums
}

func (t UsageTotal) plus(other UsageTotal) UsageTotal {
	t.Runs += other.Runs
	t.Usage = t.Add(other.Usage)
	return t
}
