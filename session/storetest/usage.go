package storetest

import (
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// totals returns the store's usage totals as sorted lines, without their days. It skips the test
// if the store is no UsageStore.
func (s suite) totals(scope session.Scope, since time.Time) []string {
	s.Helper()
	store, ok := s.store.(session.UsageStore)
	if !ok {
		s.Skip("the store is not a UsageStore")
	}
	totals, err := store.Usage(s.Context(), scope, since)
	s.check(err)
	sums := map[string]session.UsageTotal{} // in case the test has passed midnight
	for _, total := range totals {
		day, err := time.Parse(time.DateOnly, total.Day)
		s.check(err)
		if time.Since(day).Abs() > 48*time.Hour {
			s.Errorf("a total is for %s", total.Day)
		}
		key := fmt.Sprintf("%s/%s/%s", total.Tenant, total.Spec, total.Currency)
		sums[key] = session.UsageTotal{Runs: sums[key].Runs + total.Runs, Usage: sums[key].Add(total.Usage)}
	}
	var lines []string
	for key, t := range sums {
		lines = append(lines, fmt.Sprint(key, " ", t.Runs, t.Requests, t.InputTokens, t.CachedInputTokens, t.OutputTokens, t.ReasoningTokens, t.Cost))
	}
	return slices.Sorted(slices.Values(lines))
}

// spend makes a session whose one run has cost 0.1 in a currency, or has no price if that is empty.
func (s suite) spend(id, tenant, spec, currency string) {
	s.Helper()
	name := session.StoredName(tenant, id)
	o := opening(id, name, nil)
	o.Run.Tenant = tenant
	o.Run.Spec = spec
	s.begin(o)
	used := llm.Usage{Requests: 2, InputTokens: 30, CachedInputTokens: 4, OutputTokens: 50, ReasoningTokens: 6, Currency: currency}
	if currency != "" {
		used.Cost = new(decimal.New(1, -1))
	}
	s.write(session.Commit{Run: id, Fence: 1, Step: session.End, Status: runner.Succeeded, Usage: used, Head: head(name, 1, id), Events: records(1, 1)})
}

// usage checks that totals are exact, and are kept apart by tenant, spec and currency. A run
// that has not ended counts with its model_finished events, and one with no event does not
// count. Pruning changes no total.
func (s suite) usage() {
	s.equal("the totals of an empty store", s.totals(session.Scope{}, time.Time{}), []string{})
	s.tenantStore()
	for i, currency := range []string{"USD", "USD", "USD", "EUR", ""} {
		s.spend(fmt.Sprint("r", i), "acme", "chat", currency)
	}
	s.spend("r5", "acme2", "chat", "USD")
	s.begin(opening("unstarted", "unstarted", nil))
	s.begin(opening("open", "open", nil))
	events := records(1, 2)
	events[1].Type = "model_finished"
	events[1].Data = []byte(`{"usage":{"requests":1,"input_tokens":7,"cost":"0.5","currency":"USD"}}`)
	s.write(session.Commit{Run: "open", Fence: 1, Step: session.Release, Events: events})

	all := []string{
		"/spec/USD 1 1 7 0 0 0 0.5",
		"acme/chat/ 1 2 30 4 50 6 <nil>",
		"acme/chat/EUR 1 2 30 4 50 6 0.1",
		"acme/chat/USD 3 6 90 12 150 18 0.3",
		"acme2/chat/USD 1 2 30 4 50 6 0.1",
	}
	day := s.run("r0").Created.Truncate(24 * time.Hour)
	check := func(when string) {
		s.equal("all totals "+when, s.totals(session.Scope{}, day), all)
		s.equal("a tenant's "+when, s.totals(session.Scope{Tenant: "acme"}, time.Time{}), all[1:4])
		s.equal("a spec's "+when, s.totals(session.Scope{Specs: []string{"spec", "other"}}, time.Time{}), all[:1])
		s.equal("those of later days "+when, s.totals(session.Scope{}, day.Add(48*time.Hour)), []string{})
	}
	check("at first")
	for range 7 {
		_, err := s.store.Prune(s.Context(), session.PruneFilter{Waiting: true}, 1)
		s.check(err)
		check("after pruning")
	}
	s.equal("the runs that are left", s.ids(session.RunFilter{}), []string{"unstarted"})
}

// keptUsage checks that the totals stay the same while sessions are being deleted, and
// afterwards. So a store must move a run's usage to wherever it keeps it in the same step as it
// deletes the run.
func (s suite) keptUsage() {
	store := s.deleteStore()
	const count = 20
	for i := range count {
		s.spend(fmt.Sprint("r", i), "", "chat", "USD")
	}
	want := []string{"/chat/USD 20 40 600 80 1000 120 2"}
	var all sync.WaitGroup
	for i := range count {
		name := fmt.Sprint("r", i)
		deletion := session.Deletion{Session: name, Mark: session.DeletionMarkOf(s.head(name))}
		all.Go(func() {
			if _, err := store.Delete(s.Context(), deletion); err != nil {
				s.Error(err)
			}
		})
	}
	defer all.Wait()
	s.equal("the totals meanwhile", s.totals(session.Scope{}, time.Time{}), want)
	all.Wait()
	s.equal("the totals afterwards", s.totals(session.Scope{}, time.Time{}), want)
}
