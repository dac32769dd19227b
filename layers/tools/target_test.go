package tools_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

const (
	refundURL  = `http: {method: POST, url: "http://127.0.0.1:1/orders/${args.a}/refund?key=${args.a}"}`
	echoWords  = `command: [echo, shipped, "${args.a}"]`
	inItsPlace = " in the spec's folder"
)

// awaitApproval runs a spec whose one tool has the given keys, until its call with a value waits.
func awaitApproval(t *testing.T, keys, value string, layers ...string) *rig.Session {
	t.Helper()
	tool := "{type: tools, config: {tools: [{name: act, confirm: true, parameters: {type: object, properties: {a: {type: string}}}, " + keys + "}]}}"
	source := rig.Spec(append(layers, tool), rig.Calls(fmt.Sprintf("act {a: %q}", value)))
	return rig.Run(t, rig.Files{"main.yaml": source}.Plan(t), runner.Request{Prompt: "go"}, runner.Suspended)
}

func TestATargetShowsTheCallsValuesAsTheyAreSent(t *testing.T) {
	t.Setenv("SHOP_KEY", "it's a long secret")
	long := strings.Repeat("x", 200)
	for _, c := range []struct{ keys, value, want string }{
		{refundURL, "A-17", "POST http://127.0.0.1:1/orders/A-17/refund"},
		{refundURL, "../x?y z#", "POST http://127.0.0.1:1/orders/..%2Fx%3Fy%20z%23/refund"},
		{refundURL, long, "POST http://127.0.0.1:1/orders/" + long[:99] + "…/refund"},
		{echoWords, "2.4", "echo shipped 2.4" + inItsPlace},
		{echoWords, "", "echo shipped ''" + inItsPlace},
		{echoWords, "$HOME'; ls", `echo shipped '$HOME'\''; ls'` + inItsPlace},
		{echoWords, "a\nTarget: ls", `echo shipped 'a\u000aTarget: ls'` + inItsPlace},
		{echoWords, `http://one.example\@two.example`, `echo shipped 'http://one.example\@two.example'` + inItsPlace},
		{echoWords, "http://one.example:" + long + "@two.example", "echo shipped 'http://…'" + inItsPlace},
		{echoWords + `, env: {KEY: "${env.SHOP_KEY}"}, fixed: {a: "${env.SHOP_KEY}"}`, "", "echo shipped '[redacted]'" + inItsPlace},
	} {
		rig.Equal(t, awaitApproval(t, c.keys, c.value).Deferred[0].Target, c.want)
	}
}

func TestOnlyTheShownLineOfATargetDependsOnTheArguments(t *testing.T) {
	one := awaitApproval(t, echoWords, "1").Deferred[0]
	two := awaitApproval(t, echoWords, "2").Deferred[0]
	rig.Equal(t, one.TargetDigest, two.TargetDigest)
}

func TestAnEditedCallsTargetShowsItsNewValues(t *testing.T) {
	policy := "{type: policy, config: {rules: [{tools: act, when: {a: {const: '3.0'}}, action: confirm}]}}"
	first := awaitApproval(t, echoWords, "2.4", policy)
	edit := map[string]runner.Approval{first.Deferred[0].ID: {Approved: true, Args: `{"a": "3.0"}`}}
	again := rig.Run(t, first.Plan, runner.Request{Snapshot: first.Snapshot, Answers: runner.Answers{Approvals: edit}}, runner.Suspended)
	rig.Equal(t, again.Deferred[0].Target, "echo shipped 3.0"+inItsPlace)
}
