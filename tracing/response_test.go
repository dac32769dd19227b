package tracing_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/tidwall/gjson"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/tracing"
)

func TestAChatSpanHasTheProvidersOwnNames(t *testing.T) {
	for provider, c := range map[string]struct{ reply, cacheWrites string }{
		"openai":           {reply: `"choices":[{"message":{"tool_calls":[{"id":"c","function":{"name":"ask_human","arguments":"{}"}}]},"finish_reason":"stop"}]`},
		"openai-responses": {reply: `"status":"completed","output":[{"type":"function_call","call_id":"c","name":"ask_human","arguments":"{}"}]`},
		"anthropic": {
			reply:       `"content":[{"type":"tool_use","id":"c","name":"ask_human","input":{}}],"stop_reason":"tool_use","usage":{"input_tokens":1,"cache_creation_input_tokens":7}`,
			cacheWrites: "7",
		},
	} {
		t.Run(provider, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprint(w, `{"id":"answer-1","model":"house-0611",`+c.reply+"}")
			}))
			defer server.Close()
			plan := rig.Plan(t, fmt.Sprintf("limits: {max_turns: 1}\nlayers: [{type: model, config: {provider: %s, model: house, base_url: %q}}]", provider, server.URL))
			recorder := tracetest.NewSpanRecorder()
			observer := tracing.Observer(sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder)), tracing.Options{Content: true})
			_, _ = runner.Run(runner.WithObserver(t.Context(), observer), plan, runner.Request{Prompt: "Hi."}) // it runs out of turns

			got := map[string]string{}
			for _, attribute := range recorder.Ended()[0].Attributes() {
				got[string(attribute.Key)] = attribute.Value.String()
			}
			rig.Equal(t, []string{
				got["gen_ai.request.model"], got["gen_ai.response.model"], got["gen_ai.response.id"], got["gen_ai.response.finish_reasons"],
				gjson.Get(got["gen_ai.output.messages"], "0.finish_reason").Str, got["gen_ai.usage.cache_creation.input_tokens"],
			}, []string{"house", "house-0611", "answer-1", `["tool_call"]`, "tool_call", c.cacheWrites})
		})
	}
}
