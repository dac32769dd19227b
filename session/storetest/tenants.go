package storetest

import (
	"fmt"
	"slices"

	"github.com/compose/compose/session"
)

// tenantStore returns the store, and skips the test if that cannot list by tenant.
func (s suite) tenantStore() session.TenantStore {
	store, ok := s.store.(session.TenantStore)
	if !ok {
		s.Skip("the store is not a TenantStore")
	}
	return store
}

// scopes checks that RunsIn, PendingIn and PruneIn reach only what is in their scope, even when
// asked for a run by its id. A tenant's name must match whole, and an empty scope has
// everything.
func (s suite) scopes() {
	store := s.tenantStore()
	// One tenant's name starts with another's, and one has a wildcard of SQL.
	for i, tenant := range []string{"", "acme", "acme2", "ac%", "acme"} {
		id := fmt.Sprint("r", i)
		name := session.StoredName(tenant, fmt.Sprint("s", i/4))
		o := opening(id, name, nil)
		o.Run.Tenant = tenant
		o.Run.Spec = fmt.Sprint("spec", i%2)
		call := waiting(name, id, i, nil)
		call.Tenant = tenant
		call.Spec = o.Run.Spec
		next := head(name, 1, id)
		next.Waiting = []session.Pending{call}
		s.complete(o, next)
		s.equal("the run's tenant", s.run(id).Tenant, tenant)
	}

	for _, test := range []struct {
		scope session.Scope
		want  []string
	}{
		{session.Scope{}, []string{"r0", "r1", "r2", "r3", "r4"}},
		{session.Scope{Tenant: "acme"}, []string{"r1", "r4"}},
		{session.Scope{Tenant: "ac%"}, []string{"r3"}},
		{session.Scope{Tenant: "acme", Specs: []string{"spec0", "other"}}, []string{"r4"}},
		{session.Scope{Specs: []string{"spec1"}}, []string{"r1", "r3"}},
		{session.Scope{Tenant: "nobody"}, nil},
	} {
		runs, err := store.RunsIn(s.Context(), test.scope, session.RunFilter{})
		s.check(err)
		calls, err := store.PendingIn(s.Context(), test.scope, session.PendingFilter{})
		s.check(err)
		var runIDs, callIDs []string
		for _, run := range slices.Backward(runs) {
			runIDs = append(runIDs, run.ID)
		}
		for _, call := range calls {
			callIDs = append(callIDs, call.ID)
			s.equal("the call's tenant", call.Tenant, s.run(call.ID).Tenant)
		}
		s.equal(fmt.Sprintf("the runs in %+v", test.scope), runIDs, test.want)
		s.equal(fmt.Sprintf("the calls in %+v", test.scope), callIDs, test.want)
	}

	others, err := store.RunsIn(s.Context(), session.Scope{Tenant: "acme"}, session.RunFilter{ID: "r2"})
	s.check(err)
	s.equal("another tenant's run, by its id", len(others), 0)
	for _, tenant := range []string{"ac%", "acme"} {
		_, err = store.PruneIn(s.Context(), tenant, session.PruneFilter{Waiting: true}, 10)
		s.check(err)
	}
	s.equal("the runs that pruning two tenants leaves", s.ids(session.RunFilter{}), []string{"r2", "r0"})
}

// cancellers checks that Run.CancelledBy is the By of the first signal that cancels.
func (s suite) cancellers() {
	s.tenantStore()
	s.begin(opening("r", "s", nil))
	for _, signal := range []session.Signal{{Copied: true, By: "nobody"}, {Cancel: true, By: "first"}, {Cancel: true, By: "second"}} {
		s.check(s.store.Signal(s.Context(), "r", signal))
	}
	s.equal("who cancelled", s.run("r").CancelledBy, "first")
}
