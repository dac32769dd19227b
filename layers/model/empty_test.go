package model_test

import (
	"fmt"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/anthropic"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/runner"
)

func TestAnEmptyAnswerLeavesAHistoryThatCanBeSent(t *testing.T) {
	for _, provider := range []string{"openai", "openai-responses", "anthropic"} {
		for _, stream := range []bool{true, false} {
			server := llmtest.Serve(t, llmtest.Say(""), llmtest.Say(" \n"), llmtest.Reply{Reasoning: "Hm."}, llmtest.Say("Here."))
			plan := rig.Plan(t, fmt.Sprintf("layers: [{type: history}, {type: model, config: {provider: %s, model: m, base_url: %q, stream: %t, retries: 0}}]",
				provider, server.URL, stream), model.Type(append(openai.Providers(), anthropic.Provider())...))
			res := new(runner.Result)
			for range 4 {
				var err error
				if res, err = runner.Run(t.Context(), plan, runner.Request{Prompt: "Well?", Snapshot: res.Snapshot}); err != nil {
					t.Fatalf("%s: %v", provider, err)
				}
			}
			for i, m := range server.Requests()[3].Messages {
				if m.Role == llm.RoleAssistant != (i%2 == 1) || m.Text == "" {
					t.Errorf("%s: message %d is %+v", provider, i, m)
				}
			}
			rig.Equal(t, []any{res.Text(), len(server.Requests()[3].Messages)}, []any{"Here.", 7})
		}
	}
}
