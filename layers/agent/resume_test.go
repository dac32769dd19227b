package agent_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A ledger notes the calls of its tools "work" and "ship".
type ledger struct {
	mu   sync.Mutex
	done []string
	ids  []string
}

func (l *ledger) tools() compositor.Type {
	note := func(ctx context.Context, _ struct{}) (string, error) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.done, l.ids = append(l.done, tools.CallOf(ctx).Name), append(l.ids, tools.CallOf(ctx).ID)
		return "ok", nil
	}
	return tools.Type(tools.Func("work", "", note), tools.Func("ship", "", note))
}

func (l *ledger) String() string { return strings.Join(slices.Sorted(slices.Values(l.done)), " ") }

const worker = "{type: tools, config: {tools: [{func: work}, {func: ship, confirm: true}]}}"

// tree has two grandchildren, each of which works and then waits for an approval.
func tree() files {
	return files{
		"main.yaml": with(sub("kid"), calls("kid {task: x}")),
		"kid.yaml":  with(sub("leaf"), calls("leaf {task: a}", "leaf {task: b}")),
		"leaf.yaml": with(worker, calls("work", "ship")),
	}
}

func approve(from *snapshot.Snapshot, waiting ...runner.DeferredCall) runner.Request {
	approvals := map[string]runner.Approval{}
	for _, call := range waiting {
		approvals[call.ID] = runner.Approval{Approved: true}
	}
	return runner.Request{Snapshot: from, Answers: runner.Answers{Approvals: approvals}}
}

func TestApprovalsTwoLevelsDownAreAnsweredOneByOne(t *testing.T) {
	l := new(ledger)
	path := tree().Write(t)
	o := run(t, rig.Load(t, path, l.tools()), start, runner.Suspended)
	rig.Equal(t, []int{len(o.Deferred), len(o.Deferred[0].Path)}, []int{2, 2})
	rig.Equal(t, l.String(), "work work")

	second := o.Deferred[1]
	o = run(t, rig.Load(t, path, l.tools()), approve(o.Snapshot, o.Deferred[0]), runner.Suspended)
	rig.Equal(t, o.Deferred, []runner.DeferredCall{second})
	rig.Equal(t, o.Usage.Requests, 1)

	o = run(t, rig.Load(t, path, l.tools()), approve(o.Snapshot, second), runner.Succeeded)
	rig.Equal(t, l.String(), "ship ship work work")
	rig.Equal(t, o.Snapshot.Usage.Requests, 8)
	rig.Equal(t, o.Warnings(), nil)
}

func TestPromptWhileAChildWaits(t *testing.T) {
	l := new(ledger)
	plan := tree().Plan(t, l.tools())
	o := run(t, plan, start, runner.Suspended)
	_, err := runner.Run(t.Context(), plan, runner.Request{Snapshot: o.Snapshot, Prompt: "next"})
	rig.Equal(t, runner.AsError(err).Code, runner.CodePendingCalls)
	o = run(t, plan, runner.Request{Snapshot: o.Snapshot, Prompt: "next", Abandon: true}, runner.Succeeded)
	rig.Equal(t, l.String(), "work work")
	rig.Equal(t, o.Usage.Requests, 1)
}

func TestCallersGuardBindsTheChild(t *testing.T) {
	l := new(ledger)
	plan := tree().Plan(t, l.tools())
	o := run(t, plan, start, runner.Suspended)
	req := approve(o.Snapshot, o.Deferred...)
	req.Guard = runner.GuardFunc(func(_ context.Context, call *runner.Call) runner.Verdict {
		if call.Name == "ship" {
			return runner.Verdict{Action: runner.Deny}
		}
		return runner.Verdict{}
	})
	run(t, plan, req, runner.Succeeded)
	rig.Equal(t, l.String(), "work work")
}

func TestApprovedAgentCallIsNotAskedAboutAgain(t *testing.T) {
	l := new(ledger)
	plan := files{"main.yaml": with(sub("leaf"), calls("leaf {task: x}")), "leaf.yaml": tree()["leaf.yaml"]}.Plan(t, l.tools())
	guard := runner.GuardFunc(func(_ context.Context, call *runner.Call) runner.Verdict {
		if call.Name == "leaf" {
			return runner.Verdict{Action: runner.Confirm}
		}
		return runner.Verdict{}
	})
	req := start
	for _, name := range []string{"leaf", "ship"} {
		req.Guard = guard
		o := run(t, plan, req, runner.Suspended)
		rig.Equal(t, []any{len(o.Deferred), o.Deferred[0].Name}, []any{1, name})
		req = approve(o.Snapshot, o.Deferred...)
	}
	req.Guard = guard
	run(t, plan, req, runner.Succeeded)
	rig.Equal(t, l.String(), "ship work")
}

func TestCallersBudgetStopsTheChildAndResumeContinuesIt(t *testing.T) {
	l := new(ledger)
	specs := files{
		"main.yaml": with(sub("kid"), calls("kid {task: x}")) + "limits: {max_turns: 3}\n",
		"kid.yaml":  with(worker, calls("work"), calls("work"), calls("work")),
	}
	plan := specs.Plan(t, l.tools())
	o := run(t, plan, start, runner.Failed)
	rig.Equal(t, []any{o.Error.Reason, o.Usage.Requests}, []any{"max_turns", 3})
	rig.Equal(t, run(t, plan, runner.Request{Snapshot: o.Snapshot}, runner.Succeeded).Results(), []string{"done"})
	rig.Equal(t, l.String(), "work work work")

	specs["main.yaml"] = strings.Replace(specs["main.yaml"], "max_turns: 3", "max_turns: 3, on_limit: finish", 1)
	o = run(t, specs.Plan(t, l.tools()), start, runner.Succeeded)
	rig.Equal(t, o.Results(), []string{"error: the sub-agent failed: the run reached limits.max_turns (3)"})
}

func TestProvidersErrorInAChildFailsTheRunAndRepeatsNothing(t *testing.T) {
	l := new(ledger)
	plan := tree().Plan(t, l.tools())
	o := run(t, plan, start, runner.Suspended)
	req := approve(o.Snapshot, o.Deferred...)
	req.Model = llm.ModelFunc(func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
		return nil, &llm.Error{Code: llm.CodeQuota, Message: "spent"}
	})
	o = run(t, plan, req, runner.Failed)
	rig.Equal(t, []any{o.Error.Code, len(o.Deferred)}, []any{llm.CodeQuota, 0})
	rig.Equal(t, run(t, plan, runner.Request{Snapshot: o.Snapshot}, runner.Succeeded).Results(), []string{"done"})
	rig.Equal(t, l.String(), "ship ship work work")
}

func TestCutCallOfAChildIsUncertainAndTheAgentCallIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		kid := with("{type: tools, config: {tools: [{func: hang}]}}", calls("hang"))
		for status, c := range map[runner.Status]struct {
			ctx    context.Context
			began  func()
			limits string
		}{
			runner.Cancelled: {ctx, cancel, ""},
			runner.Suspended: {t.Context(), func() {}, "limits: {timeout: 300ms}"},
		} {
			plan := files{"main.yaml": with(sub("kid"), calls("kid {task: x}")), "kid.yaml": kid + c.limits}.Plan(t, hang(c.began))
			res, _ := runner.Run(c.ctx, plan, start)
			rig.Equal(t, []any{res.Status, len(res.Deferred), res.Deferred[0].Name, res.Deferred[0].Kind}, []any{status, 1, "hang", snapshot.KindUncertain})
			answers := runner.Answers{Calls: map[string]any{res.Deferred[0].ID: "it ran"}}
			rig.Equal(t, run(t, plan, runner.Request{Snapshot: res.Snapshot, Answers: answers}, runner.Succeeded).Results(), []string{"done"})
		}
	})
}

func TestChangedChildSpec(t *testing.T) {
	for name, c := range map[string]struct {
		file, content string
		drifts        bool
	}{
		"a new input":       {"leaf.yaml", "inputs: {n: {default: 1}}\n" + rig.Spec([]string{worker, "{type: prompt}"}, calls("work")), false},
		"the waiting tool":  {"leaf.yaml", strings.Replace(tree()["leaf.yaml"], "confirm:", "description: new, confirm:", 1), true},
		"a removed subtree": {"kid.yaml", with("{type: prompt}", calls("leaf")), true},
	} {
		t.Run(name, func(t *testing.T) {
			l := new(ledger)
			path := tree().Write(t)
			o := run(t, rig.Load(t, path, l.tools()), start, runner.Suspended)
			if err := os.WriteFile(filepath.Join(filepath.Dir(path), c.file), []byte(c.content), 0o600); err != nil {
				t.Fatal(err)
			}
			plan, req := rig.Load(t, path, l.tools()), approve(o.Snapshot, o.Deferred...)
			err := runner.Validate(plan, req)
			rig.Equal(t, err != nil && runner.AsError(err).Code == runner.CodeSpecDrift, c.drifts)
			req.AllowDrift = c.drifts
			rig.Equal(t, len(run(t, plan, req, runner.Succeeded).Warnings()), 1)
		})
	}
}

// A journal fails once it has taken its share of commits.
type journal struct {
	left   int
	events []runner.Event
}

var errStopped = errors.New("stopped")

func (j *journal) Append(_ context.Context, events []runner.Event) error {
	if j.left--; j.left < 0 {
		return errStopped
	}
	data, err := json.Marshal(events)
	var stored []runner.Event
	err = errors.Join(err, json.Unmarshal(data, &stored))
	j.events = append(j.events, stored...)
	return err
}

func (j *journal) Finish(ctx context.Context, events []runner.Event, _ *snapshot.Snapshot) error {
	return j.Append(ctx, events)
}

func TestRecoveryFromEveryCommitRunsNoCallTwice(t *testing.T) {
	for stop, stopped := 1, true; stopped; stop++ {
		l := new(ledger)
		plan := tree().Plan(t, l.tools())
		req, left := runner.Request{Prompt: "go", Snapshot: snapshot.Start("s")}, stop
		for stopped = false; ; {
			j := &journal{left: left}
			req.Journal = j
			res, err := runner.Run(t.Context(), plan, req)
			if left = j.left; errors.Is(err, errStopped) {
				stopped, left = true, 1000
				req.Journal, req.Recover = nil, j.events
				res, err = runner.Run(t.Context(), plan, req)
			}
			if err != nil {
				t.Fatalf("stopped after %d commits: %v", stop, err)
			} else if res.Status == runner.Succeeded {
				break
			}
			req = approve(res.Snapshot, res.Deferred...)
			for _, call := range res.Deferred {
				if call.Name != "ship" && call.Name != "work" {
					t.Fatalf("stopped after %d commits: the call of %s waits", stop, call.Name)
				}
				req.Answers.Approvals[call.ID] = runner.Approval{Approved: !slices.Contains(l.ids, call.ID)}
			}
		}
		if rig.Equal(t, l.String(), "ship ship work work"); !stopped && stop < 10 {
			t.Errorf("only %d commits were tried", stop)
		}
	}
}
