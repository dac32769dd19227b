package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/hosting"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

const notFitting = "spec_drift: the spec no longer fits this session: "

// aimedAt returns the tool "ship", which needs an approval and goes where *target says.
func aimedAt(target *runner.Target) *runner.Tool {
	ship := tool("ship", func(context.Context, *runner.Call) (string, error) { return "at " + target.Shown, nil })
	ship.Confirm = true
	ship.Target = func(*runner.Call) runner.Target { return *target }
	return ship
}

func hasPrefix(t *testing.T, res *runner.Result, want string) {
	t.Helper()
	rig.Match(t, []string{rig.Outcome(res)}, want+"…")
}

func TestAnApprovalCoversWhereTheCallGoes(t *testing.T) {
	for _, test := range []struct {
		later runner.Target
		want  string
	}{
		{runner.Target{Shown: "production", Details: []string{"eu"}}, "the call c1 was for staging, and would now be for production"},
		{runner.Target{Shown: "staging", Details: []string{"us"}}, "the settings behind the call c1 (staging) changed while it waits"},
	} {
		first := runner.Target{Shown: "staging", Details: []string{"eu"}}
		target := first
		s := rig.Start(t, withKit, kitOf(aimedAt(&target)))
		rig.Equal(t, s.Prompt("Hi", call("ship", "")).Deferred[0].Target, "staging")

		target = test.later
		hasPrefix(t, s.Resume("approvals: {c1: true}"), notFitting+test.want)
		target = first
		expect(t, s.Resume("approvals: {c1: true}", say("ok")), "succeeded: ok")
		rig.Equal(t, s.Told(), "c1: at staging")
	}
}

func TestARotatedSecretInATargetIsNoDrift(t *testing.T) {
	t.Setenv("DEBUG", "1")
	t.Setenv("TOKEN", "the-first-token")
	target := runner.Target{Shown: "api?key=the-first-token"}
	s := rig.Start(t, withSecret, kitOf(aimedAt(&target)))
	rig.Equal(t, s.Prompt("Hi", call("ship", "")).Deferred[0].Target, "api?key=[redacted]")

	t.Setenv("TOKEN", "the-second-token")
	target.Shown = "api?key=the-second-token"
	s.Plan = rig.Plan(t, withSecret, kitOf(aimedAt(&target)))
	expect(t, s.Resume("approvals: {c1: true}", say("ok")), "succeeded: ok")
}

const withHelper = "layers:\n- type: history\n- {name: helper, type: agent, config: {spec: helper.yaml}}" + rig.Model + "-- helper.yaml --\n"

func TestAMovedTargetInASubAgentFailsTheRunAndStillWaits(t *testing.T) {
	target := runner.Target{Shown: "staging"}
	s := rig.Start(t, withHelper+withKit, kitOf(aimedAt(&target)))
	id := s.Prompt("Hi", call("helper", `{"task":"Ship."}`), call("ship", "")).Deferred[0].ID

	target.Shown = "production"
	res := s.Resume("approvals: {" + id + ": true}")
	hasPrefix(t, res, notFitting+"the call "+id+" was for staging")
	rig.Equal(t, res.Deferred[0].Target, "staging")
	rig.Equal(t, res.Unused.IsZero(), true)
}

func TestClosingACallNeedsNoTool(t *testing.T) {
	requests := map[string]runner.Request{
		"a denial":  {Answers: runner.Answers{Approvals: map[string]runner.Approval{"c1": {}}}},
		"abandon":   {Prompt: "Never mind.", Abandon: true},
		"an expiry": {Mode: runner.ModeResume, Durability: runner.Durability{Hosting: hosting.Options{Arrived: time.Now().Add(2 * time.Hour)}}},
	}
	expiring := runner.GuardFunc(func(context.Context, *runner.Call) runner.Verdict {
		return runner.Verdict{Action: runner.Confirm, Expires: time.Hour}
	})
	for name, req := range requests {
		t.Run(name, func(t *testing.T) {
			ship, _ := echo("ship")
			s := rig.Start(t, withKit, kitOf(ship))
			s.Run(t.Context(), runner.Request{Prompt: "Hi", Guard: expiring}, call("ship", ""))
			s.Plan = rig.Plan(t, withKit, kitOf())
			expect(t, s.Run(t.Context(), req, say("ok")), "succeeded: ok")
		})
	}
}

func TestDismissDeniesCallsWithNoSpec(t *testing.T) {
	ship, runs := confirmed("ship")
	s := rig.Start(t, withKit, kitOf(ship))
	s.Prompt("Hi", call("ship", "").And("ship", ""))
	dismiss := func(id string, approved bool) *runner.Result {
		answers := runner.Answers{Approvals: map[string]runner.Approval{id: {Approved: approved}}}
		res, err := runner.Dismiss(t.Context(), "s", runner.Request{Snapshot: s.Snapshot, Answers: answers})
		if res == nil {
			return runner.Refused(err)
		}
		s.Snapshot = res.Snapshot
		return res
	}
	expect(t, dismiss("c1", true), `invalid_request: without the spec "s", a request can only deny an approval or give a call an error`)
	expect(t, dismiss("c1", false), "suspended [c2 ship approval]")
	expect(t, dismiss("c2", false), "cancelled")

	expect(t, s.Resume("", say("ok")), "succeeded: ok")
	rig.Equal(t, s.Warnings(), nil)
	rig.Equal(t, s.Told(), "c2 failed: A person denied this call, so it did not run.")
	rig.Equal(t, runs.Load(), 0)
}

func TestAnotherSpecsSessionIsAWarning(t *testing.T) {
	s := rig.Start(t, "name: payroll\n"+withKit, kitOf())
	s.Prompt("Hi", say("ok"))
	s.Plan = rig.Plan(t, "name: helpdesk\n"+withKit, kitOf())
	s.Prompt("Hi", say("ok"))
	rig.Equal(t, s.Warnings(), []string{`since the last run, the spec is "helpdesk" in place of "payroll", whose conversation it sees`})
}

// liveCounter offers, only once it is entered, a deferred tool that takes numbers.
func liveCounter() compositor.Type {
	accept := func(_, answer json.RawMessage) (runner.ToolResult, error) {
		if strings.HasPrefix(string(answer), `"`) {
			return runner.ToolResult{}, errors.New("it is no number")
		}
		return runner.ToolResult{Content: "counted " + string(answer)}, nil
	}
	return rig.Type("kit", liveKit{kit{{Name: "count", Accept: accept}}})
}

func TestAToolOfAnInstanceChecksItsAnswer(t *testing.T) {
	s := rig.Start(t, withKit, liveCounter())
	s.Prompt("Hi", call("count", ""))
	expect(t, s.Resume("calls: {c1: many}"), "invalid_request: the answer to c1 (count): it is no number")
	expect(t, s.Resume("calls: {c1: 7}", say("ok")), "succeeded: ok")
	rig.Equal(t, s.Told(), "c1: counted 7")
}

func TestASubAgentOfAnInstanceResumes(t *testing.T) {
	helper := &runner.Tool{Name: "helper", Agent: rig.Plan(t, withKit, liveCounter())}
	s := rig.Start(t, withKit, rig.Type("kit", liveKit{kit{helper}}))
	id := s.Prompt("Hi", call("helper", `{"task":"Count."}`), call("count", "")).Deferred[0].ID

	expect(t, s.Resume("calls: {"+id+": many}"), "suspended ["+id+" count result]")
	rig.Equal(t, s.Warnings(), []string{"the answer to " + id + " (count): it is no number"})
	expect(t, s.Resume("calls: {"+id+": 7}", say("seven"), say("ok")), "succeeded: ok")
	rig.Equal(t, rig.Lines(s.Requests[0].Messages)[2], id+": counted 7")
}

func TestNeitherAGuardNorAnInterceptorChangesWhatRuns(t *testing.T) {
	pay, runs := echo("pay")
	s := rig.Start(t, withKit, kitOf(pay))
	s.Request.Guard = runner.GuardFunc(func(_ context.Context, c *runner.Call) runner.Verdict {
		c.Args[5] = '9'
		return runner.Verdict{}
	})
	rig.Match(t, s.Use(call("pay", `{"n":1}`)), `{"n":1}`)

	s.Request.Intercept = func(ctx context.Context, _ *runner.Tool, c *runner.Call, run func(context.Context) (runner.ToolResult, error)) (runner.ToolResult, error) {
		c.Args = json.RawMessage(`{"n":9}`)
		return run(ctx)
	}
	rig.Match(t, s.Use(call("pay", `{"n":1}`)), "error: this call did not run: its arguments were changed…")
	rig.Equal(t, runs.Load(), 1)
}

func TestAnApprovalsTimeStartsWhenItCanBeGiven(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ship, runs := echo("ship")
		slow := tool("slow", func(context.Context, *runner.Call) (string, error) {
			time.Sleep(10 * time.Minute)
			return "", nil
		})
		guard := runner.GuardFunc(func(_ context.Context, c *runner.Call) runner.Verdict {
			if c.Name == "ship" {
				return runner.Verdict{Action: runner.Confirm, Expires: 5 * time.Minute}
			}
			return runner.Verdict{}
		})
		s := rig.Start(t, withKit, kitOf(ship, slow))
		res := s.Run(t.Context(), runner.Request{Prompt: "Hi", Guard: guard}, call("ship", "").And("slow", ""))
		rig.Equal(t, time.Until(res.Deferred[0].ExpiresAt), 5*time.Minute)

		approval := runner.Request{Answers: runner.Answers{Approvals: map[string]runner.Approval{"c1": {Approved: true}}}}
		approval.Hosting.Arrived = time.Now().Add(4 * time.Minute)
		time.Sleep(time.Hour) // in a queue
		expect(t, s.Run(t.Context(), approval, say("ok")), "succeeded: ok")
		rig.Equal(t, runs.Load(), 1)
	})
}

func TestADenialGoesThroughDriftThatWouldLoseState(t *testing.T) {
	ship, runs := confirmed("ship")
	s := rig.Start(t, withHelper+withKit, kitOf(ship))
	id := s.Prompt("Hi", call("helper", `{"task":"Ship."}`), call("ship", "")).Deferred[0].ID
	whole := s.Plan

	s.Plan = rig.Plan(t, withKit, kitOf())
	hasPrefix(t, s.Resume("approvals: {"+id+": true}"), notFitting+`the sub-agent "helper" was removed`)
	expect(t, s.Resume("approvals: {"+id+": false}"), "cancelled")
	rig.Match(t, s.Warnings(), "the model is not asked to go on, because the spec no longer fits…")

	s.Plan = whole
	expect(t, s.Resume("", say("denied"), say("ok")), "succeeded: ok")
	rig.Equal(t, runs.Load(), 0)
}

func TestAllowingDriftShowsTodaysTarget(t *testing.T) {
	target := runner.Target{Shown: "staging"}
	s := rig.Start(t, withKit, kitOf(aimedAt(&target)))
	s.Prompt("Hi", call("ship", ""))
	target.Shown = "production"
	rig.Equal(t, s.Run(t.Context(), runner.Request{AllowDrift: true}).Deferred[0].Target, "production")
}

func TestACallWithNoRecordedTargetIsHeldToItsLayers(t *testing.T) {
	source := func(root string) string {
		return "layers:\n- type: history\n- type: files\n- {type: policy, config: {default: confirm}}\n- {type: workspace, config: {root: " + root + "}}" + rig.Model
	}
	staging := rig.Folder(t, nil)
	s := rig.Start(t, source(staging))
	s.Prompt("Hi", call("file_write", `{"path":"a","content":"x"}`))
	s.Snapshot.Deferred[0].Target = "" // as the first release left it
	s.Snapshot.Deferred[0].TargetDigest = ""

	s.Plan = rig.Plan(t, source(rig.Folder(t, nil)))
	hasPrefix(t, s.Resume("approvals: {c1: true}"), notFitting+"the layers behind the call c1 may have changed")
	s.Plan = rig.Plan(t, source(staging))
	expect(t, s.Resume("approvals: {c1: true}", say("ok")), "succeeded: ok")
}

func TestACallsClockStandsStillWhileItsSiblingRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := tool("slow", func(context.Context, *runner.Call) (string, error) {
			time.Sleep(time.Hour)
			return "", nil
		})
		slow.Confirm = true
		s := rig.Start(t, withKit, kitOf(slow, &runner.Tool{Name: "wait", Timeout: 5 * time.Minute}))
		s.Prompt("Hi", call("slow", "").And("wait", ""))
		time.Sleep(time.Minute)
		rig.Equal(t, time.Until(s.Resume("approvals: {c1: true}").Deferred[0].ExpiresAt), 4*time.Minute)
	})
}
