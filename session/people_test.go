package session_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/sqlite"
	"github.com/compose/compose/snapshot"
)

// An office is a spec whose model asks for the refunds that its prompt lists, as in "40 70".
type office struct {
	*world
	store    *sqlite.Store
	refunded []string // the arguments of each that ran; under the world's lock
	fail     error    // that the tool returns
}

const officeSpec = `
name: office
layers:
  - type: history
  - type: desk
  - {type: model, config: {provider: script, script: [{text: unused}]}}
`

func newOffice(t *testing.T, rules string) *office {
	o := &office{world: newWorld(t, scripted(`{text: unused}`))}
	o.store = o.world.store.Store.(*sqlite.Store)
	o.host = session.New(o.store)
	o.setRules(rules)
	return o
}

func (o *office) setRules(rules string) {
	o.plan = rig.Plan(o.TB, officeSpec+"  - {type: policy, config: {rules: ["+rules+"]}}\n", o.desk())
}

// desk returns the layer type that has the tool refund.
func (o *office) desk() compositor.Type {
	refund := &runner.Tool{
		Name:       "refund",
		Parameters: json.RawMessage(`{"type": "object", "properties": {"amount": {"type": "number"}, "shop": {"type": "string"}}, "additionalProperties": false}`),
		Fixed:      map[string]func(*runner.Call) any{"shop": func(*runner.Call) any { return "ours" }},
		Run: func(_ context.Context, call *runner.Call) (runner.ToolResult, error) {
			o.mu.Lock()
			defer o.mu.Unlock()
			o.refunded = append(o.refunded, gjson.GetBytes(call.Args, "[amount,shop]").Raw)
			return runner.ToolResult{Content: "done"}, o.fail
		},
	}
	return rig.Type("desk", deskTools{refund})
}

func askForRefunds(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
	answer := llm.Message{Role: llm.RoleAssistant, Text: "Done."}
	if last := req.Messages[len(req.Messages)-1]; last.Role == llm.RoleUser && last.Kind == "" {
		for i, amount := range strings.Fields(last.Text) {
			answer.Calls = append(answer.Calls, llm.Call{ID: fmt.Sprintf("t%d-%d", req.Turn, i), Name: "refund", Args: json.RawMessage(`{"amount":` + amount + `}`)})
		}
	}
	return &llm.Response{Message: answer}, nil
}

var (
	web        = session.Principal{Name: "web", Can: []session.Right{"run", "answer"}}
	kim        = session.Principal{Name: "kim", Can: []session.Right{"run", "approve"}, Groups: []string{"finance"}}
	lee        = session.Principal{Name: "lee", Can: []session.Right{"approve"}, Groups: []string{"finance", "board"}}
	admin      = session.Principal{Name: "root", Can: []session.Right{"admin"}}
	atTerminal = session.Principal{Name: "sam", Local: true}
)

func inTenant(p session.Principal, tenant string) session.Principal {
	p.Tenant = tenant
	return p
}

func (o *office) as(p session.Principal) *session.Host { return must(o.host.As(p)) }

func (o *office) do(p session.Principal, req runner.Request) (*runner.Result, error) {
	req.Model = llm.ModelFunc(askForRefunds)
	return o.as(p).Run(o.Context(), o.plan, session.Request{Session: "s", Request: req})
}

func (o *office) send(p session.Principal, m session.Message) error {
	m.Session = "s"
	_, err := o.as(p).Send(o.Context(), o.plan, m)
	return err
}

// refusesBothWays expects some answers to be refused as a request and as a message.
func (o *office) refusesBothWays(p session.Principal, answers runner.Answers, code runner.Code, words string) {
	o.Helper()
	_, err := o.do(p, runner.Request{Answers: answers})
	for _, err := range []error{err, o.send(p, session.Message{Answers: answers})} {
		if err == nil || runner.AsError(err).Code != code || !strings.Contains(err.Error(), words) {
			o.Fatalf("%s got the error %#v, want %s with %q", p.Name, err, code, words)
		}
	}
}

func approvals(id string) runner.Request { return runner.Request{Answers: decide(id, true, "forged")} }

func edit(id, args string) runner.Answers {
	return must(runner.ParseAnswers("edit", fmt.Appendf(nil, `{"approvals": {%q: {"approved": true, "args": %s}}}`, id, args)))
}

const forFinance = `{tools: refund, action: confirm, approvers: finance}`

func TestOnlyAnApproverWhoHadNoSayApproves(t *testing.T) {
	o := newOffice(t, forFinance)
	_, err := o.do(lee, say("70"))
	o.equal("the reason for one who may not run", runner.AsError(err).Reason, session.ReasonForbidden)
	must(o.do(kim, say("70 80")))

	yes := decide("t0-0", true, "")
	o.refusesBothWays(web, yes, llm.CodeAuth, `right "approve"`)
	o.refusesBothWays(session.Principal{Name: "app", Can: []session.Right{"run"}}, yes, llm.CodeAuth, `right "answer" or "approve"`)
	o.refusesBothWays(admin, yes, llm.CodeAuth, "one of finance")
	o.refusesBothWays(kim, yes, llm.CodeAuth, "having prompted")
	o.check(o.send(admin, session.Message{Answers: decide("t0-1", false, "")}))
	must(o.do(lee, approvals("t0-0")))

	o.equal("what ran", o.refunded, []string{`[70,"ours"]`})
	started := o.events(o.runs("s")[0].ID)[0].Data.(*runner.RunStarted)
	o.equal("who resumed and approved", []string{started.By, started.Answers.Approvals["t0-0"].By}, []string{"lee", "lee"})

	// A new turn has its own participants, and one whose message still waits is among them.
	must(o.do(web, say("90 91")))
	must(o.do(kim, approvals("t2-0")))
	o.check(o.send(kim, session.Message{Signal: "hurry"}))
	o.refusesBothWays(kim, decide("t2-1", true, ""), llm.CodeAuth, "having prompted")
	o.equal("the status once the operator approves", must(o.do(atTerminal, approvals("t2-1"))).Status, runner.Succeeded)
}

func TestAnApprovalMustSatisfyTodaysRules(t *testing.T) {
	o := newOffice(t, forFinance)
	must(o.do(web, say("70")))
	o.setRules(`{tools: refund, action: confirm, approvers: board}`)
	waits := must(o.do(kim, approvals("t0-0"))).Deferred[0]
	o.equal("the approvers", waits.Approvers, [][]string{{"board"}})

	o.fail = runner.ErrOutcomeUnknown
	o.equal("the kind", must(o.do(lee, approvals("t0-0"))).Deferred[0].Kind, snapshot.KindUncertain)
	o.refusesBothWays(kim, decide("t0-0", true, ""), llm.CodeAuth, "one of board")
	o.refusesBothWays(web, runner.Answers{Calls: map[string]any{"t0-0": "It ran."}}, llm.CodeAuth, `right "approve"`)
	o.equal("how often it ran", len(o.refunded), 1)
}

func TestNobodyUsesAnothersKeyOrStretchesAnothersApproval(t *testing.T) {
	o := newOffice(t, forFinance)
	keyed := session.Request{Session: "s", Key: "k", Request: runner.Request{Prompt: "70", Model: llm.ModelFunc(askForRefunds)}}
	must(o.as(web).Run(t.Context(), o.plan, keyed))
	_, err := o.as(kim).Run(t.Context(), o.plan, keyed)
	o.equal("the reason", runner.AsError(err).Reason, session.ReasonKeyReused)

	_, err = o.do(web, runner.Request{AllowDrift: true})
	o.equal("the reason while the call waits", runner.AsError(err).Reason, session.ReasonForbidden)
	must(o.do(kim, runner.Request{AllowDrift: true}))

	o.check(o.send(lee, session.Message{Answers: decide("t0-0", true, "")}))
	_, err = o.do(kim, runner.Request{AllowDrift: true})
	o.equal("the reason once it is approved", runner.AsError(err).Reason, session.ReasonForbidden)
}

func TestAnApproverCanChangeTheArguments(t *testing.T) {
	o := newOffice(t, `{tools: refund, when: {amount: {minimum: 1000}}, action: deny},
		{tools: refund, when: {amount: {minimum: 100}}, action: confirm, approvers: board}, `+forFinance)
	must(o.do(web, say("70 71 72")))
	o.refusesBothWays(kim, edit("t0-0", `{"amount": "much"}`), runner.CodeInvalidRequest, "args are invalid")
	o.refusesBothWays(kim, edit("t0-0", `{"amount": 1, "Shop": "theirs"}`), runner.CodeInvalidRequest, "has fixed")
	o.refusesBothWays(kim, edit("t0-0", `[1]`), runner.CodeInvalidRequest, "not a JSON object")

	o.check(o.send(kim, session.Message{Answers: edit("t0-0", `{"amount": 60.10}`)}))
	o.check(o.send(kim, session.Message{Answers: edit("t0-1", `{"amount": 5000}`)}))
	again := must(o.do(kim, runner.Request{Answers: edit("t0-2", `{"amount": 500}`)})).Deferred[0]
	o.equal("the call that waits again", []any{string(again.Args), again.Approvers}, []any{`{"amount":500,"shop":"ours"}`, [][]string{{"board"}}})
	o.refusesBothWays(kim, decide("t0-2", true, ""), llm.CodeAuth, "one of board")

	o.refusesBothWays(lee, decide("t0-2", true, ""), runner.CodeConflict, `changed the arguments of the call t0-2 to {"amount":500}`)

	told := rig.Lines(must(o.do(lee, runner.Request{Answers: edit("t0-2", `{"amount": 500}`)})).Snapshot.Messages[2:5])
	const changed = "The person who approved this call changed its arguments to "
	rig.Match(t, told, `t0-0: `+changed+`{"amount":60.1…}.…done`, `t0-1 failed: `+changed+`…denies it.`, `t0-2: `+changed+`{"amount":500}.…done`)
	rig.Match(t, o.refunded, `[60.1…,"ours"]`, `[500,"ours"]`)
}

func TestAnAllowRuleStopsAtItsTotal(t *testing.T) {
	const rules = `{tools: refund, when: {amount: {maximum: 50}}, action: allow, up_to: {calls: %d, total: {amount: 60.3}}}, ` + forFinance
	o := newOffice(t, fmt.Sprintf(rules, 3))
	waiting := func(result *runner.Result) (amounts []string) {
		for _, call := range result.Deferred {
			o.equal("the approvers", call.Approvers, [][]string{{"finance"}})
			amounts = append(amounts, gjson.GetBytes(call.Args, "amount").Raw)
		}
		return amounts
	}
	o.equal("what waits", waiting(must(o.do(web, say("30.1 -5 31 30.1")))), []string{"-5", "31"})
	must(o.do(lee, approvals("t0-2")))
	o.equal("what waits in a later turn", waiting(must(o.do(web, runner.Request{Prompt: "0.11 0.1 0", Abandon: true}))), []string{"0.11", "0"})

	o.setRules(fmt.Sprintf(rules, 4))
	o.equal("what waits once the bound is raised", waiting(must(o.do(web, runner.Request{Prompt: "0 0", Abandon: true}))), []string{"0"})
	o.equal("how many ran", len(o.refunded), 5)
}

func TestOneRulesApproverDoesNotLiftAnothersBound(t *testing.T) {
	o := newOffice(t, forFinance)
	o.plan = rig.Plan(t, officeSpec+`
  - {name: each, type: policy, config: {rules: [`+forFinance+`]}}
  - {name: total, type: policy, config: {rules: [{tools: refund, action: allow, up_to: {total: {amount: 100}}, approvers: board}]}}
`, o.desk())
	must(o.do(web, say("100 100")))
	must(o.do(kim, approvals("t0-0")))
	again := must(o.do(kim, approvals("t0-1"))).Deferred[0]
	o.equal("the approvers of the second", again.Approvers, [][]string{{"finance"}, {"board"}})
	o.equal("how many ran", len(o.refunded), 1)
	o.equal("the status once the board approves", must(o.do(lee, approvals("t0-1"))).Status, runner.Succeeded)
}

func TestACallThatMayFallUnderABoundDoesNotSlipPastIt(t *testing.T) {
	const bounded = `{tools: refund, when: {amount: {type: integer, maximum: 50}}, action: allow, up_to: {total: {amount: 100}}, approvers: finance}`
	o := newOffice(t, bounded)
	o.equal("the approvers", must(o.do(web, say("49.5"))).Deferred[0].Approvers, [][]string{{"finance"}})

	o = newOffice(t, bounded+`, {tools: refund, action: deny}`)
	o.equal("how many wait before a denial", len(must(o.do(web, say("49.5"))).Deferred), 0)
	o.equal("how many ran", len(o.refunded), 0)
}

func TestWhoPromptedACallInTheBackgroundIsRememberedAfterItsTurn(t *testing.T) {
	o := newOffice(t, `{tools: refund, when: {amount: {maximum: 100}}, action: confirm, background: true},
		{tools: refund, action: confirm, approvers: finance, background: true}`)
	must(o.do(kim, say("70")))
	must(o.do(web, say("1")))
	raised := edit("t0-0", `{"amount": 50000}`)
	must(o.do(kim, runner.Request{Answers: raised}))
	o.refusesBothWays(kim, raised, llm.CodeAuth, "having prompted")
}

func TestACallIsCountedOnceThroughACrash(t *testing.T) {
	for write := 2; write <= 4; write++ {
		o := newOffice(t, `{tools: refund, action: allow, up_to: {calls: 2}}`)
		o.host = session.New(o.world.store)
		o.world.store.crashAt(write, true)
		_, _ = o.do(atTerminal, say("1 2")) // it dies
		o.world.store.restart()
		result := must(o.do(atTerminal, bareResume))
		for _, allowed := range result.Snapshot.AllowancesUsed {
			o.equal("the count", allowed.Calls, 2)
		}
		o.equal("the number of counts", len(result.Snapshot.AllowancesUsed), 1)
	}
}

func TestTenantsShareNothing(t *testing.T) {
	o := newOffice(t, `{tools: refund, action: confirm}`)
	ctx := t.Context()
	runs := map[string]string{}
	for i, tenant := range []string{"", "acme", "globex"} {
		req := session.Request{Session: "s", Key: "k", Request: runner.Request{Prompt: fmt.Sprint(i), Model: llm.ModelFunc(askForRefunds)}}
		result := must(o.as(inTenant(admin, tenant)).Run(ctx, o.plan, req))
		o.equal("the result's names", []string{result.Tenant, result.Session}, []string{tenant, "s"})
		o.check(o.as(inTenant(admin, tenant)).MemoryStore().SaveMemory(ctx, "k", runner.Memory{ID: "m", Text: tenant}, 9))
		runs[tenant] = result.RunID
	}
	o.equal("what a key that imitates a tenant finds", len(must(o.host.MemoryStore().Memories(ctx, session.StoredName("acme", "k")))), 0)

	acme := o.as(inTenant(admin, "acme"))
	own := must(acme.Runs(ctx, session.RunFilter{}))
	o.equal("its runs", []any{len(own), own[0].ID, own[0].Session, own[0].Key}, []any{1, runs["acme"], "s", "k"})
	o.equal("its calls", len(must(acme.Pending(ctx, session.PendingFilter{}))), 1)
	o.equal("its memory", must(acme.MemoryStore().Memories(ctx, "k"))[0].Text, "acme")
	for _, other := range []string{runs[""], runs["globex"]} {
		_, resultErr := acme.Result(ctx, other)
		_, executeErr := acme.Execute(ctx, o.plan, other, runner.Request{})
		for _, err := range []error{resultErr, executeErr, acme.Cancel(ctx, other), acme.Steer(ctx, other, "Hi")} {
			o.equal("whether another's run is not found", errors.Is(err, session.ErrNotFound), true)
		}
		o.equal("its events", len(must(acme.EventPage(ctx, other, 0, 0)))+len(must(acme.Events(ctx, other, 0, 0))), 0)
	}

	// One with no tenant sees all, and executes a tenant's run as that tenant's.
	o.check(o.send(inTenant(lee, "acme"), session.Message{Answers: decide("t0-0", true, "")}))
	o.equal("the unread sessions", must(o.host.Unread(ctx, session.UnreadFilter{})), []session.UnreadSession{{Session: "s", Tenant: "acme", Spec: "office", LastRun: runs["acme"]}})
	queued := must(acme.Accept(ctx, o.plan, session.Request{Session: "s", Request: wake}))
	must(o.host.Execute(ctx, o.plan, queued.ID, runner.Request{Model: llm.ModelFunc(askForRefunds)}))
	o.equal("what ran", o.refunded, []string{`[1,"ours"]`})
	o.equal("how many sessions it prunes", must(acme.Prune(ctx, session.PruneFilter{Waiting: true}, nil)), 1)
	var left []string
	for _, call := range must(o.host.Pending(ctx, session.PendingFilter{})) {
		left = append(left, call.Tenant+"/"+call.Session)
	}
	o.equal("the calls that are left", left, []string{"/s", "globex/s"})

	_, err := session.New(plainStore{o.store}).As(inTenant(web, "acme"))
	o.equal("whether a plain store refuses a tenant", err != nil && strings.Contains(err.Error(), "session.TenantStore"), true)
}

func TestASessionOfAnotherSpecIsNotFound(t *testing.T) {
	o := newOffice(t, forFinance)
	run := must(o.do(web, say("70"))).RunID
	limited := admin
	limited.Specs = []string{"other"}
	host := o.as(limited)

	other := rig.Plan(t, "name: other\n"+scriptedAlone)
	_, snapshotErr := host.Snapshot(t.Context(), "s")
	_, findErr := host.Find(t.Context(), run)
	_, takeOverErr := host.Run(t.Context(), other, session.Request{Session: "s", Request: runner.Request{Prompt: "Hi", Abandon: true}})
	_, startErr := host.Run(t.Context(), o.plan, prompt("new", "1"))
	for i, err := range []error{snapshotErr, findErr, takeOverErr, startErr, o.send(limited, session.Message{Prompt: "Hi"})} {
		o.equal(fmt.Sprint("whether the error ", i, " is not found"), errors.Is(err, session.ErrNotFound), true)
	}
	o.equal("the listed calls", len(must(host.Pending(t.Context(), session.PendingFilter{}))), 0)
}

const scriptedAlone = "layers:\n  - type: history\n  - {type: model, config: {provider: script, script: [{text: One.}, {text: Two.}]}}\n"

func TestTheCallerIsBoundWhenTheSessionStarts(t *testing.T) {
	o := newOffice(t, forFinance)
	o.plan = rig.Plan(t, scriptedAlone+`  - {type: context, config: {values: {user: "${caller.tenant}/${caller.name}"}}}`)
	for _, p := range []session.Principal{web, kim} {
		queued := must(o.as(inTenant(p, "acme")).Accept(t.Context(), o.plan, prompt("s", "Hi")))
		result := must(o.host.Execute(t.Context(), o.plan, queued.ID, runner.Request{}))
		o.equal("the context", result.Context, map[string]any{"user": "acme/web"})
		o.equal("the inputs", len(result.Snapshot.Inputs), 0)
	}

	queued := must(o.as(web).Accept(t.Context(), o.plan, prompt("s", "Hi")))
	o.check(o.as(kim).Cancel(t.Context(), queued.ID))
	result, _ := o.host.Execute(t.Context(), o.plan, queued.ID, runner.Request{})
	o.equal("who cancelled", result.CancelledBy, "kim")
}
