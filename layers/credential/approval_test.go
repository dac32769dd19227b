package credential_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
)

const confirmRefunds = "{type: policy, config: {rules: [{tools: [refund], action: confirm}]}}"

func newHost(t *testing.T, dir string) *session.Host {
	t.Helper()
	store, err := sqlite.Open(t.Context(), filepath.Join(dir, "store.db"))
	rig.Must(t, err)
	t.Cleanup(func() { store.Close() })
	return session.New(store)
}

// A desk has one stored session, in which a refund waits for its approval.
type desk struct {
	t        *testing.T
	host     *session.Host
	plan     *compositor.Plan
	approval runner.Answers
}

func newDesk(t *testing.T, source string) *desk {
	d := &desk{t: t, host: newHost(t, t.TempDir()), plan: rig.Plan(t, source)}
	result := d.run(runner.Request{Prompt: "Refund it"})
	if len(result.Deferred) != 1 {
		t.Fatalf("no call waits: %s", rig.Outcome(result))
	}
	d.approval.Approvals = map[string]runner.Approval{result.Deferred[0].ID: {Approved: true}}
	return d
}

func (d *desk) run(req runner.Request) *runner.Result {
	d.t.Helper()
	result, err := d.host.Run(d.t.Context(), d.plan, session.Request{Session: "s", Request: req})
	if result == nil {
		d.t.Fatal(err)
	}
	return result
}

func (d *desk) resume(answers runner.Answers) *runner.Result {
	d.t.Helper()
	return d.run(runner.Request{Mode: runner.ModeResume, Answers: answers})
}

// ways are specs in which a refund needs an approval.
var ways = map[string]func(*shop) string{
	"an HTTP tool": func(s *shop) string {
		return rig.Spec([]string{s.credential(byRefresh), s.tools(", confirm: true")}, rig.Calls("refund"))
	},
	"an idempotent tool": func(s *shop) string {
		return rig.Spec([]string{s.credential(""), s.tools(", confirm: true, idempotent: true")}, rig.Calls("refund"))
	},
	"an MCP server": func(s *shop) string {
		return rig.Spec([]string{s.credential(""), s.mcp(), confirmRefunds}, rig.Calls("refund"))
	},
	"a flow": func(s *shop) string {
		return specOf(s.credential(""), s.tools(", confirm: true"), "{type: flow, config: {steps: [{id: pay, call: refund}]}}")
	},
	"a sub-agent": func(s *shop) string {
		inner := rig.Spec([]string{s.credential(""), s.tools(", confirm: true")}, rig.Calls("refund"))
		outer := rig.Spec([]string{"{type: agent, name: clerk, config: {spec: clerk.yaml, description: Refunds.}}"}, rig.Calls("clerk {task: Refund}"))
		return outer + "-- clerk.yaml --\n" + inner
	},
}

func TestAnApprovedRefundGoesThroughOnceAfterItsTokenExpired(t *testing.T) {
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			shop := newShop(t)
			d := newDesk(t, way(shop))
			d.resume(d.approval)
			d = &desk{t: t, host: newHost(t, t.TempDir()), plan: d.plan} // which now has a token
			waits := d.run(runner.Request{Prompt: "Refund another"}).Deferred[0]

			shop.expire()
			result := d.resume(runner.Answers{Approvals: map[string]runner.Approval{waits.ID: {Approved: true}}})
			rig.Equal(t, result.Status, runner.Succeeded)
			rig.Equal(t, shop.counts(), "2 tokens, 1 refusals, 2 refunds")
		})
	}
}

func TestAnApprovalIsNotSpentForWantOfACredential(t *testing.T) {
	troubles := map[string]func(*shop) *bool{
		"could not be fetched":     func(s *shop) *bool { return &s.isDown },
		"also once it was renewed": func(s *shop) *bool { return &s.takesNone },
	}
	for name, way := range ways {
		for message, trouble := range troubles {
			t.Run(name+"/"+message, func(t *testing.T) {
				shop := newShop(t)
				d := newDesk(t, way(shop))
				shop.expire()
				shop.change(func() { *trouble(shop) = true })
				for _, answers := range []runner.Answers{d.approval, {}} {
					failed := d.resume(answers)
					rig.Match(t, []string{rig.Outcome(failed)}, "layer_error: …"+message+"… refund approval]")
					rig.Equal(t, failed.Unused.IDs(), d.approval.IDs())
					rig.Equal(t, strings.Contains(failed.Error.Message, "access-"), false)
				}

				shop.change(func() { *trouble(shop) = false })
				rig.Equal(t, d.resume(runner.Answers{}).Status, runner.Succeeded)
				rig.Match(t, []string{shop.counts()}, "…, 1 refunds")
			})
		}
	}
}

func TestACallShowsTheEditOfAnApprovalThatItKeeps(t *testing.T) {
	for name, way := range ways {
		t.Run(name, func(t *testing.T) {
			shop := newShop(t)
			d := newDesk(t, way(shop))
			shop.expire()
			shop.change(func() { shop.isDown = true })
			id := d.approval.IDs()[0]
			failed := d.resume(runner.Answers{Approvals: map[string]runner.Approval{id: {Approved: true, Args: `{}`}}})
			rig.Equal(t, string(failed.Deferred[0].UnusedEditedArgs), `{}`)

			failed = d.resume(d.approval)
			rig.Equal(t, string(failed.Deferred[0].UnusedEditedArgs), "")
		})
	}
}

func TestAnMCPCallThatIsRefusedInMidRunKeepsItsApproval(t *testing.T) {
	shop := newShop(t)
	d := newDesk(t, ways["an MCP server"](shop))
	refuseOnceEntered := func(e runner.Event) {
		if _, ok := e.Data.(*runner.RunStarted); ok {
			shop.change(func() { shop.takesNone = true })
		}
	}
	failed := d.run(runner.Request{Mode: runner.ModeResume, Answers: d.approval, OnEvent: refuseOnceEntered})
	rig.Match(t, []string{rig.Outcome(failed)}, "layer_error: the approved call of refund had no effect: …bad token [redacted] […approval]")

	shop.change(func() { shop.takesNone = false })
	rig.Equal(t, d.resume(runner.Answers{}).Status, runner.Succeeded)
	rig.Equal(t, shop.counts(), "2 tokens, 2 refusals, 1 refunds")
}

func TestARunThatDiesAfterARefusalIsRecoveredWithItsApproval(t *testing.T) {
	shop := newShop(t)
	shop.takesNone = true
	plan := rig.Plan(t, ways["an HTTP tool"](shop))
	waiting := rig.Run(t, plan, runner.Request{Prompt: "Refund it"}, runner.Suspended)
	req := runner.Request{Mode: runner.ModeResume, Snapshot: waiting.Snapshot}
	req.Answers.Approvals = map[string]runner.Approval{waiting.Deferred[0].ID: {Approved: true}}
	events := rig.Run(t, plan, req, runner.Failed).Events
	last := slices.IndexFunc(events, func(e runner.Event) bool { return e.Type == "tool_had_no_effect" })

	shop.change(func() { shop.takesNone = false })
	recovery := runner.Request{Snapshot: waiting.Snapshot}
	recovery.Recover = events[:last+1]
	_, err := runner.Run(t.Context(), plan, recovery)
	rig.Must(t, err)
	rig.Equal(t, shop.counts(), "2 tokens, 2 refusals, 1 refunds")
}
