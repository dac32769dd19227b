package history_test

import (
	"context"
	"strings"
	"testing"

	kit "github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func TestACompactionOnRequestTakesNoTurn(t *testing.T) {
	compact := runner.Request{Mode: runner.ModeCompact}
	for _, config := range []string{"{}", "{compaction: {enabled: false}}"} {
		s := kit.Start(t, "layers:\n- {type: history, config: "+config+"}\n- {type: model, config: {provider: openai, model: big, context_window: 100000}}")
		kit.Match(t, []string{kit.Outcome(s.Run(t.Context(), compact))}, "invalid_request: there is no conversation to compact")
		s.Prompt("Tell a story.", llmtest.Say(strings.Repeat("Once upon a time. ", 500)))
		s.Prompt("Thanks.", llmtest.Fail(500, "model_error", "Down."))
		kit.Match(t, []string{kit.Outcome(s.Run(t.Context(), compact))}, "invalid_request: the last run has not succeeded…")
		s.Resume("", llmtest.Say("You are welcome."))
		before := s.Snapshot

		kit.Equal(t, s.Run(t.Context(), compact, llmtest.Say("A story was told.")).Status, runner.Succeeded)
		want := []string{"summary: …A story was told.…", "user: Thanks.", "assistant: You are welcome."}
		kit.Match(t, kit.Lines(s.Snapshot.Messages), want...)

		// A recovery folds the compaction, and asks for no second summary.
		events := s.Events[:len(s.Events)-1]
		result, err := runner.Run(t.Context(), s.Plan, runner.Request{Snapshot: before, Model: unasked(t), Durability: runner.Durability{Recover: events}})
		kit.Must(t, err)
		kit.Match(t, kit.Lines(result.Snapshot.Messages), want...)
	}
}

// unasked is a model that fails the test if it is called.
func unasked(t *testing.T) llm.ModelFunc {
	return func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
		t.Error("the model was asked")
		return nil, context.Canceled
	}
}
