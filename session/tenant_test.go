package session_test

import (
	"testing"

	"github.com/compose/compose/session"
)

func TestATenantFindsItsOwnUnreadSession(t *testing.T) {
	o := newOffice(t, forFinance)
	acme := inTenant(atTerminal, "acme")
	run := must(o.do(acme, say("70")))
	o.check(o.send(acme, session.Message{Answers: decide("t0-0", true, "")}))

	filter := session.UnreadFilter{Session: "s"}
	want := []session.UnreadSession{{Session: "s", Tenant: "acme", Spec: "office", LastRun: run.RunID}}
	o.equal("its own", must(o.as(acme).Unread(o.Context(), filter)), want)
	o.equal("another tenant's", len(must(o.as(inTenant(atTerminal, "other")).Unread(o.Context(), filter))), 0)
	acme.Specs = []string{"shop"}
	o.equal("those of another spec", len(must(o.as(acme).Unread(o.Context(), filter))), 0)
}

func TestAHostWithNoStoreRunsForATenant(t *testing.T) {
	o := newOffice(t, forFinance)
	o.host = session.New(nil)
	result, err := o.as(inTenant(atTerminal, "acme")).Run(o.Context(), o.plan, session.Request{Request: say("Hello.")})
	o.check(err)
	o.equal("the tenant", result.Tenant, "acme")
}
