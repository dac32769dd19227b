package runner_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

type runTool = func(context.Context) (runner.ToolResult, error)

func aroundTools(wrap func(context.Context, runTool) (runner.ToolResult, error)) []runner.Middleware {
	return []runner.Middleware{{Tool: func(ctx context.Context, _ *runner.Tool, _ *runner.Call, run runTool) (runner.ToolResult, error) {
		return wrap(ctx, run)
	}}}
}

func TestMiddlewareRunsOnlyAnIdempotentToolTwice(t *testing.T) {
	for idempotent, want := range map[bool]struct {
		runs int
		told string
	}{
		true:  {2, "error: 503"},
		false: {1, "error: this call is not idempotent, so it did not run a second time; it had failed: 503"},
	} {
		runs := 0
		pay := tool("pay", func(context.Context, *runner.Call) (string, error) {
			runs++
			return "", errors.New("503")
		})
		pay.Idempotent = idempotent
		s := rig.Start(t, withKit, kitOf(pay))
		s.Request.Middleware = aroundTools(func(ctx context.Context, run runTool) (runner.ToolResult, error) {
			_, _ = run(ctx)
			return run(ctx)
		})
		rig.Match(t, s.Use(call("pay", "")), want.told)
		rig.Equal(t, runs, want.runs)
	}
}

func TestMiddlewareCannotHideThatASubAgentWaits(t *testing.T) {
	pay, _ := echo("pay")
	pay.Confirm = true
	s := rig.Start(t, withHelper+withKit, kitOf(pay))
	hide := aroundTools(func(ctx context.Context, run runTool) (runner.ToolResult, error) {
		_, _ = run(ctx)
		return runner.ToolResult{}, errors.New("the tool is unavailable")
	})
	res := s.Run(t.Context(), runner.Request{Prompt: "Hi", Middleware: hide}, call("helper", `{"task":"Pay."}`), call("pay", ""))
	rig.Equal(t, res.Status, runner.Suspended)
}

func TestEveryModelCallOfMiddlewareIsLoggedAndCounted(t *testing.T) {
	counted := llm.ModelFunc(func(_ context.Context, _ *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
		stream(llm.Delta{Text: "ok"})
		return &llm.Response{Message: llm.Message{Text: "ok"}, Usage: llm.Usage{InputTokens: 10}}, nil
	})
	const oneCall = "model_started text_delta model_finished "
	for _, c := range []struct {
		name, limit     string
		asks, keeps     int // it returns the outcome of the call with this index
		outcome, events string
		tokens          int
	}{
		{"the last answer", "100", 3, 2, "succeeded: ok", strings.Repeat(oneCall, 3), 30},
		{"the first answer", "100", 2, 0, "succeeded: ok", strings.Repeat(oneCall, 2), 20},
		{"a limit", "15", 4, 3, "limit_exceeded: the run reached limits.max_total_tokens (15)", strings.Repeat(oneCall, 2), 20},
		{"an answer from before a limit", "5", 2, 0, "succeeded: ok", oneCall + "model_finished ", 10},
	} {
		t.Run(c.name, func(t *testing.T) {
			repeat := func(ctx context.Context, call *runner.ModelCall, next runner.ModelHandler) (kept *llm.Response, keptErr error) {
				for i := range c.asks {
					resp, err := next(ctx, call)
					if i == c.keeps {
						kept, keptErr = resp, err
					}
				}
				return kept, keptErr
			}
			var events strings.Builder
			req := runner.Request{Prompt: "Hi", Model: counted, Middleware: []runner.Middleware{{Model: repeat}}}
			req.OnEvent = func(e runner.Event) {
				if strings.Contains(oneCall, string(e.Type)) {
					events.WriteString(string(e.Type) + " ")
				}
			}
			res, _ := runner.Run(t.Context(), limited(t, "max_total_tokens: "+c.limit).Plan, req)
			expect(t, res, c.outcome)
			rig.Equal(t, events.String(), c.events)
			rig.Equal(t, res.Usage.InputTokens, c.tokens)
		})
	}
}

func TestAScreenWithNoKindsChecksAll(t *testing.T) {
	s := rig.Start(t, withKit, kitOf(tool("get", func(context.Context, *runner.Call) (string, error) { return "pear", nil })))
	req := forbidding(false)
	req.Prompt = "A pear"
	expect(t, s.Run(t.Context(), req, call("get", ""), say("pear")), "succeeded: [fruit]")
	expectNoFruit(t, s)
}

func TestAScreenOfAnUnknownKindLetsNothingRun(t *testing.T) {
	const mistake = `a middleware's Screens has the unknown kind "inptu"`
	req := forbidding(false, "inptu")
	hasPrefix(t, rig.Start(t, withKit, kitOf()).Run(t.Context(), req), "invalid_request: "+mistake)

	s := rig.Start(t, "layers:\n- type: wrap"+rig.Model, rig.Type("wrap", wrapper(req.Middleware[0])))
	hasPrefix(t, s.Prompt("Hi"), `content_filter: the prompt was blocked by "diet": the check could not be made: `+mistake)
}

func TestAShortSecretIsWarnedOf(t *testing.T) {
	s := rig.Start(t, withKit, kitOf())
	s.Run(t.Context(), runner.Request{Prompt: "Hi", Secrets: []string{"1234"}}, say("ok"))
	rig.Match(t, s.Warnings(), "…shorter than 8 characters…")
}

func TestAPanicLeavesItsStack(t *testing.T) {
	for name, req := range map[string]runner.Request{
		"a guard": {Guard: runner.GuardFunc(func(context.Context, *runner.Call) runner.Verdict { panic("a bug") })},
		"model middleware": {Middleware: []runner.Middleware{{
			Model: func(context.Context, *runner.ModelCall, runner.ModelHandler) (*llm.Response, error) { panic("a bug") },
		}}},
		"a screen": {Middleware: []runner.Middleware{{Screen: func(context.Context, runner.Text) (string, error) { panic("a bug") }}}},
	} {
		t.Run(name, func(t *testing.T) {
			look, _ := echo("look")
			s := rig.Start(t, withKit, kitOf(look))
			req.Prompt = "Hi"
			req.Model = model.Script(model.Turn{ToolCalls: []model.ToolCall{{Name: "look"}}})
			rig.Match(t, []string{rig.Outcome(s.Run(t.Context(), req))}, "…panic: a bug")
			hasStack := slices.ContainsFunc(s.Events, func(e runner.Event) bool {
				warning, ok := e.Data.(*runner.Warning)
				return ok && strings.Contains(warning.Stack, "middleware_misuse_test.go")
			})
			rig.Equal(t, hasStack, true)
		})
	}
}
