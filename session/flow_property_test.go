package session_test

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/internal/testkit/thorough"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

var flowSeeds = flag.Int("flows", thorough.Size(30, 60), "how many flows the property test generates")

func TestAFlowDoesWhatItsReferenceDoesThroughCrashesFailuresAndEdits(t *testing.T) {
	seen := map[string]int{}
	for seed := range *flowSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			trial := newTrial(t, uint64(seed), seen)
			got := trial.finish()

			var plain reference
			results := map[string]any{}
			end := plain.sequence(trial.steps, results, "")
			if !end.returned {
				output := map[string]any{}
				for _, id := range trial.visible {
					output[id] = results[id]
				}
				end.value = output
			}
			want, _ := json.Marshal(end.value)
			trial.equal("the output", string(got), string(want))
			trial.equal("the effects", trial.effectsOnce(), slices.Sorted(slices.Values(plain.effects)))
			trial.equal("the signals", slices.Sorted(slices.Values(trial.signals)), slices.Sorted(slices.Values(plain.signals)))
			trial.checkLogs()
		})
	}
	for _, what := range []string{"crash", "uncertain", "denial", "failure", "edit before", "edit after", "edit during", "signal", "sleep", "timeout", "wake"} {
		if seen[what] == 0 && !t.Failed() {
			t.Errorf("no trial had a %s", what)
		}
	}
	t.Log(seen)
}

// A trial takes a generated flow to its end, with all that can get in the way.
type trial struct {
	*world
	generator
	steps   []*node
	visible []string
	isWide  bool // enough for the host's cache of flows
	seen    map[string]int

	toolsMu sync.Mutex
	tried   map[string]bool     // by key
	done    map[string][]string // the effects, by key
	results map[string]string   // by the id of the call

	// now is the runs' clock. It is in the past, since a timeout also needs the store's
	// own clock to have passed it.
	now     time.Time
	signals []string // that were sent
}

func newTrial(t *testing.T, seed uint64, seen map[string]int) *trial {
	tr := &trial{
		world: newWorld(t, scripted(`{text: unused}`)), generator: generator{Rand: rand.New(rand.NewPCG(seed, 0))}, seen: seen,
		tried: map[string]bool{}, done: map[string][]string{}, results: map[string]string{},
	}
	tr.now = time.Now().AddDate(-1, 0, 0).Truncate(time.Second)
	tr.isPlain = tr.IntN(4) == 0
	top := new(place)
	tr.steps = append(tr.sequence(top, 3), tr.sequence(top, 3)...)
	tr.visible = top.visible
	tr.isWide = tr.IntN(2) == 0
	tr.newProcess()
	tr.writeSpec()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(tr.source())
		}
	})
	return tr
}

func (tr *trial) newProcess() {
	tr.host = session.New(tr.store)
	if tr.isPlain {
		tr.host = session.New(plainStore{tr.store})
	}
}

func (tr *trial) source() string {
	steps := written(tr.steps)
	if tr.isWide {
		padding := map[string]any{"id": "padding", "for_each": "${1..50}", "steps": []any{map[string]any{"value": 1}}}
		steps = append([]any{padding}, steps...)
	}
	output := map[string]any{}
	for _, id := range tr.visible {
		output[id] = "${steps." + id + "}"
	}
	config, _ := json.Marshal(map[string]any{"steps": steps, "output": output})
	return scripted(`{text: unused}`) + "  - {name: helper, type: agent, config: {spec: helper.yaml}}\n" +
		"  - {type: flow, config: " + string(config) + "}\n\n-- helper.yaml --\n" + toolbox + helperFlow
}

func (tr *trial) writeSpec() {
	file, err := spec.LoadFS(rig.FS(tr.source()), "s.yaml")
	tr.check(err)
	plan, err := compositor.Resolve(file, layers.Builtin(tr.tool("send"), tr.tool("look"), tr.tool("ship")))
	tr.check(err)
	tr.Cleanup(func() { tr.check(plan.Close()) })
	tr.plan = plan
}

func (tr *trial) tool(name string) tools.Function {
	return tools.Func(name, "A tool.", func(ctx context.Context, args stepArgs) (string, error) {
		call := tools.CallOf(ctx)
		effect, result := effectOf(call.Step, args)
		tr.toolsMu.Lock()
		defer tr.toolsMu.Unlock()
		isFirst := !tr.tried[call.Key()]
		tr.tried[call.Key()] = true
		if isBroken(args, result) || args.Trouble == "flaky" && isFirst {
			return "", errors.New("it failed")
		}
		isRepeat := name == "look" && slices.Contains(tr.done[call.Key()], effect)
		if !isRepeat { // an idempotent tool knows a repeat by its key
			tr.done[call.Key()] = append(tr.done[call.Key()], effect)
		}
		tr.results[call.ID] = result
		return result, nil
	})
}

// effectsOnce lists the effects, each of which must have a key of its own.
func (tr *trial) effectsOnce() []string {
	var all []string
	for _, effects := range tr.done {
		tr.equal("the effects of one key", effects, effects[:1])
		all = append(all, effects[0])
	}
	slices.Sort(all)
	return all
}

var sayingModel llm.ModelFunc = func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
	return &llm.Response{Message: llm.Message{Text: "said " + req.Messages[0].Text}, Finish: llm.FinishStop}, nil
}

// finish returns the flow's output.
func (tr *trial) finish() json.RawMessage {
	for range 1000 {
		req := prompt("s", "Go.")
		runs := tr.runs("s")
		switch {
		case len(runs) > 0 && runs[0].Status == runner.Succeeded:
			result, err := tr.host.Result(tr.Context(), runs[0].ID)
			tr.check(err)
			return result.Output
		case len(runs) > 0 && runs[0].Ended.IsZero() && runs[0].Events > 0:
			req = resume("s")
		case len(runs) > 1 || len(runs) == 1 && !runs[0].Ended.IsZero():
			req = tr.nextRequest()
		}
		tr.attempt(req)
	}
	tr.Fatal("the flow does not end")
	return nil
}

func (tr *trial) attempt(req session.Request) {
	req.Model = sayingModel
	req.Now = func() time.Time { return tr.now }
	req.Hosting.Brief = tr.IntN(2) == 0
	tr.store.crashAt(0, false)
	if tr.IntN(3) == 0 {
		tr.store.crashAt(1+tr.IntN(6), tr.IntN(2) == 0)
	}
	_, err := tr.host.Run(tr.Context(), tr.plan, req)
	tr.store.crashAt(0, false)
	switch {
	case tr.store.restart():
		tr.seen["crash"]++
	case err != nil && runner.AsError(err).Reason == runner.ReasonNothingDue:
		tr.equal("the mode of a request that finds nothing due", req.Mode, runner.ModeWake)
	case err != nil:
		tr.equal("the error's message", strings.HasSuffix(err.Error(), "it failed"), true)
		tr.seen["failure"]++
	case tr.IntN(8) == 0:
		tr.newProcess()
	}
}

// nextRequest answers some of the calls that wait, or none. It may first edit the spec,
// send signals and let time pass.
func (tr *trial) nextRequest() session.Request {
	pending, err := tr.host.Pending(tr.Context(), session.PendingFilter{Session: "s", All: true})
	tr.check(err)
	head, err := session.New(tr.store).Snapshot(tr.Context(), "s")
	tr.check(err)
	tr.check(head.Validate())
	tr.checkPending(pending, head)
	if tr.IntN(3) == 0 {
		tr.edit(head)
	}

	req := resume("s")
	share := tr.Float64()
	undelivered, err := tr.store.Messages(tr.Context(), "s", 0)
	tr.check(err)
	for _, call := range head.Deferred {
		switch {
		case tr.Float64() >= share:
			continue
		case call.Kind.TakesAnswer():
			tr.answer(call, req.Answers)
		case len(undelivered) == 0: // or else the call may have its signal already
			tr.endWait(call)
		}
	}
	if req.Answers.IsZero() && tr.IntN(2) == 0 {
		tr.seen["wake"]++
		req.Mode = runner.ModeWake
	}
	return req
}

// endWait sends a call its signal, or moves the clock on to the end of its wait.
func (tr *trial) endWait(call runner.DeferredCall) {
	if call.Kind == snapshot.KindSignal && call.ExpiresAt.Sub(call.Since) != time.Hour {
		tr.seen["signal"]++
		tr.signals = append(tr.signals, call.Signal)
		value, _ := json.Marshal(valueOfSignal(call.Signal))
		_, err := tr.host.Send(tr.Context(), tr.plan, session.Message{Session: "s", Signal: call.Signal, Value: value})
		tr.check(err)
		return
	}
	if call.Kind == snapshot.KindSignal {
		tr.seen["timeout"]++
	} else {
		tr.seen["sleep"]++
	}
	if call.ExpiresAt.After(tr.now) {
		tr.now = call.ExpiresAt
	}
}

// checkPending expects the store to list just the calls that wait in the snapshot.
func (tr *trial) checkPending(pending []session.Pending, head *snapshot.Snapshot) {
	listed := map[string]runner.DeferredCall{}
	for _, call := range pending {
		listed[call.ID] = call.DeferredCall
		tr.equal("the run of a waiting call", call.RunID, head.Lineage[len(head.Lineage)-1])
	}
	waiting := map[string]runner.DeferredCall{}
	for _, call := range head.Deferred {
		waiting[call.ID] = call
	}
	tr.equal("the number of waiting calls", len(pending), len(waiting))
	tr.equal("the waiting calls", listed, waiting)
}

func (tr *trial) answer(call runner.DeferredCall, answers runner.Answers) {
	if call.Kind == snapshot.KindUncertain {
		tr.seen["uncertain"]++
	}
	if result, tookEffect := tr.results[call.ID]; tookEffect {
		tr.equal("why a call that has run waits", call.Kind, snapshot.KindUncertain)
		answers.Calls[call.ID] = result
		return
	}
	var args stepArgs
	tr.check(json.Unmarshal(call.Args, &args))
	_, result := effectOf(call.Step, args)
	if isBroken(args, result) {
		tr.seen["denial"]++
	}
	answers.Approvals[call.ID] = runner.Approval{Approved: !isBroken(args, result)}
}

// edit changes the arguments of some call. That takes effect if the flow has not
// reached it, has none if it has ended, and is refused while it is under way.
func (tr *trial) edit(head *snapshot.Snapshot) {
	n := tr.all[tr.IntN(len(tr.all))]
	if !slices.Contains([]string{"send", "look", "ship"}, n.kind) || n.edited || n.editedTooLate {
		return
	}
	statuses := map[string]snapshot.StepStatus{} // of its items and rounds
	for _, step := range head.Flow.Steps {
		if id, _, _ := strings.Cut(step.Name, "["); id == n.id {
			statuses[step.Name] = step.Status
		}
	}
	isUnderWay := false
	for _, status := range statuses {
		isUnderWay = isUnderWay || status == snapshot.StepRunning || status == snapshot.StepFailed
	}

	switch {
	case isUnderWay:
		tr.seen["edit during"]++
		n.editedTooLate = true
		tr.writeSpec()
		tr.refusesAsDrift(head)
		n.editedTooLate = false
	case len(statuses) == 0:
		tr.seen["edit before"]++
		n.edited = true
	case statuses[n.id] != "": // it is in no loop, so it does not come again
		tr.seen["edit after"]++
		n.editedTooLate = true
	}
	tr.writeSpec()
}

func (tr *trial) refusesAsDrift(head *snapshot.Snapshot) {
	req := resume("s")
	for _, call := range head.Deferred {
		if call.Kind.TakesAnswer() {
			req.Answers.Approvals[call.ID] = runner.Approval{Approved: true}
		}
	}
	tr.refuses(runner.CodeSpecDrift, "", req)
}
