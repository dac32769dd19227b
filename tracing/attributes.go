package tracing

import (
	"cmp"

	"go.opentelemetry.io/otel/attribute"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// provider gives a provider the name that the semantic conventions have for it.
func provider(name string) attribute.KeyValue {
	switch name {
	case "openai-responses":
		name = "openai"
	case "azure":
		name = "azure.ai.openai"
	case "bedrock":
		name = "aws.bedrock"
	case "gemini":
		name = "gcp.gemini"
	case "mistral":
		name = "mistral_ai"
	case "xai":
		name = "x_ai"
	}
	return attribute.String("gen_ai.provider.name", cmp.Or(name, "unknown"))
}

func usage(u llm.Usage) []attribute.KeyValue {
	attributes := []attribute.KeyValue{
		attribute.Int("gen_ai.usage.input_tokens", u.InputTokens),
		attribute.Int("gen_ai.usage.cache_read.input_tokens", u.CachedInputTokens),
		attribute.Int("gen_ai.usage.output_tokens", u.OutputTokens),
		attribute.Int("gen_ai.usage.reasoning.output_tokens", u.ReasoningTokens),
	}
	if u.Cost != nil { // a number, so that a backend can sum it
		attributes = append(attributes,
			attribute.Float64("compose.cost", u.Cost.InexactFloat64()),
			attribute.String("compose.currency", u.Currency),
		)
	}
	return attributes
}

func response(data *runner.ModelFinished) []attribute.KeyValue {
	attributes := append(usage(data.Usage), provider(data.Provider))
	if data.ResponseModel != "" || data.Error == "" { // the configured name stands in, and shows a fallback
		attributes = append(attributes, attribute.String("gen_ai.response.model", cmp.Or(data.ResponseModel, data.Model)))
	}
	if data.ResponseID != "" {
		attributes = append(attributes, attribute.String("gen_ai.response.id", data.ResponseID))
	}
	if data.CacheWriteTokens > 0 {
		attributes = append(attributes, attribute.Int("gen_ai.usage.cache_creation.input_tokens", data.CacheWriteTokens))
	}
	if reason := finishReason(data); reason != "" {
		attributes = append(attributes, attribute.StringSlice("gen_ai.response.finish_reasons", []string{reason}))
	}
	if data.FirstTokenMS > 0 {
		attributes = append(attributes, attribute.Float64("gen_ai.response.time_to_first_chunk", float64(data.FirstTokenMS)/1000))
	}
	return attributes
}

// finishReason says in the conventions' words why a model stopped. Some providers say
// "stop" after calls, or say nothing. It is empty if there was no answer.
func finishReason(data *runner.ModelFinished) string {
	hasCalls := data.Message != nil && len(data.Message.Calls) > 0
	switch {
	case data.Finish == llm.FinishToolCalls, hasCalls && (data.Finish == "" || data.Finish == llm.FinishStop):
		return "tool_call"
	case data.Finish != "" || data.Message == nil:
		return string(data.Finish)
	case data.Error != "":
		return "error"
	}
	return "stop"
}

// details describes an event that has no span of its own.
func (o Options) details(data runner.EventData) []attribute.KeyValue {
	switch data := data.(type) {
	case *runner.ModelRetried:
		return append(o.content("compose.message", data.Message),
			attribute.String("error.type", string(data.Code)), attribute.Int64("compose.wait_ms", data.WaitMS))
	case *runner.Retrieved:
		return append(o.content("gen_ai.retrieval.query.text", data.Query),
			attribute.String("gen_ai.data_source.id", data.Layer), attribute.Int("compose.passages", len(data.Passages)))
	case *runner.Compacted:
		return []attribute.KeyValue{
			attribute.String("compose.step", data.Step),
			attribute.Int("compose.tokens_before", data.TokensBefore),
			attribute.Int("compose.tokens_after", data.TokensAfter),
		}
	case *runner.Steered:
		return o.content("compose.message", data.Text)
	case *runner.Prompted:
		return o.content("compose.message", data.Text)
	case *runner.Warning:
		return o.content("compose.message", data.Message)
	}
	return waitDetails(data)
}

// content is the one way by which text from people, models and tools becomes an attribute.
func (o Options) content(key, text string) []attribute.KeyValue {
	if !o.Content || text == "" {
		return nil
	}
	return []attribute.KeyValue{attribute.String(key, text)}
}

type object = map[string]any

func (o Options) prompt(text string) []attribute.KeyValue {
	if !o.Content || text == "" {
		return nil
	}
	parts := []object{{"type": "text", "content": text}}
	messages := []object{{"role": "user", "parts": parts}}
	return o.content("gen_ai.input.messages", schema.Text(messages))
}

func (o Options) answer(m *llm.Message, finish string) []attribute.KeyValue {
	if !o.Content || m == nil {
		return nil
	}
	parts := []object{}
	if m.Reasoning != "" {
		parts = append(parts, object{"type": "reasoning", "content": m.Reasoning})
	}
	if m.Text != "" {
		parts = append(parts, object{"type": "text", "content": m.Text})
	}
	for _, call := range m.Calls {
		parts = append(parts, object{"type": "tool_call", "id": call.ID, "name": call.Name, "arguments": call.Args})
	}
	messages := []object{{"role": "assistant", "parts": parts, "finish_reason": finish}}
	return o.content("gen_ai.output.messages", schema.Text(messages))
}

// tenantAttributes returns nothing for a session of no tenant.
func tenantAttributes(tenant string) []attribute.KeyValue {
	if tenant == "" {
		return nil
	}
	return []attribute.KeyValue{attribute.String("compose.tenant", tenant)}
}
