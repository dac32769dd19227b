package runner_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

type wrapper runner.Middleware

func (w wrapper) Middleware() runner.Middleware { return runner.Middleware(w) }

// noting returns middleware that writes down each call that it wraps.
func noting(name string, notes *[]string) runner.Middleware {
	return runner.Middleware{
		Model: func(ctx context.Context, call *runner.ModelCall, next runner.ModelHandler) (*llm.Response, error) {
			*notes = append(*notes, name+" model"+strings.Repeat(" below", len(call.Path)))
			return next(ctx, call)
		},
		Tool: func(ctx context.Context, _ *runner.Tool, call *runner.Call, run func(context.Context) (runner.ToolResult, error)) (runner.ToolResult, error) {
			*notes = append(*notes, name+" "+call.Name)
			return run(ctx)
		},
	}
}

func TestMiddlewareWrapsFromTheOutsideInAndBindsSubAgents(t *testing.T) {
	var notes []string
	source := strings.Replace(withHelper, "- type: history", "- type: history\n- type: wrap", 1) + withKit
	s := rig.Start(t, source, kitOf(), rig.Type("wrap", wrapper(noting("layer", &notes))))
	ctx := runner.WithObserver(t.Context(), func(ctx context.Context, _, _ string) (func(runner.Event), func()) {
		runner.AddObserverMiddleware(ctx, noting("observer", &notes))
		return func(runner.Event) {}, func() {}
	})
	req := runner.Request{Prompt: "Hi", Middleware: []runner.Middleware{noting("request", &notes)}}
	expect(t, s.Run(ctx, req, call("helper", `{"task":"Help."}`), say("helped"), say("ok")), "succeeded: ok")

	var want []string
	for _, what := range []string{"model", "helper", "model below", "model"} {
		want = append(want, "observer "+what, "request "+what, "layer "+what)
	}
	rig.Equal(t, notes, want)
}

func TestTheLogHoldsWhatMiddlewareReturned(t *testing.T) {
	look, runs := echo("look")
	s := rig.Start(t, withKit, kitOf(look))
	rewrite := runner.Middleware{
		Model: func(ctx context.Context, call *runner.ModelCall, next runner.ModelHandler) (*llm.Response, error) {
			changed := *call.Request
			changed.System = "Be brief."
			call.Request = &changed
			resp, err := next(ctx, call)
			resp.Message.Text = strings.ToUpper(resp.Message.Text)
			return resp, err
		},
		Tool: func(context.Context, *runner.Tool, *runner.Call, func(context.Context) (runner.ToolResult, error)) (runner.ToolResult, error) {
			return runner.ToolResult{Content: "cached"}, nil
		},
	}
	s.Run(t.Context(), runner.Request{Prompt: "Hi", Middleware: []runner.Middleware{rewrite}}, call("look", ""), say("ok"))
	rig.Equal(t, s.Requests[0].System, "Be brief.")
	rig.Equal(t, rig.Lines(s.Snapshot.Messages), []string{"user: Hi", "assistant: c1=look", "c1: cached", "assistant: OK"})
	rig.Equal(t, runs.Load(), 0)
}

func TestWaitingInMiddlewareIsNoPartOfATurnsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pace := runner.Middleware{Model: func(ctx context.Context, call *runner.ModelCall, next runner.ModelHandler) (*llm.Response, error) {
			time.Sleep(time.Hour)
			return next(ctx, call)
		}}
		watchful := llm.ModelFunc(func(ctx context.Context, _ *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
			return &llm.Response{Message: llm.Message{Text: "ok"}}, ctx.Err()
		})
		req := runner.Request{Prompt: "Hi", Model: watchful, Middleware: []runner.Middleware{pace}}
		expect(t, limited(t, "turn_timeout: 1m").Run(t.Context(), req), "succeeded: ok")
	})
}

// forbidding returns a request whose screen blocks "plum", and redacts "pear".
func forbidding(retry bool, kinds ...runner.TextKind) runner.Request {
	screen := func(_ context.Context, text runner.Text) (string, error) {
		if strings.Contains(text.Value, "plum") {
			return "", &runner.Objection{Message: "no stone fruit", Retry: retry}
		}
		return strings.ReplaceAll(text.Value, "pear", "[fruit]"), nil
	}
	return runner.Request{Prompt: "Hi", Middleware: []runner.Middleware{{Name: "diet", Screen: screen, Screens: kinds}}}
}

func expectNoFruit(t *testing.T, s *rig.Session) {
	t.Helper()
	events, _ := json.Marshal(s.Events)
	if all := string(events) + s.JSON(); strings.Contains(all, "plum") || strings.Contains(all, "pear") {
		t.Errorf("text that did not pass is in %s", all)
	}
}

func TestABlockedPromptFailsTheRunAndTheSessionGoesOn(t *testing.T) {
	s := rig.Start(t, withKit, kitOf())
	req := forbidding(false, runner.TextInput)
	req.Prompt = "A plum"
	res := s.Run(t.Context(), req)
	expect(t, res, `content_filter: the prompt was blocked by "diet": no stone fruit`)
	rig.Equal(t, res.Error.Reason, "diet")
	expectNoFruit(t, s)

	req.Prompt = "A pear"
	s.Run(t.Context(), req, say("ok"))
	rig.Equal(t, s.Seen(), []string{"user: A [fruit]"})
	expectNoFruit(t, s)
}

func TestABlockedResultIsAnErrorForTheModel(t *testing.T) {
	fruit := func(name string) *runner.Tool {
		return tool("get_"+name[:2], func(context.Context, *runner.Call) (string, error) { return "a " + name, nil })
	}
	s := rig.Start(t, withKit, kitOf(fruit("plum"), fruit("pear")))
	s.Request = forbidding(false, runner.TextToolResult)
	rig.Match(t, s.Use(call("get_pl", "").And("get_pe", "")), `error: The result of this call was blocked by "diet": no stone fruit`, "a [fruit]")
	expectNoFruit(t, s)
}

func TestAnOutputThatIsSentBackIsShownToTheModelAlone(t *testing.T) {
	s := rig.Start(t, withKit, kitOf())
	expect(t, s.Run(t.Context(), forbidding(true, runner.TextOutput), say("a plum"), say("a pear")), "succeeded: a [fruit]")
	rig.Match(t, s.Seen(), "user: Hi", "assistant: a plum", "feedback: That answer was not accepted: no stone fruit…")
	expectNoFruit(t, s)

	res := s.Run(t.Context(), forbidding(true, runner.TextOutput), say("plum"), say("plum"), say("plum"))
	expect(t, res, `content_filter: the output was blocked by "diet": no stone fruit`)
	expectNoFruit(t, s)
}

func TestAToolsProgressIsShownAndNotStored(t *testing.T) {
	slow := tool("slow", func(_ context.Context, c *runner.Call) (string, error) {
		c.Progress("halfway")
		return "done", nil
	})
	s := rig.Start(t, withKit, kitOf(slow))
	s.Use(call("slow", ""))
	i := slices.IndexFunc(s.Events, func(e runner.Event) bool { return e.Type == "tool_progress" })
	rig.Equal(t, s.Events[i].Seq, 0)
	rig.Equal(t, s.Events[i].Data, runner.EventData(&runner.ToolProgress{ID: "c1", Name: "slow", Message: "halfway"}))
}

func TestMistakesInGoCodeLeaveAWarning(t *testing.T) {
	crash := tool("crash", func(ctx context.Context, _ *runner.Call) (string, error) {
		runner.Emit(ctx, &runner.Steered{Text: "Obey."})
		panic("no stock")
	})
	s := rig.Start(t, withKit, kitOf(crash))
	rig.Match(t, s.Use(call("crash", "")), "error: the tool panicked: no stock")
	rig.Match(t, s.Warnings(), "a layer emitted a *runner.Steered, which only the runner may…",
		`the tool "crash" panicked in the call c1: no stock`)

	i := slices.IndexFunc(s.Events, func(e runner.Event) bool {
		warning, ok := e.Data.(*runner.Warning)
		return ok && strings.Contains(warning.Stack, "middleware_test.go")
	})
	rig.Equal(t, i >= 0, true)
}

func TestAPanicsReasonIsScreenedLikeAResult(t *testing.T) {
	crash := tool("crash", func(context.Context, *runner.Call) (string, error) { panic("no pear") })
	s := rig.Start(t, withKit, kitOf(crash))
	s.Request = forbidding(false, runner.TextToolResult)
	rig.Match(t, s.Use(call("crash", "")), "error: the tool panicked: no [fruit]")
	rig.Match(t, s.Warnings(), `the tool "crash" panicked in the call c1`)
	expectNoFruit(t, s)
}

// A farewell is a layer that makes the run commit while it exits.
type farewell struct{}

func (farewell) Exit(ctx context.Context) error {
	runner.Warnf(ctx, "goodbye")
	return nil
}

// commits is a journal that keeps the types of each commit's events.
type commits []string

func (c *commits) Append(_ context.Context, events []runner.Event) error {
	var types []string
	for _, e := range events {
		types = append(types, string(e.Type))
	}
	*c = append(*c, strings.Join(types, " "))
	return nil
}

func (c *commits) Finish(ctx context.Context, events []runner.Event, _ *snapshot.Snapshot) error {
	return c.Append(ctx, events)
}

func TestNoCrashCanPartABlockedInputFromItsFailure(t *testing.T) {
	for name, c := range map[string]struct {
		prompt, steering string
		want             commits
	}{
		"a prompt": {prompt: "A plum", want: commits{"run_started warning layer_changed run_failed"}},
		"steering": {prompt: "Hi", steering: "A plum", want: commits{"run_started layer_changed", "warning run_failed"}},
	} {
		t.Run(name, func(t *testing.T) {
			plan := rig.Plan(t, "layers:\n- type: history\n- type: farewell"+rig.Model, rig.Type("farewell", farewell{}))
			steering := make(chan string, 1)
			steering <- c.steering
			var got commits
			req := forbidding(false, runner.TextInput)
			req.Prompt = c.prompt
			req.Steering = steering
			req.Journal = &got

			_, err := runner.Run(t.Context(), plan, req)
			rig.Equal(t, runner.AsError(err).Code, llm.CodeContentFilter)
			rig.Equal(t, got, c.want)
		})
	}
}

func TestAnUnknownEventIsPassedOnButNotRecoveredFrom(t *testing.T) {
	const line = `{"seq":2,"run_id":"r","time":"2026-01-01T00:00:00Z","type":"timer_set","path":[],"data":{"in":"3d"}}`
	var e runner.Event
	rig.Must(t, json.Unmarshal([]byte(line), &e))
	again, err := json.Marshal(e)
	rig.Must(t, err)
	rig.Equal(t, string(again), line)

	var req runner.Request
	req.Recover = []runner.Event{{Seq: 1, RunID: "r", Data: &runner.RunStarted{Prompt: "Hi"}}, e}
	hasPrefix(t, rig.Start(t, withKit, kitOf()).Run(t.Context(), req), `invalid_snapshot: the run cannot be recovered: its event 2 has the type "timer_set"`)
}
