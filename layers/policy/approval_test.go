package policy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestMistakesInApproversAndBounds(t *testing.T) {
	const tools = "{type: tools, config: {tools: [{name: pay, command: [echo], parameters: {type: object, properties: {sum: {type: number}, to: {type: string}}}}]}}"
	policy := func(rule string) string { return "{type: policy, config: {rules: [{tools: pay, " + rule + "}]}}" }
	for rule, want := range map[string]string{
		`action: allow, approvers: kim`:              `approvers: only the action "confirm", and "allow" with "up_to", have approvers`,
		`action: deny, approvers: kim`:               `approvers: only the action "confirm"…`,
		`action: confirm, approvers: []`:             `approvers: name at least one group or principal…`,
		`action: confirm, approvers: [kim, " "]`:     `approvers: …none that is blank`,
		`action: confirm, approvers: "finance, kim"`: `approvers: …"finance, kim" is read as one name…`,
		`action: confirm, up_to: {calls: 1}`:         `up_to: only the action "allow" has "up_to"`,
		`action: confirm, approvers: `:               `approvers: this key has no value…`,
		`action: allow, up_to: `:                     `up_to: this key has no value…`,
		`action: allow, up_to: {calls: 2, total: }`:  `up_to.total: this key has no value…`,
		`action: allow, up_to: {}`:                   `up_to: give "calls", "total" or both`,
		`action: allow, up_to: {calls: 0}`:           `up_to.calls: must be at least 1`,
		`action: allow, up_to: {total: 100}`:         `up_to.total: expected a mapping…`,
		`action: allow, up_to: {total: {summ: 1}}`:   `up_to.total.summ: "summ" is no argument of pay; did you mean "sum"?`,
		`action: allow, up_to: {total: {to: 1}}`:     `up_to.total.to: "to" is not declared as a number, so it cannot be added up`,
		`action: allow, up_to: {total: {sum: -1}}`:   `up_to.total: sum: a total is a number from 0 to 1e100`,
		`action: allow, up_to: {total: {sum: lots}}`: `up_to.total.sum: expected a number, found "lots"`,
	} {
		t.Run(rule, func(t *testing.T) {
			rig.Match(t, []string{rig.Problems(rig.Spec([]string{tools, policy(rule)}))}, "s.yaml:3:…rules[0]."+want)
		})
	}
	t.Run("no history", func(t *testing.T) {
		source := "layers:\n- " + tools + "\n- " + policy("action: allow, up_to: {calls: 1}") + rig.Model
		rig.Match(t, []string{rig.Problems(source)}, "s.yaml:3:…rules[0].up_to: a call past this bound waits for an approval…history")
	})
}

// A till is a session of a spec in which the layer type "till" has the tool pay. The spec's own
// models answer.
type till struct {
	*rig.Session

	mu   sync.Mutex
	sums []string // that were paid
}

func startTill(t *testing.T, source string, want runner.Status) *till {
	t.Helper()
	s := &till{}
	pay := &runner.Tool{
		Name:       "pay",
		Parameters: json.RawMessage(`{"type": "object", "properties": {"sum": {"type": "number"}}, "required": ["sum"]}`),
		Run: func(_ context.Context, call *runner.Call) (runner.ToolResult, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			sum := gjson.GetBytes(call.Args, "sum").Raw
			s.sums = append(s.sums, sum)
			return runner.ToolResult{Content: "paid " + sum}, nil
		},
	}
	s.Session = rig.Run(t, rig.Plan(t, source, rig.Type("till", toolset{pay})), runner.Request{Prompt: "Go."}, want)
	return s
}

func (s *till) waiting() []runner.DeferredCall { return slices.Concat(s.Deferred, s.BackgroundCalls) }

// approval is a request that approves the first call that waits, with args unless they are empty.
func (s *till) approval(args runner.Arguments) runner.Request {
	answers := runner.Answers{Approvals: map[string]runner.Approval{s.waiting()[0].ID: {Approved: true, Args: args}}}
	return runner.Request{Mode: runner.ModeResume, Snapshot: s.Snapshot, Answers: answers}
}

func (s *till) approve(args runner.Arguments, want runner.Status) {
	s.T.Helper()
	s.Session = rig.Run(s.T, s.Plan, s.approval(args), want)
}

func (s *till) waitingArgs() []string {
	var args []string
	for _, call := range s.waiting() {
		args = append(args, string(call.Args))
	}
	return args
}

// A place is somewhere other than a plain turn from which pay is called.
type place struct {
	name string
	// spec returns one with some rules, that pays the sums one after another.
	spec func(rules string, sums ...int) string
	// waits is the status of a run that leaves an approval waiting.
	waits runner.Status
}

func policyOf(rules string) string { return "{type: policy, config: {rules: [" + rules + "]}}" }

func payTurns(sums []int) []string {
	var turns []string
	for _, sum := range sums {
		turns = append(turns, rig.Calls(fmt.Sprintf("pay {sum: %d}", sum)))
	}
	return turns
}

func payFlow(sums []int) string {
	var steps []string
	for i, sum := range sums {
		steps = append(steps, fmt.Sprintf("{id: s%d, call: pay, with: {sum: %d}}", i, sum))
	}
	return "{type: flow, config: {steps: [" + strings.Join(steps, ", ") + "]}}"
}

const clerk = "{name: clerk, type: agent, config: {spec: clerk.yaml}}"

var places = []place{
	{name: "a flow's step", waits: runner.Suspended, spec: func(rules string, sums ...int) string {
		return rig.Spec([]string{"{type: till}", policyOf(rules), payFlow(sums)})
	}},
	{name: "a sub-agent under its caller's policy", waits: runner.Suspended, spec: func(rules string, sums ...int) string {
		return rig.Spec([]string{clerk, policyOf(rules)}, rig.Calls("clerk {task: Pay.}")) +
			"-- clerk.yaml --\n" + rig.Spec([]string{"{type: till}"}, payTurns(sums)...)
	}},
	{name: "a sub-agent's flow under its own policy", waits: runner.Suspended, spec: func(rules string, sums ...int) string {
		return rig.Spec([]string{clerk}, rig.Calls("clerk {task: Pay.}")) +
			"-- clerk.yaml --\n" + rig.Spec([]string{"{type: till}", policyOf(rules), payFlow(sums)})
	}},
	{name: "the background", waits: runner.Succeeded, spec: func(rules string, sums ...int) string {
		rules = strings.ReplaceAll(rules, "approvers:", "background: true, approvers:")
		return rig.Spec([]string{"{type: till}", policyOf(rules)}, append(payTurns(sums), "{text: a}", "{text: b}", "{text: c}")...)
	}},
}

func TestEditedArgumentsAreJudgedAgainWhereverACallIsMade(t *testing.T) {
	const rules = `{tools: pay, when: {sum: {minimum: 100}}, action: confirm, approvers: board}, {tools: pay, action: confirm, approvers: finance}`
	for _, p := range places {
		t.Run(p.name, func(t *testing.T) {
			s := startTill(t, p.spec(rules, 70), p.waits)
			_, err := runner.Run(t.Context(), s.Plan, s.approval(`{"sum": "lots"}`))
			rig.Match(t, []string{fmt.Sprint(err)}, "…its args are invalid…")

			s.approve(`{"sum": 500}`, p.waits)
			rig.Equal(t, s.waitingArgs(), []string{`{"sum":500}`})
			rig.Equal(t, s.waiting()[0].Approvers, [][]string{{"board"}})
			rig.Equal(t, s.sums, nil)

			s.approve("", runner.Succeeded)
			rig.Equal(t, s.sums, []string{"500"})
			rig.Equal(t, s.waitingArgs(), nil)
		})
	}
}

func TestAnEditCannotGetPastADenial(t *testing.T) {
	const rules = `{tools: pay, when: {sum: {minimum: 100}}, action: deny}, {tools: pay, action: confirm, approvers: finance}`
	for _, p := range places {
		t.Run(p.name, func(t *testing.T) {
			s := startTill(t, p.spec(rules, 70), p.waits)
			result, _ := runner.Run(t.Context(), s.Plan, s.approval(`{"sum": 500}`)) // a flow fails with its step
			rig.Equal(t, len(result.Deferred)+len(result.BackgroundCalls), 0)
			rig.Equal(t, s.sums, nil)
		})
	}
}

func TestABoundHoldsWhereverACallIsMade(t *testing.T) {
	const rules = `{tools: pay, action: allow, up_to: {total: {sum: 100}}, approvers: finance}`
	for _, p := range places {
		t.Run(p.name, func(t *testing.T) {
			s := startTill(t, p.spec(rules, 60, 50, 40, 1), p.waits)
			rig.Equal(t, s.waitingArgs()[0], `{"sum":50}`)
			rig.Equal(t, slices.Concat(s.Deferred, s.BackgroundCalls)[0].Reason, `without approval, the session's total of "sum" may reach 100, and it is at 60`)
			s.approve(`{"sum": 5}`, p.waits) // an approved call is not counted, so 40 still fits
			rig.Equal(t, s.waitingArgs(), []string{`{"sum":1}`})
			rig.Equal(t, slices.Sorted(slices.Values(s.sums)), []string{"40", "5", "60"})
		})
	}
}

func TestSubAgentsSideBySideShareABound(t *testing.T) {
	const task = "clerk {task: Pay.}"
	const rules = `{tools: pay, action: allow, up_to: {calls: 2}}`
	for name, source := range map[string]string{
		"the caller's": rig.Spec([]string{clerk, policyOf(rules)}, rig.Calls(task, task, task, task)) +
			"-- clerk.yaml --\n" + rig.Spec([]string{"{type: till}"}, payTurns([]int{1})...),
		"their own": rig.Spec([]string{clerk}, rig.Calls(task, task, task, task)) +
			"-- clerk.yaml --\n" + rig.Spec([]string{"{type: till}", policyOf(rules)}, payTurns([]int{1})...),
	} {
		t.Run(name, func(t *testing.T) {
			s := startTill(t, source, runner.Suspended)
			rig.Equal(t, []int{len(s.sums), len(s.Deferred)}, []int{2, 2})
		})
	}
}

func TestASubAgentKeepsItsEditedArgumentsOverAResume(t *testing.T) {
	const agent = "{name: clerk, type: agent, config: {spec: clerk.yaml, arguments: [sum]}}"
	const child = `-- clerk.yaml --
inputs: {sum: {type: number}}
layers:
  - type: history
  - type: till
  - {type: flow, config: {steps: [{id: a, call: pay, with: {sum: 1}}, {id: b, call: pay, with: {sum: "${inputs.sum}"}}]}}
`
	rules := policyOf(`{tools: clerk, when: {sum: {maximum: 100}}, action: confirm}, {tools: clerk, action: deny}, {tools: pay, when: {sum: {const: 1}}, action: confirm}`)
	for name, source := range map[string]string{
		"a model's call": rig.Spec([]string{agent, rules}, rig.Calls("clerk {sum: 70}")),
		"a flow's step":  rig.Spec([]string{agent, rules, "{type: flow, config: {steps: [{id: c, call: clerk, with: {sum: 70}}]}}"}),
	} {
		t.Run(name, func(t *testing.T) {
			s := startTill(t, source+child, runner.Suspended)
			s.approve(`{"sum": 20}`, runner.Suspended)
			rig.Equal(t, s.waitingArgs(), []string{`{"sum":1}`})
			s.approve("", runner.Succeeded)
			rig.Equal(t, s.sums, []string{"1", "20"})

			var edited []string
			for _, e := range s.Events {
				if end, ok := e.Data.(*runner.ToolFinished); ok && end.Name == "clerk" {
					edited = append(edited, string(end.EditedArgs))
				}
			}
			rig.Equal(t, edited, []string{`{"sum":20}`})
		})
	}
}

func TestTheCallThatStartsASubAgentIsCountedOnce(t *testing.T) {
	rules := policyOf(`{tools: clerk, action: allow, up_to: {calls: 2}}, {tools: pay, action: confirm}`)
	turn := rig.Calls("clerk {task: Pay.}")
	s := startTill(t, rig.Spec([]string{clerk, rules}, turn, turn, turn)+"-- clerk.yaml --\n"+rig.Spec([]string{"{type: till}"}, payTurns([]int{1})...), runner.Suspended)
	for range 2 {
		rig.Equal(t, s.Deferred[0].Name, "pay")
		s.approve("", runner.Suspended)
	}
	rig.Equal(t, s.Deferred[0].Name, "clerk")
}

func TestTheModelIsToldOfAnEditInTheBackground(t *testing.T) {
	rules := policyOf(`{tools: pay, action: confirm, background: true}`)
	s := startTill(t, rig.Spec([]string{"{type: till}", rules}, rig.Calls("pay {sum: 70}"), "{text: Asked.}"), runner.Succeeded)
	s.approve(`{"sum": 20}`, runner.Succeeded)
	told := rig.Lines(s.Snapshot.Messages)
	rig.Match(t, told[len(told)-2:], `outcome: …changed its arguments to …20…paid 20…`, "assistant: done")
}
