package session_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

const (
	ask  = `{name: ask_human, arguments: {question: "Which?"}}`
	task = `arguments: {task: "Do it."}`
)

var crashSpecs = []struct {
	name, main string
	files      []string
}{
	{name: "parallel calls, an approval and a question", main: scripted(
		`{text: "Looking.", tool_calls: [{name: look}, {name: send}, {name: send}]}`,
		`{tool_calls: [{name: ship}, {name: send}, `+ask+`, {name: look}]}`,
		`{tool_calls: [{name: ship}, {name: ship}]}`,
		`{text: "Done."}`,
	)},
	{name: "an output that is rejected first", main: scripted(
		`{tool_calls: [{name: send}]}`,
		`{text: "Three."}`,
		`{tool_calls: [{name: final_output, arguments: {n: three}}]}`,
		`{tool_calls: [{name: final_output, arguments: {n: 3}}]}`,
	) + "  - {type: output, config: {schema: {type: object, required: [n], properties: {n: {type: integer}}}}}\n"},
	{
		name: "parallel and nested sub-agents",
		main: scripted(`{tool_calls: [{name: lead, `+task+`}, {name: send}, {name: hand, `+task+`}]}`, `{text: "Done."}`) +
			"  - {name: lead, type: agent, config: {spec: lead.yaml}}\n  - {name: hand, type: agent, config: {spec: hand.yaml}}\n",
		files: []string{
			"lead.yaml", scripted(`{tool_calls: [{name: hand, `+task+`}, `+ask+`, {name: look}]}`, `{text: "Led."}`) +
				"  - {name: hand, type: agent, config: {spec: hand.yaml}}\n",
			"hand.yaml", scripted(`{tool_calls: [{name: send}, {name: ship}]}`, `{text: "Handled."}`),
		},
	},
	{
		name: "a flow with each kind of step, nested",
		main: scripted(`{text: "Said."}`, `{text: "Said."}`) + everyKindOfStep +
			"  - {name: hand, type: agent, config: {spec: hand.yaml}}\n  - {name: inner, type: agent, config: {spec: inner.yaml}}\n",
		files: []string{
			"hand.yaml", scripted(`{tool_calls: [{name: ship}]}`, `{text: "Handled."}`),
			"inner.yaml", toolbox + "  - {type: flow, config: {steps: [{call: send}, {call: ship}]}}\n",
		},
	},
}

const everyKindOfStep = `
  - type: flow
    config:
      steps:
        - {id: list, value: [1, 2]}
        - id: items
          for_each: "${steps.list}"
          steps:
            - {id: said, generate: "Item ${item}"}
            - id: chosen
              switch:
                - when: "${item == 1}"
                  steps:
                    - parallel:
                        - {id: shipped, call: ship}
                        - {id: asked, call: ask_human, with: {question: "Which?"}}
                        - {id: handed, call: hand, with: {task: "Do it."}}
                - steps:
                    - repeat: [{id: looked, call: look}, {id: sent, if: "${index == 1}", call: send}]
                      until: "${steps.sent != nil}"
                      max: 2
            - value: ["${steps.said}", "${steps.chosen}"]
        - id: group
          on_error: continue
          steps:
            - {id: nested, call: inner, with: {task: "Do it."}}
            - {call: send, schema: {type: object}, retry: {max: 1}, on_error: continue}
            - fail: As planned.
        - return: ["${steps.items}", "${steps.nested}", "${errors.group}"]
`

func TestACrashAtAnyWriteChangesNothing(t *testing.T) {
	for _, test := range crashSpecs {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			calm := newWorld(t, test.main, test.files...)
			want := (&operator{world: calm}).finish()
			uncertain := 0
			for write := 1; write <= calm.store.commits; write++ {
				for _, after := range []bool{false, true} {
					t.Run(fmt.Sprintf("write %d after %t", write, after), func(t *testing.T) {
						w := newWorld(t, test.main, test.files...)
						w.store.crashAt(write, after)
						o := &operator{world: w, repeat: write%2 == 0}
						w.equal("the transcript", o.finish(), want)
						o.checkEffects(calm.effects)
						w.checkLogs()
						uncertain += len(o.uncertain)
					})
				}
			}
			if uncertain == 0 {
				t.Error("no crash fell within a call")
			}
		})
	}
}

// An operator takes the session "s" to its end, as someone would who can find
// out whether an interrupted call took effect.
type operator struct {
	*world
	repeat bool // after a crash it makes the same request, and not a bare resume

	cut       map[string]*runner.ToolStarted // the calls that were under way at the crash
	uncertain []string
}

func (o *operator) finish() []*llm.Message {
	for range 20 {
		req := prompt("s", "Go.")
		if head, err := session.New(o.store).Snapshot(o.Context(), "s"); err == nil && head.Status == runner.Succeeded {
			return head.Messages
		} else if err == nil && head.Revision > 0 {
			req = o.answer(head.Deferred[0]) // one at a time, so that some answers are partial
		}
		_, err := o.host.Run(o.Context(), o.plan, req)
		if o.store.restart() {
			o.equal("the code of a failed write", runner.AsError(err).Code, runner.CodeStoreError)
			err = o.recover(req)
		}
		o.check(err)
	}
	o.Fatal("the session does not end")
	return nil
}

func (o *operator) answer(call runner.DeferredCall) session.Request {
	req := resume("s")
	if call.Kind == snapshot.KindUncertain {
		o.uncertain = append(o.uncertain, call.ID)
	}
	switch {
	case call.Kind == snapshot.KindResult:
		req.Answers.Calls[call.ID] = "That one."
	case call.Kind == snapshot.KindUncertain && o.times("s", call.ID) > 0:
		req.Answers.Calls[call.ID] = "done: " + call.ID
	default:
		return resume("s", call.ID)
	}
	return req
}

func (o *operator) recover(req session.Request) error {
	runs := o.runs("s")
	if len(runs) == 0 || !runs[0].Ended.IsZero() || runs[0].Events == 0 {
		return nil // the crash fell between two runs
	}
	o.cut = map[string]*runner.ToolStarted{}
	for _, e := range o.events(runs[0].ID) {
		switch data := e.Data.(type) {
		case *runner.ToolStarted:
			o.cut[data.ID] = data
		case *runner.ToolFinished:
			delete(o.cut, data.ID)
		}
	}
	if !o.repeat {
		req = resume("s")
	}
	result, err := o.host.Run(o.Context(), o.plan, req)
	if err == nil && (result.RunID != runs[0].ID || o.events(result.RunID)[runs[0].Events].Type != "run_recovered") {
		err = errors.New("the run was not recovered under its own id")
	}
	return err
}

func (o *operator) checkEffects(calm map[[2]string]int) {
	o.equal("the number of calls", len(o.effects), len(calm))
	for call := range calm {
		id := call[1]
		times, cut, asked := o.times("s", id), o.cut[id], slices.Contains(o.uncertain, id)
		if cut != nil && cut.Idempotent && times == 2 {
			times = 1
		}
		if times != 1 || asked != (cut != nil && !cut.Idempotent) {
			o.Errorf("the call %s ran %d times; under way at the crash: %+v; uncertain: %t", id, times, cut, asked)
		}
	}
}
