package session_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// refundSpecs each ask for refunds of 60, 50 and 40, under a rule that allows 100 in all.
func refundSpecs() map[string]string {
	const (
		desk       = "{type: desk}"
		policy     = "{type: policy, config: {rules: [{tools: refund, action: allow, up_to: {total: {amount: 100}}}]}}"
		background = "{type: policy, config: {rules: [{tools: refund, action: allow, up_to: {total: {amount: 100}}, background: true}]}}"
		flow       = `{type: flow, config: {steps: [{for_each: [60, 50, 40], concurrency: 1, steps: [{call: refund, with: {amount: "${item}"}}]}]}}`
		clerk      = "{name: clerk, type: agent, config: {spec: clerk.yaml}}"
	)
	turns := []string{rig.Calls("refund {amount: 60}"), rig.Calls("refund {amount: 50}"), rig.Calls("refund {amount: 40}"), "{text: Asked.}"}
	return map[string]string{
		"a turn":         rig.Spec([]string{desk, policy}, turns...),
		"the background": rig.Spec([]string{desk, background}, turns...),
		"a flow":         rig.Spec([]string{desk, policy, flow}),
		"a sub-agent":    rig.Spec([]string{clerk, policy}, rig.Calls("clerk {task: Go.}")) + "-- clerk.yaml --\n" + rig.Spec([]string{desk}, turns...),
	}
}

// finishRefunds takes the session to its end, and reports whether there was a crash on the way.
func (o *office) finishRefunds() (crashed bool) {
	for range 10 {
		req, isNeeded := o.nextRefundRequest()
		if !isNeeded {
			return crashed
		}
		_, err := o.host.Run(o.Context(), o.plan, session.Request{Session: "s", Request: req})
		if o.world.store.restart() {
			crashed = true
		} else {
			o.check(err)
		}
	}
	o.Fatal("the session does not come to an end")
	return crashed
}

// nextRefundRequest returns the request that takes the session further. It lowers a refund that
// waits to 5, and runs a call whose outcome is unknown again only if it has not run.
func (o *office) nextRefundRequest() (req runner.Request, isNeeded bool) {
	runs := slices.DeleteFunc(o.runs("s"), func(run session.Run) bool { return run.Events == 0 })
	if len(runs) == 0 {
		return say("Go."), true
	}
	if runs[0].Ended.IsZero() {
		return bareResume, true
	}
	saved := must(o.host.Snapshot(o.Context(), "s"))
	waiting := slices.Concat(saved.Deferred, saved.BackgroundCalls)
	if len(waiting) == 0 {
		return req, false
	}
	call := waiting[0]
	switch {
	case call.Kind == snapshot.KindApproval:
		return runner.Request{Answers: edit(call.ID, `{"amount": 5}`)}, true
	case slices.Contains(o.refunded, gjson.GetBytes(call.Args, "[amount,shop]").Raw):
		return runner.Request{Answers: runner.Answers{Calls: map[string]any{call.ID: "done"}}}, true
	}
	return approvals(call.ID), true
}

// checkRefundsThroughACrash reports false if the session has fewer writes than that.
func checkRefundsThroughACrash(t *testing.T, source string, write int, after bool) (crashed bool) {
	o := newOffice(t, "")
	o.plan = rig.Plan(t, source, o.desk())
	o.host = session.New(o.world.store)
	o.world.store.crashAt(write, after)
	crashed = o.finishRefunds()

	o.equal("what ran", slices.Sorted(slices.Values(o.refunded)), []string{`[40,"ours"]`, `[5,"ours"]`, `[60,"ours"]`})
	var counts []any
	for _, allowed := range must(o.host.Snapshot(o.Context(), "s")).AllowancesUsed {
		counts = append(counts, allowed.Calls, allowed.Totals["amount"].String())
	}
	o.equal("the calls and the total that were counted", counts, []any{2, "100"})
	return crashed
}

func TestEditsAndBoundsHoldThroughACrashAtAnyWrite(t *testing.T) {
	for name, source := range refundSpecs() {
		for _, after := range []bool{false, true} {
			for write, crashed := 1, true; crashed; write++ {
				crashed = false
				t.Run(fmt.Sprintf("%s, write %d, stored %t", name, write, after), func(t *testing.T) {
					crashed = checkRefundsThroughACrash(t, source, write, after)
				})
			}
		}
	}
}
