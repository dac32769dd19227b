package chatapi_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

func TestAModelLayerDoesNotRepeatAServedRunThatHasFailed(t *testing.T) {
	t.Setenv("SERVED_KEY", "admin")
	for name, failure := range map[string]llmtest.Reply{
		"a rate limit":    llmtest.Fail(429, "rate_limit_exceeded", "Slow down."),
		"a cap on output": llmtest.Fail(400, "", "max_tokens is too large: this model supports at most 1000 completion tokens"),
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, slices.Repeat([]llmtest.Reply{failure}, 20)...)
			const caller = `layers: [{type: model, config: {provider: openai, model: bare, base_url: "%s/v1", api_key_env: SERVED_KEY, settings: {max_tokens: 4000}}}]`
			plan := rig.Files{"main.yaml": fmt.Sprintf(caller, s.url)}.Plan(t)
			rig.Run(t, plan, runner.Request{Prompt: "Go"}, runner.Failed)
			s.do("/v1/runs", "").want(200, "runs.#", "1")
		})
	}
}
