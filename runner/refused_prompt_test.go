package runner_test

import (
	"context"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func TestANewPromptReplacesARefusedOne(t *testing.T) {
	kept := []string{"user: First", "assistant: ok", "user: Unanswered", "user: Second", "user: Third"}
	replaced := []string{"user: First", "assistant: ok", "user: Third"}
	for name, test := range map[string]struct {
		resp *llm.Response
		err  error
		want []string
	}{
		"a filter":             {err: &llm.Error{Code: llm.CodeContentFilter, Status: 400}, want: replaced},
		"a 400":                {err: &llm.Error{Code: llm.CodeModelError, Status: 400}, want: replaced},
		"a refusal, cut short": {resp: &llm.Response{Message: llm.Message{Text: "First you"}, Finish: llm.FinishContentFilter}, want: replaced},
		"an outage":            {err: &llm.Error{Code: llm.CodeModelError, Status: 500, Retryable: true}, want: kept},
		"a wrong key":          {err: &llm.Error{Code: llm.CodeAuth, Status: 400}, want: kept},
	} {
		t.Run(name, func(t *testing.T) {
			s := rig.Start(t, withKit, kitOf())
			s.Prompt("First", say("ok"))
			s.Prompt("Unanswered", outage)
			refusing := llm.ModelFunc(func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
				return test.resp, test.err
			})
			rig.Equal(t, s.Run(t.Context(), runner.Request{Prompt: "Second", Model: refusing}).Status, runner.Failed)

			s.Prompt("Third", say("ok"))
			rig.Equal(t, s.Seen(), test.want)
			rig.Equal(t, len(s.Warnings()) == 1, len(test.want) == len(replaced))
		})
	}
}

func TestAResumeSendsARefusedPromptAgain(t *testing.T) {
	s := rig.Start(t, withKit, kitOf())
	s.Prompt("Hi", llmtest.Fail(400, "content_filter", "no"))
	s.Resume("", say("ok"))
	rig.Equal(t, s.Seen(), []string{"user: Hi"})
}

func TestAnAdaptationWarnsOnceAndLastsForTheSession(t *testing.T) {
	s := rig.Start(t, withKit, kitOf())
	var seen [][]string
	adapting := llm.ModelFunc(func(ctx context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
		seen = append(seen, req.Adaptations)
		runner.Emit(ctx, &runner.Warning{Message: "left out", Adaptation: "no stop"})
		return &llm.Response{Message: llm.Message{Text: "ok"}}, nil
	})
	s.Run(t.Context(), runner.Request{Prompt: "Hi", Model: adapting})
	rig.Equal(t, s.Warnings(), []string{"left out"})
	s.Run(t.Context(), runner.Request{Prompt: "Hi", Model: adapting})
	rig.Equal(t, s.Warnings(), nil)
	rig.Equal(t, seen, [][]string{nil, {"no stop"}})
}
