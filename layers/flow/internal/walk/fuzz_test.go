package walk_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/flow"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// The steps are one line, so they can add no tool that would reach outside the test.
func FuzzAFlowThatPassesItsCheckRunsNoStepTwice(f *testing.F) {
	f.Add(`{id: a, call: echo, with: {text: '{"n": 1.5}'}, schema: {properties: {n: {}}}}, {call: pay, with: {text: "$ ${steps.a.n * 2}"}}`)
	f.Add(`{for_each: [a, bad], as: x, concurrency: 2, on_error: continue, steps: [{call: pay, with: {text: "${x}"}}, {value: "${index}"}]}`)
	f.Add(`{repeat: [{id: n, value: "${(steps.n ?? 0) + 1}"}, {call: pay}], until: "${steps.n > 1}", max: 3}, {return: 1}`)
	f.Add(`{parallel: [{id: a, call: pay}, {id: b, steps: [{call: look}, {wait_for: go, timeout: 1d}]}, {id: c, sleep: 1h}]}`)
	f.Add(`{switch: [{when: "${prompt == ''}", steps: [{fail: No}]}, {steps: [{if: "${prompt != ''}", call: pay}]}]}`)
	f.Fuzz(func(t *testing.T, steps string) {
		// A retry would repeat a call, and wait.
		if strings.ContainsAny(steps, "\n\r\u0085\u2028\u2029") || strings.Contains(steps, "retry") {
			return
		}
		source := "limits: {max_steps: 200}" + flowOf("steps: ["+steps+"]")
		file, err := spec.LoadFS(rig.FS(source), "s.yaml")
		if err != nil {
			return
		}
		w := &world{TB: t, broken: map[string]error{"bad": errBroken}}
		registry := compositor.NewRegistry(flow.Type(), tools.Type(w.tool("echo"), w.tool("look"), w.tool("pay")))
		w.plan, err = compositor.Resolve(file, registry)
		if err != nil {
			return
		}
		defer w.plan.Close()

		outcome := w.start()
		for w.result != nil && w.result.Status == runner.Suspended {
			i := slices.IndexFunc(w.snapshot.Deferred, func(call runner.DeferredCall) bool { return call.Kind == "approval" })
			if i < 0 || strings.HasPrefix(outcome, "refused") {
				break
			}
			outcome = w.answer(true, w.snapshot.Deferred[i].Step)
		}
		if strings.HasPrefix(outcome, "refused") || strings.HasPrefix(outcome, "internal") {
			t.Errorf("the flow passed its check, and then: %s", outcome)
		}
		slices.Sort(w.keys)
		if len(slices.Compact(w.keys)) != len(w.calls) {
			t.Errorf("a call was made twice: %q", w.calls)
		}
	})
}
