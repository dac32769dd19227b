package runner_test

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

func TestEventsTellTheRunAndSurviveJSON(t *testing.T) {
	look, _ := echo("look")
	s := rig.Start(t, withKit, kitOf(look))
	res := s.Prompt("Hi", call("look", `{"n":12345678901234567890.10}`), say("ok"))
	expect(t, res, "succeeded: ok")
	rig.Equal(t, res.Usage, llm.Usage{Requests: 2, InputTokens: 20, OutputTokens: 10})
	rig.Equal(t, s.Told(), `c1: {"n":12345678901234567890.10}`)
	var types []string
	for _, e := range s.Events {
		types = append(types, string(e.Type))
		written, _ := json.Marshal(e)
		var read runner.Event
		rig.Equal(t, json.Unmarshal(written, &read), nil)
		again, _ := json.Marshal(read)
		rig.Equal(t, string(again), string(written))
	}
	rig.Equal(t, strings.Join(types, " "), "run_started layer_changed model_started model_finished tool_started tool_finished "+
		"model_started text_delta text_delta model_finished run_succeeded")
}

func TestBadCallsGoToTheModel(t *testing.T) {
	const notRun = "c1 failed: This call did not run: "
	for name, test := range map[string]struct{ tool, args, want string }{
		"unknown tool":     {"lok", `{}`, `c1 failed: There is no tool "lok"; did you mean "look"?`},
		"wrong type":       {"look", `{"ids":3}`, notRun + "its arguments are invalid: ids: expected array, but got number"},
		"huge number":      {"look", `{"n":1e9999999}`, notRun + "its arguments are invalid: the number 1e9999999 is out of range: its length or its exponent passes 400"},
		"cut JSON":         {"look", `{"ids":[1`, notRun + `its arguments are not one whole JSON object. They began: {"ids":[1`},
		"not an object":    {"look", `[1]`, notRun + `its arguments are not one whole JSON object. They began: [1]`},
		"no arguments":     {"look", ``, "c1: {}"},
		"null arguments":   {"look", `null`, "c1: {}"},
		"array as string":  {"look", `{"ids":"[1, 2]"}`, `c1: {"ids":[1,2]}`},
		"a key twice":      {"look", `{"ids":3,"ids":[]}`, `c1: {"ids":[]}`},
		"error":            {"fail", `{}`, "c1 failed: boom"},
		"panic":            {"panic", `{}`, "c1 failed: the tool panicked: two lines"},
		"goroutine's exit": {"exit", `{}`, "c1 failed: the tool stopped without a result"},
		"timeout":          {"slow", `{}`, "c1 failed: the tool timed out after 1m0s; it may have taken effect"},
		"not text":         {"binary", `{}`, "c1: a\uFFFDb\uFFFD"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				look, _ := echo("look")
				look.Parameters = json.RawMessage(`{"type":"object","properties":{"ids":{"type":"array"},"n":{"minimum":1}}}`)
				slow := stuck("slow")
				slow.Timeout = time.Minute
				s := rig.Start(t, withKit, kitOf(look, slow,
					tool("fail", func(context.Context, *runner.Call) (string, error) { return "", errBoom }),
					tool("panic", func(context.Context, *runner.Call) (string, error) { panic("two\nlines") }),
					tool("exit", func(context.Context, *runner.Call) (string, error) { runtime.Goexit(); return "", nil }),
					tool("binary", func(context.Context, *runner.Call) (string, error) { return "a\x00b\xff", nil }),
				))
				expect(t, s.Prompt("Hi", call(test.tool, test.args), say("ok")), "succeeded: ok")
				rig.Equal(t, s.Told(), test.want)
			})
		})
	}
}

func TestAnswersThatAreNone(t *testing.T) {
	for want, reply := range map[string]llmtest.Reply{
		"succeeded: ":                           {},
		"content_filter: the model refused: no": {Refusal: "no"},
		"content_filter: the provider's content filter stopped the answer":                             {Finish: llm.FinishContentFilter},
		"output_truncated: the answer was cut at the model's cap on output; raise settings.max_tokens": {Text: "a", Finish: llm.FinishLength},
		"model_error: the model stopped to call a tool, but sent neither a call nor any text":          {Finish: llm.FinishToolCalls},
	} {
		expect(t, rig.Start(t, withKit, kitOf()).Prompt("Hi", reply), want)
	}
}

func TestCallIDsAreUniqueInTheSession(t *testing.T) {
	look, _ := echo("look")
	s := rig.Start(t, withKit, kitOf(look))
	same := llmtest.Reply{Finish: llm.FinishLength, Calls: []llm.Call{{ID: "0", Name: "look"}, {ID: "0", Name: "look"}, {ID: "a b", Name: "look"}}}
	s.Prompt("One", same, same, say("ok"))
	s.Prompt("Two", same, say("ok"))
	ids := map[string]bool{}
	for _, m := range s.Snapshot.Messages {
		for _, c := range m.Calls {
			ids[c.ID] = true
		}
	}
	rig.Equal(t, len(ids), 9)
}

func TestOnlyAPlainCallIDIsKept(t *testing.T) {
	for id, want := range map[string]bool{
		"call_aZ09.x:y-z": true, "0": true,
		"": false, "_a": false, "-a": false, "a b": false, "a/b": false, "a\n": false, "é": false, "a[0]": false,
	} {
		look, _ := echo("look")
		s := rig.Start(t, withKit, kitOf(look))
		s.Prompt("Hi", llmtest.Reply{Calls: []llm.Call{{ID: id, Name: "look"}}}, say("ok"))
		stored := s.Snapshot.Messages[1].Calls[0].ID
		if isKept := stored == id; isKept != want {
			t.Errorf("the id %q was stored as %q", id, stored)
		}
	}
}

func TestToolNamesAreMappedForTheWire(t *testing.T) {
	var tools []*runner.Tool
	for _, name := range []string{"a.b", "a/b", "1st", strings.Repeat("x", 70)} {
		tools = append(tools, tool(name, func(_ context.Context, c *runner.Call) (string, error) { return c.Name, nil }))
	}
	s := rig.Start(t, withKit, kitOf(tools...))
	for i, offered := range runner.Preview(s.Plan, nil).Tools {
		if len(offered.Name) > 64 || strings.ContainsAny(offered.Name, "./") || offered.Name[0] < 'a' {
			t.Errorf("%q is offered as %q", tools[i].Name, offered.Name)
		}
		s.Prompt("Hi", call(offered.Name, ""), say("ok"))
		rig.Equal(t, s.Told(), fmt.Sprintf("c%d: %s", i+1, tools[i].Name))
	}
}

func TestSteering(t *testing.T) {
	look, _ := echo("look")
	for name, test := range map[string]struct {
		at      runner.EventType
		replies []llmtest.Reply
		want    []string
	}{
		"after the batch": {
			"tool_started", []llmtest.Reply{call("look", "").And("look", ""), say("ok")},
			[]string{"user: Hi", "assistant: c1=look c2=look", "c1: {}", "c2: {}", "steering: Shorter"},
		},
		"after the last answer": {
			"text_delta", []llmtest.Reply{say("long"), say("ok")},
			[]string{"user: Hi", "assistant: long", "steering: Shorter"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			steering, once := make(chan string, 2), new(sync.Once)
			s := rig.Start(t, withKit, kitOf(look))
			res := s.Run(t.Context(), runner.Request{Prompt: "Hi", Steering: steering, OnEvent: func(e runner.Event) {
				if e.Type == test.at {
					once.Do(func() { steering <- " "; steering <- "Shorter"; close(steering) })
				}
			}}, test.replies...)
			expect(t, res, "succeeded: ok")
			rig.Equal(t, s.Seen(), test.want)
		})
	}
}

func TestSteeringWaitsWithTheCalls(t *testing.T) {
	steering := make(chan string, 1)
	hint := tool("hint", func(context.Context, *runner.Call) (string, error) { steering <- "Hurry"; return "", nil })
	s := rig.Start(t, withKit, kitOf(hint, &runner.Tool{Name: "wait"}))
	s.Run(t.Context(), runner.Request{Prompt: "Hi", Steering: steering}, call("wait", "").And("hint", ""))
	s.Resume("calls: {c1: here}", say("ok"))
	rig.Equal(t, s.Seen()[2:], []string{"c1: here", "c2:", "steering: Hurry"})
}

func TestConcurrentRunsShareNothing(t *testing.T) {
	ship, runs := confirmed("ship")
	first := rig.Start(t, withKit, kitOf(ship))
	first.Prompt("Hello", say("Hi"))
	var group sync.WaitGroup
	for i := range 32 {
		group.Go(func() {
			s := &rig.Session{T: t, Plan: first.Plan, Snapshot: first.Snapshot}
			args := fmt.Sprintf(`{"n":%d}`, i)
			s.Prompt(args, call("ship", args))
			expect(t, s.Resume("approvals: {c1: true}", say(args)), "succeeded: "+args)
			rig.Equal(t, s.Seen(), []string{"user: Hello", "assistant: Hi", "user: " + args, "assistant: c1=ship", "c1: " + args})
		})
	}
	group.Wait()
	rig.Equal(t, runs.Load(), 32)
}

func TestRefusedRequests(t *testing.T) {
	const source = "inputs: {n: {type: integer, default: 1}}\nlayers:" + rig.Model
	for want, req := range map[string]runner.Request{
		`the user's message is blank; give a prompt, or "user" in a prompt layer`:   {Prompt: " \n"},
		"there is nothing to resume: the session's status is new; give it a prompt": {Mode: runner.ModeResume},
		"a request has either a prompt or answers; resume first, then prompt":       {Prompt: "Hi", Answers: runner.Answers{Errors: map[string]string{"c1": "x"}}},
		`the input "n": expected integer, but got string ("many")`:                  {Prompt: "Hi", Inputs: map[string]any{"n": "many"}},
		`the attachment "a" has no media type`:                                      {Prompt: "Hi", Attachments: []llm.Attachment{{Name: "a"}}},
		"the prompt and its attachments are larger than 32 MiB": {
			Prompt: "H", Attachments: []llm.Attachment{{MediaType: "image/png", Data: make([]byte, runner.MaxMessageSize)}},
		},
	} {
		s := rig.Start(t, source)
		expect(t, s.Run(t.Context(), req), "invalid_request: "+want)
		rig.Equal(t, fmt.Sprint(runner.Validate(s.Plan, req)), want)
	}
}

func TestInputsBindOnce(t *testing.T) {
	s := rig.Start(t, "inputs: {n: {type: integer}}\nlayers:\n- {type: prompt, config: {system: 'Count to ${inputs.n}.'}}"+rig.Model)
	s.Run(t.Context(), runner.Request{Prompt: "Hi", Inputs: map[string]any{"n": "3"}}, say("ok"))
	s.Prompt("Again", say("ok"))
	rig.Equal(t, s.Requests[0].System, "Count to 3.")
	expect(t, s.Run(t.Context(), runner.Request{Prompt: "Hi", Inputs: map[string]any{"n": 3}}, say("ok")), "succeeded: ok")
	expect(t, s.Run(t.Context(), runner.Request{Prompt: "Hi", Inputs: map[string]any{"n": 4}}),
		`invalid_request: the input "n" was bound to 3 when the session started, and stays`)
}

func TestAttachmentsTravelWithTheirMessage(t *testing.T) {
	files := []llm.Attachment{{Name: "a.png", MediaType: "image/png", Data: []byte("\x89PNG\x00\xff")}}
	s := rig.Start(t, withKit, kitOf())
	s.Run(t.Context(), runner.Request{Prompt: "Look", Attachments: files}, say("ok"))
	s.Prompt("Again", say("ok"))
	rig.Equal(t, s.Requests[0].Messages[0].Attachments, files)
}

// journal records the types of each commit's events, and fails at one of them.
type journal struct {
	commits []string
	failAt  string
}

func (j *journal) Append(_ context.Context, events []runner.Event) error {
	var types []string
	for _, e := range events {
		types = append(types, string(e.Type))
	}
	if slices.Contains(types, j.failAt) {
		return errBoom
	}
	j.commits = append(j.commits, strings.Join(types, " "))
	return nil
}

func (j *journal) Finish(ctx context.Context, events []runner.Event, _ *snapshot.Snapshot) error {
	return j.Append(ctx, events)
}

func TestEventsThatFallTogetherShareACommit(t *testing.T) {
	look, _ := echo("look")
	j := new(journal)
	rig.Start(t, withKit, kitOf(look)).Run(t.Context(), runner.Request{Prompt: "Hi", Durability: runner.Durability{Journal: j}}, call("look", ""), say("ok"))
	rig.Equal(t, j.commits, []string{
		"run_started layer_changed model_started", "model_finished tool_started", "tool_finished model_started", "model_finished run_succeeded",
	})
}

func TestAToolRunsOnlyOnceItsStartIsStored(t *testing.T) {
	look, runs := echo("look")
	req := runner.Request{Prompt: "Hi", Durability: runner.Durability{Journal: &journal{failAt: "tool_started"}}}
	res := rig.Start(t, withKit, kitOf(look)).Run(t.Context(), req, call("look", ""))
	expect(t, res, "store_error: boom")
	rig.Equal(t, runs.Load(), 0)
	rig.Equal(t, res.Snapshot, nil)
}
