package llm_test

import (
	"testing"

	"github.com/compose/compose/llm"
)

const (
	closedSchema    = `{"type":"object","properties":{"n":{"type":"integer","minimum":1},"s":{"type":"string"}},"required":["n"]}`
	openSchema      = `{"type":"object","properties":{"tags":{"type":"object"}}}`
	recursiveSchema = `{"type":"object","properties":{"children":{"type":"array","items":{"$ref":"#"}}}}`
)

func withOutput(mode llm.OutputMode, schema string, others []llm.Tool) *llm.Request {
	return &llm.Request{
		Messages: hello().Messages,
		Tools:    append([]llm.Tool{{Name: "out", Parameters: []byte(schema)}}, others...),
		Output:   llm.Output{Tool: "out", Mode: mode},
	}
}

func TestNativeOutputReplacesItsTool(t *testing.T) {
	const strict = `{"type":"object","properties":{"n":{"type":"integer","minimum":1},"s":{"anyOf":[{"type":"string"},{"type":"null"}]}},` +
		`"required":["n","s"],"additionalProperties":false}`
	for name, want := range map[string]paths{
		"openai": {"tools.#.function.name": `["add"]`, "tool_choice": `"none"`,
			"response_format": `{"type":"json_schema","json_schema":{"name":"out","strict":true,"schema":` + strict + `}}`},
		"openai-responses": {"tools.#.name": `["add"]`, "tool_choice": `"none"`,
			"text.format": `{"type":"json_schema","name":"out","strict":true,"schema":` + strict + `}`},
		"anthropic": {"tools.#.name": `["add"]`, "tool_choice.type": `"none"`,
			"output_config.format.schema": `{"type":"object","properties":{"n":{"type":"integer","description":"(minimum: 1)"},` +
				`"s":{"type":"string"}},"required":["n"],"additionalProperties":false}`},
		"ollama": {"response_format.json_schema.schema": closedSchema, "messages.0.role": `"system"`},
	} {
		req := withOutput(llm.OutputNative, closedSchema, add)
		req.ToolChoice = "out"
		holds(t, sent(t, named(t, name), "m", req), want)
	}
}

func TestNativeOutputIsChosenWhereItWorks(t *testing.T) {
	for i, tt := range []struct {
		provider, model string
		mode            llm.OutputMode
		schema          string
		others          []llm.Tool
		native          bool
	}{
		{"openai", "gpt-6-luna", llm.OutputAuto, closedSchema, add, true},
		{"openai", "gpt-6-luna", llm.OutputAuto, recursiveSchema, add, true},
		{"openai", "gpt-6-luna", llm.OutputAuto, openSchema, nil, false},
		{"openai", "gpt-6-luna", llm.OutputNative, openSchema, nil, true},
		{"openai", "gpt-6-luna", llm.OutputTool, closedSchema, nil, false},
		{"openai", "house", llm.OutputAuto, closedSchema, nil, false},
		{"anthropic", "claude-sonnet-5-5", llm.OutputAuto, closedSchema, add, true},
		{"anthropic", "claude-sonnet-5-5", llm.OutputAuto, recursiveSchema, nil, false},
		{"anthropic", "claude-sonnet-5-5", llm.OutputNative, openSchema, nil, false},
		{"deepseek", "deepseek-v4-pro", llm.OutputNative, closedSchema, nil, false},
		{"groq", "openai/gpt-oss-120b", llm.OutputAuto, closedSchema, nil, true},
		{"groq", "openai/gpt-oss-120b", llm.OutputAuto, closedSchema, add, false},
		{"ollama", "small", llm.OutputAuto, openSchema, nil, true},
		{"ollama", "small", llm.OutputAuto, closedSchema, add, false},
	} {
		body := sent(t, named(t, tt.provider), tt.model, withOutput(tt.mode, tt.schema, tt.others))
		hasFormat := body.Get("response_format").Exists() || body.Get("output_config.format").Exists()
		hasTool := len(body.Get("tools").Array()) > len(tt.others)
		if hasFormat != tt.native || hasTool == tt.native {
			t.Errorf("%d: native should be %v in %s", i, tt.native, body.Raw)
		}
	}
}
