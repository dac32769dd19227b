package session_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/snapshot"
)

// A shredder is a world with a second host, as in another process, that deletes.
type shredder struct {
	*world
	other *session.Host
}

func newShredder(t *testing.T, spec string) *shredder {
	w := newWorld(t, spec)
	return &shredder{w, session.New(w.store.Store)}
}

var shipOnce = scripted(`{tool_calls: [{id: c1, name: ship}]}`, `{text: Shipped.}`, `{text: Bye.}`)

func (s *shredder) delete(names ...string) {
	s.Helper()
	deleted, err := s.other.Delete(s.Context(), names, nil)
	s.check(err)
	s.equal("what was deleted", deleted.Sessions, names)
}

func approving(saved *snapshot.Snapshot) session.Request {
	req := resume("", "c1")
	req.Snapshot = saved
	return req
}

func TestASnapshotOfADeletedSessionRepeatsNoCall(t *testing.T) {
	for _, hasUID := range []bool{true, false} {
		for _, isPruned := range []bool{true, false} {
			t.Run(fmt.Sprintf("uid %t, pruned %t", hasUID, isPruned), func(t *testing.T) {
				s := newShredder(t, shipOnce)
				first := prompt("", "Ship.")
				first.Snapshot = snapshot.Start("s")
				if !hasUID {
					first.Snapshot.UID = ""
				}
				old := s.ends(runner.Suspended, first).Snapshot
				s.ends(runner.Succeeded, approving(old))
				if isPruned {
					must(s.other.Prune(t.Context(), session.PruneFilter{}, nil))
				}
				s.delete("s")
				s.refuses(runner.CodeConflict, session.ReasonDeleted, approving(old))

				// A session of that name from elsewhere is another, and so is a fork.
				elsewhere := prompt("", "Ship.")
				elsewhere.Snapshot = snapshot.Start("s")
				s.ends(runner.Suspended, elsewhere)
				s.refuses(runner.CodeConflict, session.ReasonStale, approving(old))
				s.equal("how often the call ran", s.times("s", "c1"), 1)
				fork := approving(old)
				fork.Fork = "copy"
				s.ends(runner.Succeeded, fork)
			})
		}
	}
}

func TestTheFileOfADeletedSessionIsRefusedAndStays(t *testing.T) {
	s := newShredder(t, shipOnce)
	first := prompt("", "Ship.")
	first.File = filepath.Join(s.dir, "s.json")
	name := s.ends(runner.Suspended, first).Session
	s.delete(name)
	next := resume("", "c1")
	next.File = first.File
	s.refuses(runner.CodeConflict, session.ReasonDeleted, next)
	s.equal("the file's session", must(snapshot.ReadFile(first.File)).Session, name)
}

func TestAHostDoesNotTakeANewSessionForTheOneItRemembers(t *testing.T) {
	s := newShredder(t, shipOnce)
	remembered := s.ends(runner.Suspended, prompt("s", "Ship.")).Snapshot
	s.delete("s")

	// Until its queued run ends, the fork has the old session's name, revision and last run.
	fork := approving(remembered.Fork("between"))
	fork.Fork = "s"
	run := must(s.other.Accept(t.Context(), s.plan, fork))
	result := must(s.host.Execute(t.Context(), s.plan, run.ID, runner.Request{}))
	if result.Snapshot.UID == remembered.UID {
		t.Error("the new session has the uid of the old")
	}
	runtime.KeepAlive(remembered)
}

func TestARequestThatADeletionOvertakesIsRefused(t *testing.T) {
	s := newShredder(t, shipOnce)
	old := s.ends(runner.Suspended, prompt("s", "Ship.")).Snapshot
	late := session.Request{Session: "s"}
	late.AnswerWith = func([]runner.DeferredCall) (runner.Answers, error) {
		s.delete("s")
		// This leaves a new session with the revision and the last run that the request has seen.
		again := prompt("s", "Ship something else.")
		again.RunID = old.Lineage[0]
		must(s.other.Run(t.Context(), s.plan, again))
		return decide("c1", true, ""), nil
	}
	s.refuses(runner.CodeConflict, session.ReasonDeleted, late)
	s.equal("how often the call ran", s.times("s", "c1"), 0)
}

func TestDeletingTakesAnInterruptedRunAndLeavesAHeldOne(t *testing.T) {
	s := newShredder(t, scripted(`{tool_calls: [{id: c1, name: send}]}`, `{text: Sent.}`))
	s.host.Lease = time.Millisecond
	s.dies(4, false, prompt("cut", "Send."))
	for s.runs("cut")[0].Held {
		time.Sleep(time.Millisecond)
	}
	s.host = session.New(s.store) // with a lease of the usual length
	var deleted session.DeleteResult
	var err error
	s.during = func(ctx context.Context) (runner.ToolResult, error) {
		deleted, err = s.other.Delete(ctx, []string{"busy", "cut", "unknown", "cut"}, nil)
		return runner.ToolResult{Content: "done"}, nil
	}
	s.ends(runner.Succeeded, prompt("busy", "Send."))

	s.equal("what was deleted", deleted.Sessions, []string{"cut"})
	s.equal("the code", runner.AsError(err).Code, runner.CodeConflict)
	s.equal("what stayed", []string{deleted.NotDeleted[0].Session, deleted.NotDeleted[1].Session}, []string{"busy", "unknown"})
	s.equal("the model calls of both", must(s.other.Usage(t.Context(), session.UsageQuery{}))[0].Requests, 3)
}

const customerSpec = `
name: shop
inputs: {org: {type: string}, id: {type: string}}
layers:
  - {type: context, config: {values: {org: "${inputs.org}", user: "${inputs.id}", app: shop}}}
  - {type: memory, config: {key: %q}}
  - {type: model, config: {provider: script, script: [{tool_calls: [{name: memory_save, arguments: {text: Tea.}}]}, {text: Noted.}]}}
`

func visit(name, org, id string) session.Request {
	req := prompt(name, "Hello.")
	req.Inputs = map[string]any{"org": org, "id": id}
	return req
}

func TestDeletingByContextTakesOneCustomer(t *testing.T) {
	for key, memories := range map[string]int{
		"${context.user}":                      3,
		"notes/${context.org}/${context.user}": 3,
		"${inputs.id}":                         3,
		"${context.org}":                       0, // others share them
		"everyone":                             0,
	} {
		t.Run(key, func(t *testing.T) {
			s := newShredder(t, fmt.Sprintf(customerSpec, key))
			s.host = s.other
			s.ends(runner.Succeeded, visit("pruned", "north", "ann"))
			must(s.host.Prune(t.Context(), session.PruneFilter{}, nil))
			for _, req := range []session.Request{visit("a1", "north", "ann"), visit("a2", "south", "ann"), visit("j", "north", "joanna"), visit("b", "ann", "bob")} {
				s.ends(runner.Succeeded, req)
			}
			must(s.host.Accept(t.Context(), s.plan, visit("queued", "north", "ann")))
			must(s.host.Accept(t.Context(), s.plan, visit("other", "north", "bob")))
			cancelled := must(s.host.Accept(t.Context(), s.plan, visit("cancelled", "north", "ann")))
			s.check(s.host.Cancel(t.Context(), cancelled.ID))
			_, err := s.host.Execute(t.Context(), nil, cancelled.ID, runner.Request{})
			s.equal("whether it was cancelled", errors.Is(err, context.Canceled), true)
			acme := must(s.host.As(inTenant(admin, "acme")))
			must(acme.Run(t.Context(), s.plan, visit("a1", "north", "ann")))

			want := session.DeleteResult{Sessions: []string{"a1", "a2", "cancelled", "queued"}, Memories: memories, OtherTenants: 1}
			s.equal("what was deleted", must(s.host.DeleteByContext(t.Context(), "user", "ann", nil)), want)
			want = session.DeleteResult{Sessions: []string{"a1"}, Memories: memories / 3}
			s.equal("what was deleted in the tenant", must(acme.DeleteByContext(t.Context(), "user", "ann", nil)), want)
			s.equal("the runs that are left", len(s.runs("")), 3)
		})
	}
}

func TestDeletingAndUsageKeepToThePrincipal(t *testing.T) {
	s := newShredder(t, shipOnce)
	as := func(p session.Principal) *session.Host { return must(s.other.As(p)) }
	must(as(inTenant(admin, "acme")).Run(t.Context(), s.plan, prompt("s", "Ship.")))
	limited := inTenant(admin, "acme")
	limited.Specs = []string{"another"}

	for _, host := range []*session.Host{as(admin), as(inTenant(admin, "beta")), as(limited)} {
		_, err := host.Delete(t.Context(), []string{"s"}, nil)
		s.equal("whether it is not found", errors.Is(err, session.ErrNotFound), true)
	}
	for _, host := range []*session.Host{as(inTenant(admin, "beta")), as(limited)} {
		s.equal("the usage of others", must(host.Usage(t.Context(), session.UsageQuery{})), []session.UsageTotal{})
	}
	codeOf := func(_ any, err error) runner.Code { return runner.AsError(err).Code }
	plain := session.New(plainStore{s.store.Store})
	s.equal("the refusals", []runner.Code{
		codeOf(as(inTenant(kim, "acme")).Delete(t.Context(), []string{"s"}, nil)),
		codeOf(as(kim).DeleteByContext(t.Context(), "user", "ann", nil)),
		codeOf(as(kim).Usage(t.Context(), session.UsageQuery{})),
		codeOf(as(limited).DeleteByContext(t.Context(), "user", "ann", nil)),
		codeOf(as(admin).Delete(t.Context(), []string{session.StoredName("acme", "s")}, nil)),
		codeOf(plain.Delete(t.Context(), []string{"s"}, nil)),
		codeOf(plain.Usage(t.Context(), session.UsageQuery{})),
	}, []runner.Code{"auth", "auth", "auth", "invalid_request", "invalid_request", "invalid_request", "invalid_request"})

	var cleaned []string
	must(as(inTenant(admin, "acme")).Delete(t.Context(), []string{"s"}, func(_ context.Context, last *snapshot.Snapshot) error {
		cleaned = append(cleaned, last.Session)
		return nil
	}))
	s.equal("what was cleaned up", cleaned, []string{"s"})
}

func TestUsageNeverAddsTwoCurrencies(t *testing.T) {
	s := newShredder(t, scripted(`{text: unused}`))
	store := s.store.Store.(*sqlite.Store)
	for i, run := range [][2]string{{"a", "USD"}, {"a", "USD"}, {"a", "USD"}, {"a", ""}, {"b", "EUR"}} {
		id := fmt.Sprint("r", i)
		used := llm.Usage{InputTokens: 1, Currency: run[1]}
		if used.Currency != "" {
			used.Cost = new(decimal.New(1, -1))
		}
		s.check(store.Begin(t.Context(), &session.Opening{Run: session.Run{ID: id, Session: id, Spec: run[0], Status: runner.Running}}))
		must(store.Write(t.Context(), session.Commit{Run: id, Fence: 1, Step: session.End, Status: runner.Succeeded, Usage: used}))
	}
	lines := func(by ...string) (lines []string) {
		for _, total := range must(s.other.Usage(t.Context(), session.UsageQuery{By: by, Since: time.Now().Add(-time.Hour)})) {
			lines = append(lines, fmt.Sprintf("%s %d %v %s", total.Spec, total.Runs, total.Cost, total.Currency))
		}
		return lines
	}
	s.equal("the totals by spec", lines("spec"), []string{"a 4 0.3 USD", "b 1 0.1 EUR"})
	s.equal("the totals of all", lines(), []string{" 1 0.1 EUR", " 3 0.3 USD", " 1 <nil> "})
}
