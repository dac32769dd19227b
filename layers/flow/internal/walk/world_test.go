package walk_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

// toolbox starts a spec. Each tool returns its argument "text", unless that is broken.
const toolbox = `
layers:
  - type: tools
    config:
      tools: [{func: echo}, {func: look, idempotent: true}, {func: pay, confirm: true}]
`

// flowOf returns a spec with the toolbox and a flow of these steps, in YAML's flow style.
func flowOf(steps ...string) string {
	return toolbox + "  - type: flow\n    config:\n      steps:\n        - " + strings.Join(steps, "\n        - ") + "\n"
}

// script returns the layer of a main model that gives these turns.
func script(turns ...string) string {
	return "  - {type: model, config: {provider: script, script: [" + strings.Join(turns, ", ") + "]}}\n"
}

// A world runs one session, whose snapshot passes from run to run as JSON.
type world struct {
	testing.TB
	plan     *compositor.Plan
	snapshot *snapshot.Snapshot
	result   *runner.Result
	events   []runner.Event

	mu            sync.Mutex
	broken        map[string]error // by the text of a call
	takes         time.Duration    // for each call
	calls         []string         // as "step text"
	keys          []string
	running, peak int
}

var errBroken = errors.New("it is broken")

func newWorld(t testing.TB, source string) *world {
	t.Helper()
	w := &world{TB: t, broken: map[string]error{"bad": errBroken}}
	w.edit(source)
	return w
}

// edit gives the session another spec.
func (w *world) edit(source string) {
	w.Helper()
	file, err := spec.LoadFS(rig.FS(source), "s.yaml")
	rig.Must(w, err)
	plan, err := compositor.Resolve(file, layers.Builtin(w.tool("echo"), w.tool("look"), w.tool("pay")))
	rig.Must(w, err)
	w.Cleanup(func() { rig.Must(w, plan.Close()) })
	w.plan = plan
}

type textArgs struct {
	Text string `json:"text,omitempty"`
}

func (w *world) tool(name string) tools.Function {
	return tools.Func(name, "A tool.", func(ctx context.Context, args textArgs) (runner.ToolResult, error) {
		call := tools.CallOf(ctx)
		w.mu.Lock()
		w.calls = append(w.calls, strings.TrimSpace(call.Step+" "+args.Text))
		w.keys = append(w.keys, call.Key())
		w.running++
		w.peak = max(w.peak, w.running)
		w.mu.Unlock()

		time.Sleep(w.takes)

		w.mu.Lock()
		defer w.mu.Unlock()
		w.running--
		if args.Text == "panic" {
			panic("as planned")
		}
		return runner.ToolResult{Content: args.Text}, w.broken[args.Text]
	})
}

// run makes a run, and returns its outcome in a line.
func (w *world) run(req runner.Request) string {
	w.Helper()
	w.events = nil
	req.Snapshot = w.snapshot
	req.OnEvent = func(e runner.Event) { w.events = append(w.events, e) }
	result, err := runner.Run(w.Context(), w.plan, req)
	if result == nil {
		return "refused, " + rig.Outcome(runner.Refused(err))
	}
	w.result = result
	data, err := result.Snapshot.Marshal()
	rig.Must(w, err)
	w.snapshot, err = snapshot.Parse(data)
	rig.Must(w, err)

	bare := *result
	bare.Deferred = nil
	line := rig.Outcome(&bare)
	for _, call := range result.Deferred {
		line += fmt.Sprintf(" [%s %s]", call.Step, call.Kind)
	}
	return line
}

func (w *world) start() string {
	w.Helper()
	return w.run(runner.Request{Mode: runner.ModePrompt, Prompt: "Go."})
}

func (w *world) resume() string {
	w.Helper()
	return w.run(runner.Request{Mode: runner.ModeResume})
}

// answer approves or denies the calls that wait in these steps.
func (w *world) answer(approved bool, steps ...string) string {
	w.Helper()
	approvals := map[string]runner.Approval{}
	for _, step := range steps {
		approvals[w.waitingIn(step).ID] = runner.Approval{Approved: approved}
	}
	return w.run(runner.Request{Mode: runner.ModeResume, Answers: runner.Answers{Approvals: approvals}})
}

func (w *world) waitingIn(step string) runner.DeferredCall {
	w.Helper()
	i := slices.IndexFunc(w.snapshot.Deferred, func(call runner.DeferredCall) bool { return call.Step == step })
	if i < 0 {
		w.Fatalf("no call waits in %s: %+v", step, w.snapshot.Deferred)
	}
	return w.snapshot.Deferred[i]
}

// expect compares an outcome with a pattern, as [rig.Match] does.
func (w *world) expect(got, want string) {
	w.Helper()
	rig.Match(w, []string{got}, want)
}

// expectCalls compares the calls since it was last used, in any order.
func (w *world) expectCalls(want ...string) {
	w.Helper()
	rig.Equal(w, slices.Sorted(slices.Values(w.calls)), slices.Sorted(slices.Values(want)))
	w.calls = nil
}

func (w *world) warnings() []string {
	var messages []string
	for _, e := range w.events {
		if warning, ok := e.Data.(*runner.Warning); ok {
			messages = append(messages, warning.Message)
		}
	}
	return messages
}
