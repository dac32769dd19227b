package walk_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestEachKindOfStepGivesItsResult(t *testing.T) {
	for _, test := range []struct {
		name, spec, want string
	}{
		{"a call", flowOf(`{call: echo, with: {text: "${prompt}!"}}`), `succeeded: Go.!`},
		{
			"a call with a schema",
			flowOf(`{id: a, call: echo, with: {text: '{"n": 19.99}'}, schema: {type: object, properties: {n: {type: number}}}}`, `{value: "${steps.a.n * 100}"}`),
			`succeeded: 1999`,
		},
		{
			"a result that does not fit its schema",
			flowOf(`{id: a, call: echo, with: {text: "[]"}, schema: {type: object}}`),
			`step_failed: the step a failed: its call succeeded, but its result does not fit its schema: …`,
		},
		{"a generation", flowOf(`{generate: "Say ${prompt}"}`) + script(`{text: Hello.}`), `succeeded: Hello.`},
		{
			"a generation with a schema, at its second answer",
			flowOf(`{generate: Count., schema: {type: object, properties: {n: {type: integer}}, required: [n]}}`) +
				script(`{text: Three.}`, `{tool_calls: [{name: final_output, arguments: {n: 3}}]}`),
			`succeeded: {"n":3}`,
		},
		{"a group", flowOf(`{id: g, steps: [{value: 1}, {value: 2}]}`, `{value: ["${steps.g}"]}`), `succeeded: [2]`},
		{"a skipped step", flowOf(`{id: a, if: "${prompt == ''}", value: 1}`, `{value: {a: "${steps.a}"}}`), `succeeded: {"a":null}`},
		{
			"the first case that holds",
			flowOf(`{switch: [{when: "${prompt == ''}", steps: [{value: 1}]}, {when: "${prompt != ''}", steps: [{value: 2}]}, {steps: [{value: 3}]}]}`),
			`succeeded: 2`,
		},
		{"no case", flowOf(`{switch: [{when: "${prompt == ''}", steps: [{value: 1}]}]}`), `succeeded: null`},
		{
			"branches",
			flowOf(`{parallel: [{id: a, call: echo, with: {text: x}}, {id: b, value: 2}]}`),
			`succeeded: {"a":"x","b":2}`,
		},
		{
			"items in their order",
			flowOf(`{for_each: [a, b, c], as: letter, steps: [{call: echo, with: {text: "${letter}${index}"}}]}`),
			`succeeded: ["a0","b1","c2"]`,
		},
		{"no items", flowOf(`{for_each: [], steps: [{value: 1}]}`), `succeeded: []`},
		{
			"rounds that read the round before",
			flowOf(`{repeat: [{id: n, value: "${(steps.n ?? 0) + 2}"}], until: "${steps.n > 5}", max: 9}`),
			`succeeded: 6`,
		},
		{
			"too many rounds",
			flowOf(`{id: again, repeat: [{value: 1}], until: "${index > 5}", max: 2}`),
			`step_failed: the step again failed: its condition did not hold in 2 rounds, which is its max`,
		},
		{"a return", flowOf(`{if: "${prompt != ''}", return: {early: true}}`, `{fail: late}`) + "      output: 1\n", `succeeded: {"early":true}`},
		{"an output", flowOf(`{id: a, value: 1}`, `{value: 2}`) + `      output: {a: "${steps.a}"}`, `succeeded: {"a":1}`},
		{"a failure", flowOf(`{id: no, fail: "not ${prompt}"}`), `step_failed: the step no failed: not Go.`},
		{
			"a failure that is absorbed",
			flowOf(`{id: a, call: echo, with: {text: bad}, on_error: continue}`, `{value: ["${steps.a}", "${errors.a}"]}`),
			`succeeded: [null,"it is broken"]`,
		},
		{
			"a missing key",
			flowOf(`{id: a, call: echo, with: {text: "{}"}, schema: {type: object, properties: {n: {type: number}}}}`, `{id: b, if: "${steps.a.n == 1}", value: 1}`),
			`step_failed: the step b failed: if: …`,
		},
		{
			"an output that its layer refuses",
			flowOf(`{call: echo, with: {text: "{}"}, schema: {type: object}}`) + "  - {type: output, config: {schema: {type: object, required: [n]}}}\n",
			`invalid_output: the flow's output is not valid: …`,
		},
		{
			"data that looks like an expression",
			flowOf(`{id: a, call: echo, with: {text: "$${1 + 1}"}}`, `{call: echo, with: {text: "${steps.a}"}}`),
			`succeeded: ${1 + 1}`,
		},
		{
			"too many steps",
			flowOf(`{for_each: [1, 2, 3, 4], on_error: continue, steps: [{value: 1}]}`) + "limits: {max_steps: 3}\n",
			`limit_exceeded: …max_steps…`,
		},
	} {
		t.Run(test.name, func(t *testing.T) {
			w := newWorld(t, test.spec)
			w.expect(w.start(), test.want)
		})
	}
}

func TestAFlowNeedsNoPromptAndStartsAnewOnceItHasSucceeded(t *testing.T) {
	w := newWorld(t, flowOf(`{id: a, call: pay, with: {text: "${prompt}"}}`))
	w.expect(w.run(runner.Request{}), "suspended [a approval]")
	w.expect(w.start(), "refused, pending_calls: …")
	w.expect(w.answer(true, "a"), "succeeded: ")
	w.expect(w.run(runner.Request{}), "refused, invalid_request: there is nothing to resume: …")

	w.expect(w.start(), "suspended [a approval]")
	w.expect(w.run(runner.Request{Prompt: "Again.", Abandon: true}), "suspended [a approval]")
	w.expect(w.answer(true, "a"), "succeeded: Again.")
	w.expectCalls("a", "a Again.")
	rig.Equal(t, w.keys[0] == w.keys[1], false)
	rig.Equal(t, w.snapshot.Version, 1)
}

func TestAWaitingItemHoldsUpOnlyItself(t *testing.T) {
	w := newWorld(t, flowOf(
		`{id: first, call: echo}`,
		`{for_each: [a, b, c], concurrency: 1, steps: [{id: pay, if: "${item != 'b'}", call: pay, with: {text: "${item}"}}, {id: note, call: echo, with: {text: "${item}"}}]}`,
	))
	w.expect(w.start(), "suspended [pay[0] approval] [pay[2] approval]")
	w.expectCalls("first", "note[1] b")
	w.expect(w.answer(true, "pay[2]"), "suspended [pay[0] approval]")
	w.expectCalls("pay[2] c", "note[2] c")
	w.expect(w.resume(), "suspended [pay[0] approval]")
	w.expect(w.answer(true, "pay[0]"), `succeeded: ["a","b","c"]`)
	w.expectCalls("pay[0] a", "note[0] a")
}

func TestConcurrencyBoundsTheItemsThatRunAtOnce(t *testing.T) {
	for _, test := range []struct {
		name, step string
		peak       int
	}{
		{"the default", `{for_each: "${1..20}", steps: [{call: echo}]}`, 3},
		{"less", `{for_each: "${1..20}", concurrency: 2, steps: [{call: echo}, {call: look}]}`, 2},
		{"more", `{for_each: "${1..20}", concurrency: 10, steps: [{call: echo}]}`, 10},
		{"nested", `{for_each: "${1..5}", concurrency: 2, steps: [{for_each: "${1..5}", as: inner, concurrency: 4, steps: [{call: echo}]}]}`, 8},
	} {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(t, flowOf(test.step)+"limits: {parallel_tools: 3}\n")
				w.takes = time.Second
				w.expect(w.start(), "succeeded: …")
				rig.Equal(t, w.peak, test.peak)
			})
		})
	}
}

func TestTheLimitsOfAModelsTurnsDoNotBindAFlow(t *testing.T) {
	var turns []string
	for range 60 {
		turns = append(turns, `{text: ok}`)
	}
	source := flowOf(`{for_each: "${1..60}", steps: [{generate: Go.}, {call: echo}]}`, `{value: done}`) + script(turns...)
	w := newWorld(t, source+"limits: {max_calls_per_turn: 1}\n")
	w.expect(w.start(), "succeeded: done")
	rig.Equal(t, w.result.Usage.Requests, 60)

	w = newWorld(t, source+"limits: {max_turns: 5, parallel_tools: 1}\n")
	w.expect(w.start(), "limit_exceeded: …max_turns…")
}
