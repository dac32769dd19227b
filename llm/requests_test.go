package llm_test

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/anthropic"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/llm/provider"
)

// A tap is a transport that keeps the request and sends it nowhere.
type tap struct {
	req  *http.Request
	body []byte
}

func (c *tap) RoundTrip(req *http.Request) (*http.Response, error) {
	c.req = req
	c.body, _ = io.ReadAll(req.Body)
	return nil, io.ErrClosedPipe
}

func tapped(t *testing.T, p provider.Provider, c provider.Config, req *llm.Request) *tap {
	t.Helper()
	got := new(tap)
	p = p.WithClient(&http.Client{Transport: got})
	_, _ = newModel(t, p, c).Generate(t.Context(), req, nil)
	if !json.Valid(got.body) || got.req.ContentLength != int64(len(got.body)) {
		t.Fatalf("the request is not JSON of its stated length: %s", got.body)
	}
	return got
}

// sent returns the body of a request to the host that [receive] stands for.
func sent(t *testing.T, p provider.Provider, model string, req *llm.Request) gjson.Result {
	t.Helper()
	return gjson.ParseBytes(tapped(t, p, provider.Config{Model: model, BaseURL: "http://127.0.0.1"}, req).body)
}

func named(t *testing.T, name string) provider.Provider {
	for _, p := range append(openai.Providers(), anthropic.Provider()) {
		if p.Name == name {
			return p
		}
	}
	t.Fatalf("no provider %q", name)
	return provider.Provider{}
}

// holds checks the JSON at each path of body; "" means that there is none.
func holds(t *testing.T, body gjson.Result, want map[string]string) {
	t.Helper()
	for path, value := range want {
		if got := body.Get(path).Raw; got != value {
			t.Errorf("%s is %s, want %s, in %s", path, got, value, body.Raw)
		}
	}
}

func TestEachHostGetsWhatItWants(t *testing.T) {
	type want = map[string]string
	for _, tt := range []struct {
		provider, model, base, url string
		want                       want
	}{
		{"openai", "gpt-4o", "", "https://api.openai.com/v1/chat/completions", want{"max_completion_tokens": "5000", "max_tokens": "",
			"temperature": "0", "top_p": "", "reasoning_effort": "", "messages.1.content": "null", "stream_options.include_usage": "true"}},
		{"openai", "qwen", "http://127.0.0.1/v1/", "http://127.0.0.1/v1/chat/completions", want{"max_tokens": "5000", "max_completion_tokens": "", "reasoning_effort": `"low"`}},
		{"openai", "o3", "http://127.0.0.1/v1", "http://127.0.0.1/v1/chat/completions", want{"max_tokens": "", "max_completion_tokens": "5000"}},
		{"openai", "m", "https://api.mistral.ai/v1", "https://api.mistral.ai/v1/chat/completions", want{"random_seed": "7"}},
		{"azure", "m", "https://r.example/?api-version=1", "https://r.example/openai/v1/chat/completions?api-version=1", want{"max_completion_tokens": "5000"}},
		{"deepseek", "m", "", "https://api.deepseek.com/chat/completions", want{"messages.1.reasoning_content": `""`, "messages.1.content": `""`, "thinking.type": `"enabled"`}},
		{"gemini", "m", "", "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions", want{"seed": "",
			"messages.1.tool_calls.0.extra_content.google.thought_signature": `"skip_thought_signature_validator"`,
			"tools.0.function.parameters":                                    `{"type":"object","properties":{"const":{"enum":[1]}}}`}},
		{"mistral", "m", "", "https://api.mistral.ai/v1/chat/completions", want{"seed": "", "random_seed": "7", "stream_options": "",
			"messages.#.role": `["user","assistant","tool","assistant","user"]`, "messages.4.content": `"one\n\ntwo"`}},
		{"ollama", "m", "http://127.0.0.1:1", "http://127.0.0.1:1/v1/chat/completions", want{"max_tokens": "5000"}},
		{"openrouter", "m", "", "https://openrouter.ai/api/v1/chat/completions", want{"reasoning": `{"effort":"low"}`, "reasoning_effort": ""}},
		{"vllm", "gemma-3", "", "http://127.0.0.1:8000/v1/chat/completions", want{"chat_template_kwargs.enable_thinking": "true", "chat_template_kwargs.thinking": "true", "messages.#": "5"}},
		{"openai-responses", "gpt-5", "", "https://api.openai.com/v1/responses", want{"store": "false", "include": `["reasoning.encrypted_content"]`,
			"max_output_tokens": "5000", "temperature": "", "seed": "", "reasoning.effort": `"low"`, "tools.0.strict": "false"}},
		{"anthropic", "claude-opus-4-7", "", "https://api.anthropic.com/v1/messages", want{"max_tokens": "5000", "temperature": "", "seed": "",
			"thinking.type": `"adaptive"`, "output_config.effort": `"low"`, "messages.#": "3"}},
		{"anthropic", "claude-sonnet-4-20250514", "http://127.0.0.1/v1", "http://127.0.0.1/v1/messages", want{"output_config": ""}},
	} {
		t.Run(tt.provider+"/"+tt.model, func(t *testing.T) {
			got := tapped(t, named(t, tt.provider), provider.Config{Model: tt.model, BaseURL: tt.base, APIKey: "k",
				Settings: provider.Settings{Temperature: new(0.0), MaxTokens: 5000, Seed: new(int64(7)), Reasoning: "low"}},
				&llm.Request{Messages: []*llm.Message{user("hi"), calling("a"), result("a", ""), user("one"), user("two")},
					Tools: []llm.Tool{{Name: "add", Parameters: []byte(`{"$schema":"x","additionalProperties":false,"properties":{"const":{"const":1}}}`)}}})
			equal(t, tt.url, got.req.URL.String())
			holds(t, gjson.ParseBytes(got.body), tt.want)
			equal(t, tt.provider == "azure", got.req.Header.Get("Api-Key") == "k")
		})
	}
}

func TestMistralGetsIDsOfNineCharacters(t *testing.T) {
	body := sent(t, named(t, "mistral"), "m", &llm.Request{Messages: []*llm.Message{
		user("hi"), calling("call_1", "abcDEF123"), result("call_1", ""), result("abcDEF123", "")}})
	ids := body.Get("messages.1.tool_calls.#.id").Raw
	if !regexp.MustCompile(`^\["[a-zA-Z0-9]{9}","abcDEF123"\]$`).MatchString(ids) {
		t.Errorf("the ids are %s", ids)
	}
	equal(t, ids, body.Get("messages.#.tool_call_id").Raw)
}

func TestSignedPartsGoBackAsTheyCame(t *testing.T) {
	type want = map[string]string
	for _, tt := range []struct {
		provider, reply string
		want            want
	}{
		{"openai", whole(`"reasoning":"r","content":"a"`), want{"messages.1.reasoning": `"r"`, "messages.1.reasoning_content": ""}},
		{"deepseek", whole(`"reasoning_content":"r","content":"a"`), want{"messages.1.reasoning_content": `"r"`}},
		{"cerebras", whole(`"reasoning_content":"r","content":"a"`), want{"messages.1": `{"role":"assistant","content":"a","reasoning":"r"}`}},
		{"mistral", whole(`"content":[{"type":"thinking","thinking":[{"text":"r"}]},{"text":"a"}]`),
			want{"messages.1.content.0.thinking.0.text": `"r"`, "messages.1.content.1.text": `"a"`}},
		{"gemini", sse(piece(`"id":"a","extra_content":{"s":1},`+callN1), piece(`"id":"b",`+callN1), done),
			want{"messages.1.tool_calls.#.extra_content": `[{"s":1}]`}},
		{"gemini", whole(`"extra_content":{"s":1},"thought_signature":"s"`), want{"messages.1.extra_content.s": "1", "messages.1.thought_signature": `"s"`}},
		{"openrouter", sse(delta(`"reasoning_details":[{"type":"reasoning.text","text":"a","index":0}]`),
			delta(`"reasoning_details":[{"type":"reasoning.text","text":"b","signature":"s","index":0},{"type":"reasoning.encrypted","data":"x"}]`), done),
			want{"messages.1.reasoning_details": `[{"text":"ab","signature":"s","type":"reasoning.text","index":0},{"type":"reasoning.encrypted","data":"x"}]`}},
		{"openai-responses", `{"output":[{"type":"reasoning","id":"stored"},{"type":"reasoning","encrypted_content":"x"},` +
			`{"type":"message","phase":"commentary","content":[{"text":"a"}]},` + callItem + `,{"type":"reasoning","encrypted_content":"dangling"}]}`,
			want{"input.#": "5", "input.1": `{"type":"reasoning","encrypted_content":"x"}`, "input.2.phase": `"commentary"`, "input.3.call_id": `"c"`}},
		{"anthropic", `{"content":[{"type":"thinking","thinking":"","signature":"s"},{"type":"text","text":"é"},` +
			`{"type":"redacted_thinking","data":"x"},{"type":"text","text":"b"},{"type":"tool_use","id":"c","name":"f","input":{}}]}`,
			want{"messages.1.content.#.type": `["thinking","text","redacted_thinking","text","tool_use"]`,
				"messages.1.content.0.signature": `"s"`, "messages.1.content.#.text": `["é","b"]`}},
	} {
		p := named(t, tt.provider)
		resp, err := receive(t, p, 200, strings.NewReader(tt.reply))
		if err != nil {
			t.Fatal(err)
		}
		holds(t, sent(t, p, "m", &llm.Request{Messages: []*llm.Message{user("hi"), &resp.Message, user("more")}}), tt.want)
	}
}

func TestExtraBodyAndHeadersWin(t *testing.T) {
	c := provider.Config{APIKey: "k", Headers: map[string]string{"authorization": "Token t"}, Settings: provider.Settings{MaxTokens: 5},
		ExtraBody: map[string]json.RawMessage{"stream_options": []byte("null"), "max_tokens": []byte("9"), "x": []byte(`{"y": 1.10}`)}}
	got := tapped(t, openai.Chat(), c, hello())
	equal(t, `{"max_tokens":9,"model":"m","stream":true,"x":{"y":1.10},"messages":[{"role":"user","content":"hi"}]}`, string(got.body))
	equal(t, "Token t", got.req.Header.Get("Authorization"))

	for want, c := range map[string]provider.Config{
		"cannot set":  {ExtraBody: map[string]json.RawMessage{"messages": []byte("[]")}},
		"line break":  {APIKey: "a\nb"},
		"name a host": {BaseURL: "localhost:8080"},
	} {
		if _, err := openai.Chat().New(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnthropicCachesTheHeadAndTheLastTwoRequests(t *testing.T) {
	req := &llm.Request{System: "s", Tools: add, Messages: []*llm.Message{
		user("hi"), calling("a"), result("a", ""), calling("b", "c"), result("b", ""), result("c", "")}}
	const mark = `{"type":"ephemeral"}`
	body := sent(t, anthropic.Provider(), "m", req)
	holds(t, body, map[string]string{"system.0.cache_control": mark, "messages.2.content.0.cache_control": mark, "messages.4.content.1.cache_control": mark})
	equal(t, 3, strings.Count(body.Raw, mark))
	req.Turn = -1
	equal(t, 1, strings.Count(sent(t, anthropic.Provider(), "m", req).Raw, mark))
}

func TestAnthropicThinksOnlyWhereItMay(t *testing.T) {
	for _, tt := range []struct {
		req  llm.Request
		want string
	}{
		{*hello(), "8192"},
		{llm.Request{Messages: hello().Messages, MaxTokens: 4000}, "3000"},
		{llm.Request{Messages: hello().Messages, MaxTokens: 500}, ""},
		{llm.Request{Messages: hello().Messages, Tools: add, ToolChoice: "add"}, ""},
		{llm.Request{Messages: []*llm.Message{user("hi"), calling("a"), result("a", "")}}, ""},
	} {
		got := tapped(t, anthropic.Provider(), provider.Config{Model: "claude-haiku-4-5", Settings: provider.Settings{Reasoning: "medium"}}, &tt.req)
		holds(t, gjson.ParseBytes(got.body), map[string]string{"thinking.budget_tokens": tt.want})
	}
}
