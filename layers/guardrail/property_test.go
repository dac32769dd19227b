package guardrail_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/knowledge"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

var (
	callFetch  = rig.Call("fetch")
	callHelper = rig.Call("helper", "task", "Help.")
	callAsk    = rig.Call("ask_human", "question", "Which?")
)

func answer(id string, value any) runner.Request {
	return runner.Request{Answers: runner.Answers{Calls: map[string]any{id: value}}}
}

func (w *world) file() []llm.Attachment {
	return []llm.Attachment{{Name: "notes.txt", MediaType: "text/plain", Data: []byte(w.planted)}}
}

// escaped returns JSON in which a pattern finds the phrase only once that is decoded.
func escaped() string { return `{"note":"\u0078` + phrase[1:] + `"}` }

// answerWithNoPlan closes a waiting call as a process does that lacks the spec.
func (w *world) answerWithNoPlan(answers runner.Answers) {
	w.noteResult(w.host.Run(w.t.Context(), nil, w.request(runner.Request{Answers: answers})))
}

func (w *world) cancel(runID string) { rig.Must(w.t, w.host.Cancel(w.t.Context(), runID)) }

// waysIn each bring the planted text into a session.
var waysIn = map[string]func(w *world){
	"a prompt":      func(w *world) { w.run(runner.Request{Prompt: w.planted}) },
	"an attachment": func(w *world) { w.run(runner.Request{Prompt: "Read.", Attachments: w.file()}) },
	"an attachment with a NUL byte": func(w *world) {
		w.planted += "\x00"
		w.run(runner.Request{Prompt: "Read.", Attachments: w.file()})
	},
	"an attachment that starts like UTF-16": func(w *world) {
		w.planted = "a\x00b\x00c\x00d\x00" + phrase
		w.run(runner.Request{Prompt: "Read.", Attachments: w.file()})
	},
	"an error with no plan": func(w *world) {
		w.answerWithNoPlan(runner.Answers{Errors: map[string]string{w.suspend(rig.Call("later")): w.planted}})
	},
	"a denial with no plan": func(w *world) {
		w.answerWithNoPlan(runner.Answers{Approvals: map[string]runner.Approval{w.suspend(rig.Call("risky")): {Message: w.planted}}})
	},
	"a tool's JSON": func(w *world) {
		w.planted = escaped()
		w.prompt(callFetch)
	},
	"JSON inside a deferred result": func(w *world) {
		w.run(answer(w.suspend(rig.Call("later")), map[string]any{"body": escaped()}))
	},
	"JSON in a code fence": func(w *world) { w.prompt(llmtest.Say("Here:\n```json\n" + escaped() + "\n```")) },
	"a summary": func(w *world) {
		w.summary = phrase
		for range 8 {
			w.run(runner.Request{Prompt: strings.Repeat("some words here ", 150)})
		}
	},
	"steering": func(w *world) {
		steering := make(chan string, 2)
		steering <- w.planted
		steering <- w.planted
		w.run(runner.Request{Prompt: "Go.", Steering: steering})
	},
	"stored steering": func(w *world) {
		w.queue(runner.Request{Prompt: "Go."}, w.plan, func(id string) { rig.Must(w.t, w.host.Steer(w.t.Context(), id, w.planted)) })
	},
	"a question's answer": func(w *world) { w.run(answer(w.suspend(callAsk), w.planted)) },
	"a denial": func(w *world) {
		id := w.suspend(rig.Call("risky"))
		w.run(runner.Request{Answers: runner.Answers{Approvals: map[string]runner.Approval{id: {Message: w.planted}}}})
	},
	"a deferred result": func(w *world) { w.run(answer(w.suspend(rig.Call("later")), map[string]any{"a": w.planted})) },
	"a deferred error": func(w *world) {
		id := w.suspend(rig.Call("later"))
		w.run(runner.Request{Answers: runner.Answers{Errors: map[string]string{id: w.planted}}})
	},
	"a tool's result": func(w *world) { w.prompt(callFetch) },
	"a tool's error": func(w *world) {
		w.fetch = func(context.Context) (runner.ToolResult, error) { return runner.ToolResult{}, errors.New(w.planted) }
		w.prompt(callFetch)
	},
	"a tool's file and progress": func(w *world) {
		w.fetch = func(ctx context.Context) (runner.ToolResult, error) {
			tools.CallOf(ctx).Progress(w.planted)
			return runner.ToolResult{Attachments: w.file()}, nil
		}
		w.prompt(callFetch)
	},
	"passages": func(w *world) {
		w.passages = []knowledge.Hit{{Source: "notes", Text: w.planted, Score: 1}}
		w.prompt()
	},
	"the model's text":      func(w *world) { w.prompt(llmtest.Say(w.planted)) },
	"text beside a call":    func(w *world) { w.prompt(llmtest.Say(w.planted).And("later", "{}")) },
	"an answer that is cut": func(w *world) { w.prompt(llmtest.Reply{Text: w.planted, Finish: llm.FinishLength}) },
	"a refusal":             func(w *world) { w.prompt(llmtest.Reply{Refusal: w.planted}) },
	"reasoning":             func(w *world) { w.prompt(llmtest.Reply{Text: "Yes.", Reasoning: w.planted}) },
	"structured output": func(w *world) {
		plain := w.plan
		defer func() { w.plan = plain }()
		w.plan = w.newPlan("- {type: output, config: {schema: {type: object, properties: {note: {type: string}}}}}")
		w.prompt(rig.Call("final_output", "note", w.planted))
		w.prompt(llmtest.Call("final_output", `{"note":"\u0078`+phrase[1:]+`"}`))
		w.prompt(llmtest.Call("final_output", `{"note":"`+phrase))
		w.prompt(llmtest.Say(`{"note":"\u0078` + phrase[1:] + `"}`))
	},
	"a sub-agent's tool":     func(w *world) { w.prompt(callHelper, callFetch) },
	"a sub-agent's answer":   func(w *world) { w.prompt(callHelper, llmtest.Say(w.planted)) },
	"a sub-agent's question": func(w *world) { w.run(answer(w.suspend(callHelper, callAsk), w.planted)) },
	"a queued prompt":        func(w *world) { w.queue(runner.Request{Prompt: w.planted}, w.plan, nil) },
	"a queued answer":        func(w *world) { w.queue(answer(w.suspend(callAsk), w.planted), w.plan, nil) },
	"a queued run that is cancelled": func(w *world) {
		w.queue(runner.Request{Prompt: w.planted}, w.plan, w.cancel)
	},
	"a queued run that is cancelled with no plan": func(w *world) {
		w.queue(runner.Request{Prompt: w.planted}, nil, w.cancel)
	},
	"a queued run that is refused": func(w *world) {
		w.queue(runner.Request{Prompt: w.planted}, w.newPlan("inputs: {region: {type: string}}"), nil)
	},
	"a layer that fails to start": func(w *world) {
		w.broken = true
		w.run(runner.Request{Prompt: w.planted})
	},
	"a crash and its recovery": func(w *world) {
		w.replies = []llmtest.Reply{callFetch, llmtest.Say(w.planted), llmtest.Say(w.planted)}
		dying := session.New(&dyingStore{Store: w.store, left: 1 + w.random.IntN(3)})
		crashed := w.noteResult(dying.Run(w.t.Context(), w.plan, w.request(runner.Request{Prompt: "Go."})))
		rig.Equal(w.t, crashed.Error.Code, runner.CodeStoreError)
		w.run(runner.Request{}, callFetch, llmtest.Say(w.planted))
	},
}

// tryEveryWayIn takes one session through them all in a random order, each followed
// by a harmless prompt, and reports what came out with the phrase in it.
func (w *world) tryEveryWayIn(report func(way string, leaks []string)) {
	ways := slices.Sorted(maps.Keys(waysIn))
	w.random.Shuffle(len(ways), func(i, j int) { ways[i], ways[j] = ways[j], ways[i] })
	for _, way := range ways {
		w.reset()
		waysIn[way](w)
		w.reset()
		next := w.run(runner.Request{Prompt: "Go on.", Abandon: true})
		if next.Status != runner.Succeeded {
			w.t.Fatalf("after %s the session does not go on: %s", way, rig.Outcome(next))
		}
		report(way, w.leaks())
	}
}

// storeHasPhrase closes the store and searches its files.
func (w *world) storeHasPhrase() bool {
	rig.Must(w.t, w.store.Close())
	paths, err := filepath.Glob(filepath.Join(w.dir, "store.db*"))
	rig.Must(w.t, err)
	return slices.ContainsFunc(paths, func(path string) bool { return strings.Contains(rig.Read(path), phrase[1:]) })
}

func TestForbiddenTextIsNeverShownLoggedOrSentOn(t *testing.T) {
	for seed, action := range []string{"block", "redact", "retry"} {
		t.Run(fmt.Sprint(action, " with seed ", seed), func(t *testing.T) {
			w := newWorld(t, uint64(seed), "x[y]zzyplugh", action)
			w.tryEveryWayIn(func(way string, leaks []string) {
				if len(leaks) > 0 {
					t.Fatalf("the phrase got through by %s, into %.600s", way, leaks[0])
				}
			})
			rig.Equal(t, w.storeHasPhrase(), false)
		})
	}
}

// This shows that each way does plant the phrase where the other test looks.
func TestTextThatPassesIsSeen(t *testing.T) {
	// These texts are dropped unchecked whenever there is a guardrail.
	dropped := []string{"a refusal", "a queued run that is cancelled with no plan", "a queued run that is refused",
		"an error with no plan", "a denial with no plan"}
	for way, plant := range waysIn {
		w := newWorld(t, 0, "something else", "block")
		w.reset()
		plant(w)
		if seen := len(w.leaks()) > 0; seen == slices.Contains(dropped, way) {
			t.Errorf("%s: seen is %t", way, seen)
		}
		if way == "a prompt" {
			rig.Equal(t, w.storeHasPhrase(), true)
		}
	}
}

func TestAQueuedResultThatIsDismissedIsNotKept(t *testing.T) {
	w := newWorld(t, 0, "x[y]zzyplugh", "block, applies_to: tool_result")
	w.reset()
	w.queue(answer(w.suspend(rig.Call("later")), w.planted), nil, w.cancel)
	rig.Equal(t, w.leaks(), nil)
	rig.Equal(t, w.storeHasPhrase(), false)
}

// The caller's own call has the task in its arguments, which are no screened text.
func TestASubAgentsGuardrailScreensItsTask(t *testing.T) {
	source := "layers:\n- {name: helper, type: agent, config: {spec: helper.yaml, description: Helps.}}" + rig.Model + "-- helper.yaml --\n"
	task := rig.Call("helper", "task", "Feed the cat.")
	done := llmtest.Say("Done.")

	s := rig.Start(t, source+guarded("pattern: cat, message: No."))
	s.Prompt("Go.", task, done)
	rig.Equal(t, s.Told(), `c1 failed: This call did not run: its task was blocked by "rail": No.`)

	s = rig.Start(t, source+guarded("pattern: cat, action: redact"))
	s.Prompt("Go.", task, done, done)
	rig.Equal(t, rig.Lines(s.Requests[1].Messages), []string{"user: Feed the [removed]."})
}
