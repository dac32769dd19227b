package guardrail_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/guardrail"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func TestACancelLosesNothingThatIsBeingChecked(t *testing.T) {
	for takes, want := range map[time.Duration]string{
		time.Second:      "c1: paid",
		10 * time.Second: "c1: This call ran. Its result is not shown…",
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			pay := tools.Func("pay", "Pay.", func(context.Context, struct{}) (string, error) {
				cancel()
				return "paid", nil
			})
			slow := guardrail.Func("slow", func(ctx context.Context, _ runner.Text) (guardrail.Verdict, error) {
				select {
				case <-time.After(takes):
				case <-ctx.Done():
				}
				return guardrail.Verdict{Pass: true}, nil
			})
			source := guarded("func: slow") + "- {type: tools, config: {tools: [{func: pay}]}}"
			s := rig.Start(t, source, guardrail.Type(slow), tools.Type(pay))
			s.Run(ctx, runner.Request{Prompt: "Pay."}, rig.Call("pay"))
			rig.Match(t, rig.Lines(s.Snapshot.Messages), "user: Pay.", "assistant: c1=pay", want)
		})
	}
}

func TestAPromptThatIsCancelledBeforeItsCheckIsKept(t *testing.T) {
	pass := guardrail.Func("pass", func(context.Context, runner.Text) (guardrail.Verdict, error) {
		return guardrail.Verdict{Pass: true}, nil
	})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s := rig.Start(t, guarded("func: pass"), guardrail.Type(pass))
	s.Run(ctx, runner.Request{Prompt: "Harmless."})
	rig.Equal(t, rig.Lines(s.Snapshot.Messages), []string{"user: Harmless."})
}

func TestADroppedPromptLeavesTheChoiceOfTools(t *testing.T) {
	for name, send := range map[string]func(*world, runner.Request){
		"blocked":                func(w *world, req runner.Request) { w.run(req) },
		"cancelled with no plan": func(w *world, req runner.Request) { w.queue(req, nil, w.cancel) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 0, "x[y]zzyplugh", "block")
			w.run(runner.Request{Prompt: "Go.", Tools: []string{"later"}}, rig.Call("later"))
			send(w, runner.Request{Prompt: phrase, Abandon: true})
			saved, err := w.host.Snapshot(t.Context(), "s")
			rig.Must(t, err)
			rig.Equal(t, saved.Tools, []string{"later"})
		})
	}
}

func TestAResumeAfterABlockedPromptDoesNotGiveTheEarlierAnswerAgain(t *testing.T) {
	s := rig.Start(t, guarded("pattern: forbidden"))
	rig.Match(t, []string{
		rig.Outcome(s.Prompt("Is it paid?", llmtest.Say("Yes."))),
		rig.Outcome(s.Prompt("Is the forbidden one paid?")),
		rig.Outcome(s.Prompt("And the other forbidden one?")),
		rig.Outcome(s.Resume("")),
		rig.Outcome(s.Prompt("And the second?", llmtest.Say("No."))),
	}, "succeeded…Yes.…", "content_filter…", "content_filter…", "invalid_request: there is nothing to resume…", "succeeded…No.…")
}
