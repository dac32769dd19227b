package walk_test

import (
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestAFlowMayBeEditedUnlessWorkWouldBeSkippedOrRepeated(t *testing.T) {
	const (
		done    = `{id: done, call: echo, with: {text: one}}`
		unnamed = `{call: look, with: {text: two}}`
		waits   = `{id: waits, call: pay, with: {text: "${steps.done}"}}`
		later   = `{id: later, value: "${steps.done}"}`
	)
	for _, test := range []struct {
		name    string
		steps   []string
		want    string
		warning string
	}{
		{"a step that is not reached", []string{done, unnamed, waits, `{value: new}`}, "succeeded: new", "…"},
		{
			"a finished step", []string{`{id: done, call: echo, with: {text: other}}`, unnamed, waits, later},
			"succeeded: one", "…the step done changed after it had run, and keeps its result…",
		},
		{"a finished step removed", []string{done, waits, later}, "succeeded: one", "…has run, and was removed…"},
		{
			"the layout, a retry and an on_error",
			[]string{done, `{with: {text: "two"}, call: look}`, `{id: waits, call: pay, with: {text: "${steps.done}"}, retry: {max: 1}, on_error: continue}`, later},
			"succeeded: one", "…",
		},
		{
			"the step that waits", []string{done, unnamed, `{id: waits, call: pay, with: {text: more}}`, later},
			"refused, spec_drift: …the step waits changed after it had begun…", "",
		},
		{
			"a finished step with no id", []string{done, `{call: look, with: {text: three}}`, waits, later},
			"refused, spec_drift: …may run again as the new step…", "",
		},
		{
			"a finished step renamed", []string{`{id: did, call: echo, with: {text: one}}`, unnamed, `{id: waits, call: pay, with: {text: "${steps.did}"}}`},
			"refused, spec_drift: …may run again as the new step…", "",
		},
		{
			"a new step before the one that waits", []string{done, unnamed, `{id: check, value: 1}`, waits, later},
			"refused, spec_drift: …now has a step before or around it that has not run: check;…", "",
		},
		{
			"the step that waits removed", []string{done, unnamed, later},
			"refused, spec_drift: …the step waits is under way, and was removed…", "",
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t, flowOf(done, unnamed, waits, later))
			w.expect(w.start(), "suspended [waits approval]")
			w.calls = nil

			w.edit(flowOf(test.steps...))
			w.expect(w.answer(true, "waits"), test.want)
			if test.warning == "" {
				w.expectCalls()
				return
			}
			w.expectCalls("waits one")
			rig.Match(t, w.warnings(), test.warning)
		})
	}
}

func TestAStepCannotBeMovedToWhereItWouldBeSkipped(t *testing.T) {
	const waits = `{id: waits, call: pay}`
	choose := func(first, second string) string {
		return `{id: s, switch: [{when: "${prompt != ''}", steps: [` + first + `]}, {steps: [` + second + `]}]}`
	}
	const a, b = `{id: a, call: echo}`, `{id: b, call: look}`
	for name, versions := range map[string][2]string{
		"into a group that has ended": {flowOf(`{id: g, steps: [`+a+`]}`, waits, b), flowOf(`{id: g, steps: [`+a+`, `+b+`]}`, waits)},
		"into a case that has ended":  {flowOf(choose(a, b), waits), flowOf(choose(b, a), waits)},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, versions[0])
			w.expect(w.start(), "suspended [waits approval]")
			w.edit(versions[1])
			w.expect(w.answer(true, "waits"), "refused, spec_drift: …the step b is now in a part of the flow that has ended…")
		})
	}
}

func TestNoOtherCaseRunsInPlaceOfOneThatWasRemoved(t *testing.T) {
	const other = `{when: "${prompt == 'fraud'}", steps: [{id: close, call: echo}]}`
	w := newWorld(t, flowOf(`{id: s, switch: [{when: "${prompt != ''}", steps: [{id: refund, call: pay}]}, `+other+`]}`))
	w.expect(w.start(), "suspended [refund approval]")
	w.edit(flowOf(`{id: s, switch: [` + other + `]}`))
	w.expect(w.run(runner.Request{AllowDrift: true}), "succeeded: null")
	w.expectCalls()
}

func TestTheSubAgentOfAFailedStepIsSubjectToDrift(t *testing.T) {
	version := func(first string) string {
		return flowOf(`{id: sub, call: helper}`) + helperLayer + "\n-- helper.yaml --\n" +
			flowOf(`{id: `+first+`, call: echo}`, `{id: mail, call: look, with: {text: bad}}`)
	}
	w := newWorld(t, version("paid"))
	w.expect(w.start(), "step_failed: …")
	w.edit(version("charged"))
	w.expect(w.resume(), "refused, spec_drift: …the step paid has run, and may run again as the new step charged…")
}

func TestACorrectedSubAgentStepStartsAnewWithAnApprovalOfItsOwn(t *testing.T) {
	version := func(task string) string {
		return flowOf(`{id: sub, call: helper, with: {task: `+task+`}}`) + helperLayer +
			"  - {type: policy, config: {rules: [{tools: helper, action: confirm}]}}\n" +
			"\n-- helper.yaml --\n" + flowOf(`{id: a, call: echo, with: {text: "${prompt}"}}`)
	}
	w := newWorld(t, version("bad"))
	w.expect(w.start(), "suspended [sub approval]")
	w.expect(w.answer(true, "sub"), "step_failed: …")
	w.edit(version("good"))
	w.expect(w.run(runner.Request{AllowDrift: true}), "suspended [sub approval]")
	w.expect(w.answer(true, "sub"), "succeeded: good")
}

func TestAListAndAConditionAreEvaluatedOnce(t *testing.T) {
	source := flowOf(`{for_each: "${split(env.ITEMS, ',')}", steps: [{id: x, if: "${item != env.SKIP}", call: pay, with: {text: "${item}"}}]}`) +
		"not_secret: [ITEMS, SKIP]\n"
	t.Setenv("ITEMS", "a,b")
	t.Setenv("SKIP", "b")
	w := newWorld(t, source)
	w.expect(w.start(), "suspended [x[0] approval]")

	t.Setenv("ITEMS", "c,d,e")
	t.Setenv("SKIP", "a")
	w.edit(source)
	w.expect(w.answer(true, "x[0]"), `succeeded: ["a",null]`)
}

func TestASpecCannotGainOrLoseItsFlowInTheMiddle(t *testing.T) {
	w := newWorld(t, flowOf(`{id: a, call: pay}`))
	w.expect(w.start(), "suspended [a approval]")
	w.edit(toolbox + "  - type: history\n" + script(`{text: ok}`))
	w.expect(w.answer(true, "a"), "refused, spec_drift: …it is in a flow, and the spec has none…")
	w.expectCalls()
}
