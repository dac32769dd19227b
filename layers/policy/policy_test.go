package policy_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const payments = `
  - type: tools
    config:
      tools:
        - name: pay
          func: ok
          fixed: {tenant: acme}
          parameters:
            type: object
            properties:
              amount: {type: number}
              to: {type: string, enum: [staff, vendor]}
              note: {}
              tenant: {type: string}
              tags: {type: array, items: {type: string}}
              options: {type: object, properties: {force: {type: boolean}}}
        - {name: pay/out, func: ok}
        - {name: wipe, func: ok, confirm: true}
`

// agent writes a spec whose model makes the given calls in one turn.
func agent(policy, more, calls string) string {
	return fmt.Sprintf(`layers:
  - {type: policy, config: %s}
  - {type: history}
  - {type: model, config: {provider: script, script: [{tool_calls: [%s]}, {text: done}]}}
%s`, policy, calls, more)
}

type toolset []*runner.Tool

func (s toolset) Tools() []*runner.Tool { return s }

// remote has one tool, which is known only on entry.
type remote struct{}

func (remote) DiscoversTools() {}

func (remote) Enter(context.Context, *compositor.Entry) (any, error) {
	return toolset{{
		Name: "remote_send", Parameters: json.RawMessage(`{"type":"object","properties":{"to":{"type":"string"}}}`),
		Run: func(context.Context, *runner.Call) (runner.ToolResult, error) {
			return runner.ToolResult{Content: "ran"}, nil
		},
	}}, nil
}

// resolve reads main.yaml, which may name child.yaml as a sub-agent.
func resolve(main, child string) (*compositor.Plan, error) {
	registry := layers.Builtin(tools.Func("ok", "", func(context.Context, map[string]any) (string, error) { return "ran", nil })).With(
		compositor.Define(compositor.Type{Name: "remote"}, func(*compositor.Build, *struct{}) (remote, error) { return remote{}, nil }),
	)
	file, err := spec.LoadFS(fstest.MapFS{"main.yaml": {Data: []byte(main)}, "child.yaml": {Data: []byte(child)}}, "main.yaml")
	if err != nil {
		return nil, err
	}
	return compositor.Resolve(file, registry)
}

func mustResolve(t *testing.T, main, child string) *compositor.Plan {
	t.Helper()
	plan, err := resolve(main, child)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// run returns the result, and what became of each call.
func run(t *testing.T, plan *compositor.Plan, req runner.Request) (*runner.Result, []string) {
	t.Helper()
	var outcomes []string
	req.OnEvent = func(e runner.Event) {
		switch data := e.Data.(type) {
		case *runner.ToolFinished:
			outcomes = append(outcomes, data.Content)
		case *runner.ToolDeferred:
			outcomes = append(outcomes, string(data.Kind))
		}
	}
	if req.Snapshot == nil {
		req.Prompt = "go"
	}
	res, err := runner.Run(t.Context(), plan, req)
	if err != nil {
		t.Fatal(err)
	}
	return res, outcomes
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func approve(res *runner.Result) runner.Request {
	return runner.Request{Snapshot: res.Snapshot, Answers: runner.Answers{Approvals: map[string]runner.Approval{res.Deferred[0].ID: {Approved: true}}}}
}

const (
	ran    = "ran"
	waits  = "approval"
	denied = "This call did not run: the policy denies it."
)

func TestVerdicts(t *testing.T) {
	allowOnly := func(when string) string {
		return `{default: deny, rules: [{tools: pay, action: allow, when: ` + when + `}]}`
	}
	only := func(action, when string) string {
		return `{rules: [{tools: pay, action: ` + action + `, when: ` + when + `}]}`
	}
	for _, tc := range []struct{ name, policy, tool, args, want string }{
		{"no rule", `{}`, "pay", `{}`, ran},
		{"the default", `{default: confirm}`, "pay", `{}`, waits},
		{"the first match wins", `{rules: [{tools: "p?y", action: allow}, {tools: "*", action: deny}]}`, "pay", `{}`, ran},
		{"a list of tools", `{rules: [{tools: [pay, wipe], action: deny}]}`, "wipe", `{}`, denied},
		{"a star covers a slash", `{rules: [{tools: "pay*", action: deny}]}`, "pay/out", `{}`, denied},
		{"allow never lifts a tool's confirm", `{rules: [{tools: wipe, action: allow}]}`, "wipe", `{}`, waits},
		{"the reason goes to the model", `{rules: [{tools: pay, action: deny, reason: Not today.}]}`, "pay", `{}`, "This call did not run: Not today."},
		{"a condition holds", allowOnly(`{amount: {maximum: 50}}`), "pay", `{amount: 50}`, ran},
		{"a condition fails by a hair", allowOnly(`{amount: {maximum: 50}}`), "pay", `{amount: 50.00000000000000000001}`, denied},
		{"all conditions must hold", allowOnly(`{amount: {maximum: 50}, to: {const: staff}}`), "pay", `{amount: 5, to: vendor}`, denied},
		{"a deny's condition fails", only("deny", `{amount: {minimum: 50}}`), "pay", `{amount: 5}`, ran},
		{"absent is not allowed", allowOnly(`{amount: {maximum: 50}}`), "pay", `{}`, denied},
		{"absent is denied", only("deny", `{to: {const: vendor}}`), "pay", `{}`, denied},
		{"absent is confirmed", only("confirm", `{to: {const: vendor}}`), "pay", `{}`, waits},
		{"null is absent", only("deny", `{note: {const: x}}`), "pay", `{note: null}`, denied},
		{"null can be asked for", allowOnly(`{note: {const: null}}`), "pay", `{note: null}`, ran},
		{"another type is not allowed", allowOnly(`{note: {maximum: 50}}`), "pay", `{note: "9999"}`, denied},
		{"another type is denied under not", only("deny", `{note: {not: {maximum: 50}}}`), "pay", `{note: "9999"}`, denied},
		{"another type in a list", allowOnly(`{note: {items: {maximum: 50}}}`), "pay", `{note: [1, "9999"]}`, denied},
		{"a stated type decides", only("deny", `{note: {type: number, minimum: 50}}`), "pay", `{note: text}`, ran},
		{"an absent property", allowOnly(`{options: {properties: {force: {const: false}}}}`), "pay", `{options: {}}`, denied},
		{"a given property", allowOnly(`{options: {properties: {force: {const: false}}}}`), "pay", `{options: {force: false}}`, ran},
		{"after fixed", only("deny", `{tenant: {const: acme}}`), "pay", `{tenant: other}`, denied},
		{"after a quoted list is read", only("deny", `{tags: {contains: {const: x}}}`), "pay", `{tags: '["y"]'}`, ran},
	} {
		t.Run(tc.name, func(t *testing.T) {
			_, got := run(t, mustResolve(t, agent(tc.policy, payments, fmt.Sprintf("{name: %s, arguments: %s}", tc.tool, tc.args)), ""), runner.Request{})
			expect(t, got, tc.want)
		})
	}
}

func TestRulesThatWouldMisleadAreReported(t *testing.T) {
	for rule, want := range map[string]string{
		`{tools: pai, action: deny}`:                                                        `main.yaml:2:38: layers[0].config.rules[0].tools: "pai" matches no tool; did you mean "pay"?`,
		`{tools: [pay, "x*"], action: deny}`:                                                `tools[1]: "x*" matches no tool`,
		`{tools: "pay[", action: deny}`:                                                     `not a valid glob`,
		`{tools: [], action: deny}`:                                                         `name at least one tool`,
		`{tools: pay, action: deny, expires: 1h}`:                                           `only the action "confirm" expires`,
		`{tools: pay, action: allow, reason: x}`:                                            `only the actions "deny" and "confirm" have a reason`,
		`{tools: pay, action: deny, when: {amuont: {minimum: 1}}}`:                          `when.amuont: "amuont" is no argument of pay; did you mean "amount"?`,
		`{tools: pay, action: allow, when: {amount: {maximun: 1}}}`:                         `did you mean "maximum"?`,
		`{tools: pay, action: allow, when: {to: {maximum: 1}}}`:                             `"maximum" is about the type number, and the argument is of type string`,
		`{tools: pay, action: deny, when: {to: {not: {type: integer}}}}`:                    `"type" is about the type number`,
		`{tools: pay, action: deny, when: {to: {const: vendors}}}`:                          `the argument is never "vendors"`,
		`{tools: pay, action: deny, when: {tags: {contains: {enum: [1]}}}}`:                 `the argument is never 1`,
		`{tools: pay, action: deny, when: {options: {properties: {forse: {const: true}}}}}`: `did you mean "force"?`,
		`{tools: pay, action: allow, when: {note: true}}`:                                   `note`,
		`{tools: pay, action: allow, when: {note: {}}}`:                                     `checks nothing`,
		`{tools: pay, action: allow, when: {note: }}`:                                       `checks nothing`,
	} {
		if _, err := resolve(agent("{rules: ["+rule+"]}", payments, ""), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", rule, err, want)
		}
	}
	for rules, want := range map[string]string{
		`{tools: "*", action: allow}, {tools: pay, action: deny}`:  "never applies",
		`{tools: "*", action: deny, when: {amount: {minimum: 1}}}`: "no argument of pay/out, wipe",
	} {
		if got := mustResolve(t, agent("{rules: ["+rules+"]}", payments, ""), "").Warnings; len(got) != 1 || !strings.Contains(got[0].Message, want) {
			t.Errorf("%s: got %v, want %s", rules, got, want)
		}
	}
}

func TestConfirmNeedsHistory(t *testing.T) {
	for _, policy := range []string{`{default: confirm}`, `{rules: [{tools: "*", action: confirm}]}`} {
		_, err := resolve(strings.Replace(agent(policy, "  - type: remote", ""), "  - {type: history}\n", "", 1), "")
		if err == nil || !strings.Contains(err.Error(), "needs a layer of type history") {
			t.Errorf("%s: got %v", policy, err)
		}
	}
}

func TestParallelCallsAreJudgedOneByOne(t *testing.T) {
	policy := `{default: deny, rules: [{tools: pay, when: {amount: {maximum: 5}}, action: allow}, {tools: pay, action: confirm}]}`
	plan := mustResolve(t, agent(policy, payments, `{name: pay, arguments: {amount: 9}}, {name: wipe}, {name: pay, arguments: {amount: 1}}`), "")
	res, got := run(t, plan, runner.Request{})
	expect(t, got, waits, denied, ran)
	res, got = run(t, plan, approve(res))
	expect(t, append(got, res.Text()), ran, "done")
}

func TestTheStrictestOfTwoPoliciesHolds(t *testing.T) {
	second := payments + `  - {name: second, type: policy, config: {default: confirm}}`
	_, got := run(t, mustResolve(t, agent(`{rules: [{tools: wipe, action: deny}]}`, second, `{name: wipe}, {name: pay}`), ""), runner.Request{})
	expect(t, got, denied, waits)
}

func TestANewDenyBeatsAnApproval(t *testing.T) {
	res, _ := run(t, mustResolve(t, agent(`{default: confirm}`, payments, `{name: pay}`), ""), runner.Request{})
	_, got := run(t, mustResolve(t, agent(`{default: deny}`, payments, `{name: pay}`), ""), approve(res))
	expect(t, got, denied)
}

func TestAConfirmsReasonIsShownWithTheCall(t *testing.T) {
	rules := `{rules: [{tools: wipe, action: confirm, reason: It cannot be undone.}]}`
	res, _ := run(t, mustResolve(t, agent(rules, payments, `{name: wipe}`), ""), runner.Request{})
	expect(t, []string{res.Deferred[0].Reason}, "It cannot be undone.")
}

func TestExpiry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		plan := mustResolve(t, agent(`{rules: [{tools: wipe, action: confirm, expires: 1h}]}`, payments, `{name: wipe}`), "")
		res, _ := run(t, plan, runner.Request{})
		time.Sleep(time.Hour - time.Second)
		_, got := run(t, plan, approve(res))
		expect(t, got, ran)
		time.Sleep(time.Second)
		for _, req := range []runner.Request{approve(res), {Snapshot: res.Snapshot}} {
			late, got := run(t, plan, req)
			expect(t, append(got, late.Text()), "Nobody approved this call in time, so it was denied and did not run.", "done")
		}

		plan = mustResolve(t, agent(`{}`, "  - {type: ask-human, config: {timeout: 5m}}", `{name: ask_human, arguments: {question: "Go?"}}`), "")
		res, _ = run(t, plan, runner.Request{})
		time.Sleep(5 * time.Minute)
		if _, got = run(t, plan, runner.Request{Snapshot: res.Snapshot}); len(got) != 1 || !strings.Contains(got[0], `"status":"timeout"`) {
			t.Errorf("the question came back as %q", got)
		}
	})
}

const (
	delegates = "  - {name: child, type: agent, config: {spec: child.yaml, description: Helps.}}"
	callChild = `{name: child, arguments: {task: go}}`
)

func TestAParentsRulesBindItsSubAgent(t *testing.T) {
	policy := `{rules: [{tools: wipe, action: deny}, {tools: pay, action: confirm}]}`
	plan := mustResolve(t, agent(policy, delegates, callChild), agent(`{}`, payments, `{name: wipe}, {name: pay}`))
	res, got := run(t, plan, runner.Request{})
	expect(t, got, denied, waits)
	_, got = run(t, plan, approve(res))
	expect(t, got, ran, "done")
}

func TestDiscoveredToolsAreCheckedBeforeTheirModelIsCalled(t *testing.T) {
	for rule, want := range map[string]string{
		`{tools: remote_sedn, action: deny}`:                         `main.yaml:2:38: layers[0].config.rules[0].tools: "remote_sedn" matches no tool; did you mean "remote_send"?`,
		`{tools: "remote_*", action: deny, when: {too: {const: x}}}`: `did you mean "to"?`,
		`{tools: "remote_*", action: deny, when: {to: {const: x}}}`:  "",
	} {
		policy, send := "{rules: ["+rule+"]}", `{name: remote_send, arguments: {to: x}}`
		for _, plan := range []*compositor.Plan{
			mustResolve(t, agent(policy, "  - type: remote", send), ""),
			mustResolve(t, agent(policy, delegates, callChild), agent(`{}`, "  - type: remote", send)),
		} {
			if want == "" {
				_, got := run(t, plan, runner.Request{})
				expect(t, got[:1], denied)
				continue
			}
			res, err := runner.Run(t.Context(), plan, runner.Request{Prompt: "go"})
			if err == nil || runner.AsError(err).Code != runner.CodeInvalidSpec || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %s", rule, err, want)
			}
			if nested := plan.Layer("child") != nil; nested != (res != nil) || nested && res.Usage.Requests != 1 {
				t.Errorf("%s: the run went too far: %+v", rule, res)
			}
		}
	}
}
