package session_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// A version is one edit of a spec with the tools "put" and "ship". The latter
// needs an approval, which expires.
type version struct {
	Stage      string `json:"stage"` // where both go
	Wording    string `json:"wording"`
	Idempotent bool   `json:"idempotent"`
}

// An execution is one time that a tool ran.
type execution struct {
	call, tool string
	under      version
}

// A deployment is a world whose spec keeps changing.
type deployment struct {
	*world
	random *rand.Rand
	today  version
	plans  map[version]*compositor.Plan
	down   bool // a layer cannot start

	ranMu sync.Mutex
	ran   []execution

	prompts []string             // that were acknowledged
	left    []*snapshot.Snapshot // by the runs that ended
}

// A versioned layer offers the tools of one version.
type versioned struct {
	tools []*runner.Tool
	down  *bool
}

func (v versioned) Tools() []*runner.Tool { return v.tools }

func (v versioned) Enter(context.Context, *compositor.Entry) (any, error) {
	if *v.down {
		return nil, errors.New("its server is down")
	}
	return v, nil
}

func (d *deployment) planOf(v version) *compositor.Plan {
	if d.plans[v] != nil {
		return d.plans[v]
	}
	kit := compositor.Define(compositor.Type{Name: "kit"}, func(_ *compositor.Build, v *version) (versioned, error) {
		return versioned{[]*runner.Tool{d.toolOf("put", *v), d.toolOf("ship", *v)}, &d.down}, nil
	})
	d.plans[v] = rig.Plan(d.TB, fmt.Sprintf(`
layers:
- type: history
- {type: kit, config: {stage: %s, wording: %s, idempotent: %t}}
- {type: policy, config: {rules: [{tools: ship, action: confirm, expires: 1h}]}}`, v.Stage, v.Wording, v.Idempotent)+
		"\n- {type: model, config: {provider: script, script: ["+d.script()+"]}}\n", kit)
	return d.plans[v]
}

func (d *deployment) script() (turns string) {
	for range 40 {
		turns += `{tool_calls: [{name: put}, {name: ship}]}, {tool_calls: [{name: ship}, {name: ship}]}, {text: Done.}, `
	}
	return turns
}

func (d *deployment) toolOf(name string, v version) *runner.Tool {
	return &runner.Tool{
		Name: name, Description: v.Wording, Idempotent: v.Idempotent,
		Target: func(*runner.Call) runner.Target { return runner.Target{Shown: v.Stage} },
		Run: func(_ context.Context, call *runner.Call) (runner.ToolResult, error) {
			d.ranMu.Lock()
			defer d.ranMu.Unlock()
			d.ran = append(d.ran, execution{call.ID, name, v})
			return runner.ToolResult{Content: "done"}, nil
		},
	}
}

func newDeployment(t *testing.T, seed int) *deployment {
	return &deployment{
		world: newWorld(t, scripted(`{text: unused}`)), random: rand.New(rand.NewPCG(uint64(seed), 2)),
		today: version{"staging", "old", true},
		plans: map[version]*compositor.Plan{},
	}
}

func (d *deployment) run(req session.Request) (*runner.Result, error) {
	return d.host.Run(d.Context(), d.planOf(d.today), req)
}

// Whatever crashes, expires, is edited or meets another version of the spec: a
// call runs only as it was approved, runs again only where that is safe, can
// always be closed, and no prompt is lost.
func TestEditsCrashesAndExpiriesKeepThePromises(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			d := newDeployment(t, seed)
			for range 50 {
				if d.random.IntN(3) == 0 {
					d.edit()
				}
				d.down = d.random.IntN(10) == 0
				d.step()
			}
			d.down = false
			d.cancelOpenRun()
			d.checkExecutions()
			d.checkPrompts()
			d.checkRevisions(d.left)
		})
	}
}

func (d *deployment) edit() {
	switch d.random.IntN(3) {
	case 0:
		d.today.Stage = []string{"staging", "production"}[d.random.IntN(2)]
	case 1:
		d.today.Wording = []string{"old", "new"}[d.random.IntN(2)]
	default:
		d.today.Idempotent = !d.today.Idempotent
	}
}

func (d *deployment) step() {
	if runs := d.runs("s"); len(runs) > 0 && runs[0].Ended.IsZero() && (runs[0].Events > 0 || runs[0].Status == session.Queued) {
		d.carryOn(runs[0].ID)
		return
	}
	req, onlyCloses := d.request()
	if d.random.IntN(4) == 0 && req.Hosting.Arrived.IsZero() {
		if _, err := d.host.Accept(d.Context(), d.planOf(d.today), req); err == nil && req.Prompt != "" {
			d.prompts = append(d.prompts, req.Prompt)
		}
		return
	}
	if d.random.IntN(2) == 0 {
		d.store.crashAt(1+d.random.IntN(5), d.random.IntN(2) == 0)
	}
	result, err := d.run(req)
	if result != nil && result.Snapshot != nil {
		d.left = append(d.left, result.Snapshot)
	}
	d.store.crashAt(0, false)
	d.store.restart()
	if onlyCloses && err != nil && runner.AsError(err).Code == runner.CodeSpecDrift {
		d.Fatalf("closing a call was refused: %v", err)
	}
}

// request returns a prompt, an expiry or some answers.
func (d *deployment) request() (req session.Request, onlyCloses bool) {
	head, err := d.host.Snapshot(d.Context(), "s")
	if err != nil || head.Status == runner.Succeeded || len(head.Messages) == 0 || d.random.IntN(8) == 0 {
		req = prompt("s", fmt.Sprint("Do ", d.random.Uint32()))
		req.Abandon = true
		return req, true
	}
	req = resume("s")
	if d.random.IntN(8) == 0 {
		req.Hosting.Arrived = time.Now().Add(2 * time.Hour)
		return req, false
	}
	for _, call := range head.Deferred {
		if choice := d.random.IntN(5); choice > 0 {
			req.Answers.Approvals[call.ID] = runner.Approval{Approved: choice > 1}
		}
	}
	return req, req.Answers.OnlyDeniesOrFails() && head.Status == runner.Suspended
}

func (d *deployment) carryOn(id string) {
	if d.random.IntN(5) == 0 {
		d.cancelOpenRun()
		return
	}
	// A refusal leaves it to a later step.
	if d.random.IntN(3) == 0 {
		_, _ = d.host.Execute(d.Context(), d.planOf(d.today), id, runner.Request{})
		return
	}
	_, _ = d.host.TryExecute(d.Context(), d.planOf(d.today), &session.Run{ID: id}, runner.Request{})
}

func (d *deployment) cancelOpenRun() {
	run := d.runs("s")[0]
	if !run.Ended.IsZero() || run.Events == 0 && run.Status != session.Queued {
		return
	}
	plan := []*compositor.Plan{nil, d.planOf(d.today)}[d.random.IntN(2)]
	d.check(d.host.Cancel(d.Context(), run.ID))
	result, err := d.host.Execute(d.Context(), plan, run.ID, runner.Request{})
	if result == nil || result.Status != runner.Cancelled {
		d.Fatalf("a cancel gave %+v and the error %v", result, err)
	}
}

// checkExecutions holds what the tools saw against the log: each time that a
// call ran needs a licence, and the licence names its target.
func (d *deployment) checkExecutions() {
	licences := map[string][]string{} // by call: the target of each wait that was approved
	waitsAt := map[string]string{}
	for _, run := range slices.Backward(d.runs("s")) {
		for _, e := range d.events(run.ID) {
			switch data := e.Data.(type) {
			case *runner.ToolDeferred:
				waitsAt[data.ID] = data.Target
			case *runner.RunStarted:
				for id, approval := range data.Answers.Approvals {
					if approval.Approved {
						licences[id] = append(licences[id], waitsAt[id])
					}
				}
			}
		}
	}
	last := map[string]version{}
	for _, ran := range d.ran {
		before, again := last[ran.call]
		last[ran.call] = ran.under
		free := !again && ran.tool == "put"
		safeRepeat := again && before == ran.under && before.Idempotent
		if free || safeRepeat {
			continue
		}
		i := slices.Index(licences[ran.call], ran.under.Stage)
		if i < 0 {
			d.Fatalf("%+v ran with no approval; before: %+v; approved for: %q", ran, before, licences[ran.call])
		}
		licences[ran.call] = licences[ran.call][i+1:]
	}
	if len(d.ran) < 3 {
		d.Fatalf("only %d calls ran, which shows little", len(d.ran))
	}
}

func (d *deployment) checkPrompts() {
	head, err := d.host.Snapshot(d.Context(), "s")
	d.check(err)
	for _, prompt := range d.prompts {
		if !slices.ContainsFunc(head.Messages, func(m *llm.Message) bool { return m.Text == prompt }) {
			d.Errorf("the prompt %q was accepted and is lost", prompt)
		}
	}
}

func TestACutCallWhoseToolChangedIsUncertain(t *testing.T) {
	for name, later := range map[string]version{
		"no longer idempotent": {"staging", "old", false},
		"another target":       {"production", "old", true},
		"another definition":   {"staging", "new", true},
	} {
		t.Run(name, func(t *testing.T) {
			d := newDeployment(t, 0)
			d.plan = d.planOf(d.today)
			d.dies(4, false, prompt("s", "Go."))
			d.equal("the calls before the crash", len(d.ran), 1)

			d.plan = d.planOf(later)
			d.equal("what the cut call is", d.ends(runner.Suspended, resume("s")).Deferred[0].Kind, snapshot.KindUncertain)
			d.equal("the calls", len(d.ran), 1)
		})
	}
}

func TestACallThatNeverStartedKeepsItsApproval(t *testing.T) {
	d := newDeployment(t, 0)
	d.plan = d.planOf(d.today)
	id := d.ends(runner.Suspended, prompt("s", "Go.")).Deferred[0].ID
	d.down = true
	d.ends(runner.Failed, resume("s", id))
	d.ends(runner.Failed, resume("s"))
	d.down = false

	fork := resume("s")
	fork.Fork = "copy"
	d.equal("what waits in a fork", d.ends(runner.Suspended, fork).Deferred[0].ID, id)
	d.ends(runner.Suspended, resume("s"))
	d.equal("the last call", d.ran[len(d.ran)-1].call, id)
	d.equal("the calls", len(d.ran), 2)
}

func TestARunThatDiedBeforeItsFirstEventHidesNoCall(t *testing.T) {
	d := newDeployment(t, 0)
	d.plan = d.planOf(d.today)
	id := d.ends(runner.Suspended, prompt("s", "Go.")).Deferred[0].ID
	d.dies(1, true, resume("s", id))
	waiting, err := d.host.Pending(t.Context(), session.PendingFilter{})
	d.check(err)
	d.equal("the number of waiting calls", len(waiting), 1)
}

func TestARequestsGuardIsNeverDropped(t *testing.T) {
	deny := runner.GuardFunc(func(context.Context, *runner.Call) runner.Verdict { return runner.Verdict{Action: runner.Deny} })
	guarded := prompt("s", "Go.")
	guarded.Guard = deny
	for name, leave := range map[string]func(*world){
		"queued": func(w *world) {
			_, err := w.host.Accept(w.Context(), w.plan, guarded)
			w.check(err)
		},
		"interrupted": func(w *world) { w.dies(2, true, guarded) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, scripted(`{tool_calls: [{name: send}]}`, `{text: Done.}`))
			leave(w)
			id := w.runs("s")[0].ID
			_, err := w.host.Execute(t.Context(), w.plan, id, runner.Request{})
			w.equal("the code without the guard", runner.AsError(err).Code, runner.CodeInvalidRequest)
			_, err = w.host.Execute(t.Context(), w.plan, id, runner.Request{Guard: deny})
			w.check(err)
			w.equal("the calls that ran", len(w.effects), 0)
		})
	}
}

func TestAQueuedRunWaitsForTheVersionThatAcceptedIt(t *testing.T) {
	old := scripted(`{text: Done.}`)
	for _, patient := range []bool{true, false} {
		w := newWorld(t, old+"inputs: {language: {default: en}}\n")
		req := prompt("s", "A kettle, please.")
		req.Inputs = map[string]any{"language": "de"}
		run, err := w.host.Accept(t.Context(), w.plan, req)
		w.check(err)

		var result *runner.Result
		if patient {
			result, _ = w.host.TryExecute(t.Context(), w.resolve(old), run, runner.Request{})
			w.equal("the old version's result", result, (*runner.Result)(nil))
			run, err = w.host.Find(t.Context(), run.ID)
			w.check(err)
			result, err = w.host.TryExecute(t.Context(), w.plan, run, runner.Request{})
			w.check(err)
		} else {
			result, _ = w.host.Execute(t.Context(), w.resolve(old), run.ID, runner.Request{})
			w.equal("the old version's code", result.Error.Code, runner.CodeInvalidRequest)
			result = w.ends(runner.Succeeded, resume("s"))
		}
		w.equal("the prompt", result.Snapshot.Messages[0].Text, req.Prompt)
		w.equal("the inputs", result.Snapshot.Inputs, req.Inputs)
	}
}
