package llm_test

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/bedrock"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/llm/provider"
)

type paths = map[string]string

func TestSettingsAreFittedToTheModel(t *testing.T) {
	sampling := func(level string) provider.Settings {
		return provider.Settings{Temperature: new(0.5), TopP: new(0.5), TopK: new(5), Stop: []string{"x"}, PresencePenalty: new(0.5), Reasoning: level}
	}
	reasoning := func(level string) provider.Settings { return provider.Settings{Reasoning: level} }
	forced := provider.Settings{ToolChoice: "required"}
	for _, tt := range []struct {
		provider, model string
		settings        provider.Settings
		want            paths
	}{
		{"anthropic", "claude-opus-4-7", sampling(""), paths{"temperature": "", "top_p": "", "top_k": "", "stop_sequences": `["x"]`}},
		{"anthropic", "claude-opus-7", sampling(""), paths{"temperature": "", "top_p": "", "top_k": ""}},
		{"anthropic", "claude-sonnet-4-6", sampling(""), paths{"temperature": "0.5", "top_p": "", "top_k": "5"}},
		{"anthropic", "claude-haiku-4-5", sampling("low"), paths{"temperature": "", "top_p": "", "top_k": ""}},
		{"openai", "gpt-4.1", sampling(""), paths{"temperature": "0.5", "top_k": "", "stop": `["x"]`}},
		{"openai", "gpt-5.5", sampling(""), paths{"temperature": "", "top_p": "", "presence_penalty": ""}},
		{"openai", "gpt-5.6-luna", sampling("none"), paths{"temperature": "0.5", "stop": "", "presence_penalty": "0.5"}},
		{"xai", "grok-4.3", sampling(""), paths{"temperature": "0.5", "stop": ""}},

		{"anthropic", "claude-opus-5-5", forced, paths{"tool_choice": ""}},
		{"anthropic", "claude-fable-6", forced, paths{"tool_choice": ""}},
		{"anthropic", "claude-opus-5", forced, paths{"tool_choice.type": `"any"`}},
		{"deepseek", "deepseek-v4-pro", forced, paths{"tool_choice": ""}},
		{"deepseek", "deepseek-v4-pro", provider.Settings{ToolChoice: "required", Reasoning: "none"}, paths{"tool_choice": `"required"`}},
		{"lmstudio", "m", provider.Settings{ToolChoice: "add"}, paths{"tool_choice": `"required"`}},

		{"anthropic", "claude-opus-5-5", reasoning("none"), paths{"thinking.type": `"adaptive"`, "output_config.effort": `"low"`}},
		{"anthropic", "claude-sonnet-5-5", reasoning("none"), paths{"thinking": `{"type":"between_tools"}`}},
		{"anthropic", "claude-sonnet-4-6", reasoning("xhigh"), paths{"output_config.effort": `"max"`, "max_tokens": "64000"}},
		{"mistral", "mistral-small-latest", reasoning("low"), paths{"reasoning_effort": `"high"`}},
		{"openai", "gpt-6-astra", reasoning("none"), paths{"reasoning.effort": `"low"`}},
		{"openai", "gpt-5.2", reasoning("max"), paths{"reasoning_effort": `"xhigh"`}},
	} {
		t.Run(tt.model, func(t *testing.T) {
			got := tapped(t, named(t, tt.provider), provider.Config{Model: tt.model, Settings: tt.settings}, &llm.Request{Messages: hello().Messages, Tools: add})
			holds(t, gjson.ParseBytes(got.body), tt.want)
		})
	}
}

func TestTheAPIFollowsTheModelAndTheAddress(t *testing.T) {
	const amazon = "https://bedrock-runtime.eu-west-1.amazonaws.com"
	openAI := named(t, "openai")
	for _, tt := range []struct {
		provider           provider.Provider
		model, base, level string
		tools              []llm.Tool
		path               string
	}{
		{openAI, "gpt-6-luna", "", "", add, "/v1/responses"},
		{openAI, "gpt-8", "", "", add, "/v1/responses"},
		{openAI, "gpt-6-luna", "", "", nil, "/v1/chat/completions"},
		{openAI, "gpt-6-luna", "", "none", add, "/v1/chat/completions"},
		{openAI, "gpt-5.4", "", "", add, "/v1/chat/completions"},
		{openAI, "gpt-5.4", "", "low", add, "/v1/responses"},
		{openAI, "gpt-5.5-pro", "", "", nil, "/v1/responses"},
		{openAI, "gpt-6-luna", "https://proxy.example/v1", "", add, "/v1/chat/completions"},
		{named(t, "azure"), "gpt-6-luna", "https://r.openai.azure.com", "", add, "/openai/v1/responses"},
		{bedrock.Provider(), "us.anthropic.claude-sonnet-5-5", amazon, "", add, "/anthropic/v1/messages"},
		{bedrock.Provider(), "openai.gpt-oss-120b-1:0", amazon, "", add, "/openai/v1/chat/completions"},
		{bedrock.Provider(), "us.openai.gpt-5.6-luna", amazon, "", add, "/openai/v1/responses"},
		{bedrock.Provider(), "qwen.qwen3-32b", "https://bedrock-mantle.eu-west-1.api.aws", "", add, "/v1/chat/completions"},
	} {
		c := provider.Config{Model: tt.model, BaseURL: tt.base, Settings: provider.Settings{Reasoning: tt.level}}
		got := tapped(t, tt.provider, c, &llm.Request{Messages: hello().Messages, Tools: tt.tools})
		equal(t, tt.model+" "+tt.path, tt.model+" "+got.req.URL.Path)
	}
}

func TestBedrockHasNoDefaultRegion(t *testing.T) {
	for region, want := range map[string]string{"eu-west-1": "https://bedrock-runtime.eu-west-1.amazonaws.com", "": "", "a.example/": ""} {
		equal(t, want, bedrock.Provider().BaseURLFromEnv(func(string) string { return region }))
	}
	if _, err := bedrock.Provider().New(provider.Config{Model: "claude"}); err == nil {
		t.Error("a model with no address was made")
	}
}

func TestBoundThinkingIsDroppedByTheHostOrLeftOut(t *testing.T) {
	s := llmtest.Serve(t, llmtest.Reply{Reasoning: "hm", Text: "a"}, llmtest.Say("b"), llmtest.Say("c"))
	c := provider.Config{Model: "claude-sonnet-5-5", BaseURL: s.Host, Headers: map[string]string{"anthropic-beta": "mine"}}
	first := generate(t, newModel(t, named(t, "anthropic"), c), hello())
	edited := &llm.Request{System: "new", Messages: []*llm.Message{user("hi"), &first.Message, user("more")}}

	generate(t, newModel(t, named(t, "anthropic"), c), edited)
	equal(t, "mine,thinking-binding-controls-2026-08-01", s.Requests()[1].Header.Get("Anthropic-Beta"))
	equal(t, "hm", s.Requests()[1].Messages[1].Reasoning)

	c.Settings.Reasoning = "none"
	generate(t, newModel(t, named(t, "anthropic"), c), edited)
	equal(t, "", s.Requests()[2].Messages[1].Reasoning)
}

func TestAReasoningItemGoesBackOnlyWholeAndWithItsMessage(t *testing.T) {
	const reasoning = `{"type":"reasoning","id":"rs_1","encrypted_content":"x"`
	for output, want := range map[string]string{
		reasoning + `},{"type":"message","id":"msg_1","content":[{"text":"a"}]}`:                       `["rs_1","msg_1"]`,
		reasoning + `},{"type":"message","content":[{"text":"a"}]}`:                                    `[]`,
		reasoning + `,"status":"incomplete"},{"type":"message","id":"msg_1","content":[{"text":"a"}]}`: `[]`,
	} {
		p := named(t, "openai-responses")
		resp, err := receive(t, p, 200, strings.NewReader(`{"output":[`+output+`]}`))
		if err != nil {
			t.Fatal(err)
		}
		holds(t, sent(t, p, "m", &llm.Request{Messages: []*llm.Message{user("hi"), &resp.Message, user("more")}}), paths{"input.#.id": want})
	}
}

func TestClaudeIsCachedThroughOpenRouter(t *testing.T) {
	req := &llm.Request{System: "s", Tools: add, Messages: []*llm.Message{user("hi"), calling("a"), result("a", "3")}}
	const mark = `{"type":"ephemeral"}`
	holds(t, sent(t, named(t, "openrouter"), "anthropic/claude-sonnet-5.5", req), paths{
		"messages.0.content.0.cache_control": mark, "messages.1.content.0.cache_control": mark, "messages.3.content.0.cache_control": mark})
	equal(t, 0, strings.Count(sent(t, named(t, "openrouter"), "openai/gpt-6-luna", req).Raw, mark))
}

func TestACallThatCannotBeForcedIsAskedFor(t *testing.T) {
	body := sent(t, named(t, "anthropic"), "claude-opus-5-5", &llm.Request{Messages: hello().Messages, Tools: add, ToolChoice: "add"})
	holds(t, body, paths{"tool_choice": "", "messages.0.content.0.text": `"hi\n\nAnswer by calling the tool add."`})
}

func TestMoreToolsThanTheHostTakesAreAnError(t *testing.T) {
	req := hello()
	for i := range 129 {
		req.Tools = append(req.Tools, llm.Tool{Name: fmt.Sprint("t", i)})
	}
	s := llmtest.Serve(t)
	_, err := newModel(t, named(t, "groq"), provider.Config{BaseURL: s.URL}).Generate(t.Context(), req, nil)
	equal(t, true, strings.Contains(fmt.Sprint(err), "129 tools, and the host takes at most 128"))
	equal(t, 0, len(s.Requests()))
}

func TestPropertiesAreRenamedBothWaysButDataIsNot(t *testing.T) {
	const (
		schema = `{"properties":{"a b":{"$ref":"#/$defs/row"},"a_b":{"type":"object"}},"required":["a b"],` +
			`"$defs":{"row":{"type":"array","items":{"properties":{"$top":{},"größe":{}}}}}}`
		offered = `{"a_b_2":[{"top":1.10,"gr_e":2}],"a_b":{"top":3,"$top":4}}`
		meant   = `{"a b":[{"$top":1.10,"größe":2}],"a_b":{"top":3,"$top":4}}`
	)
	s := llmtest.Serve(t, llmtest.Call("add", offered), llmtest.Say("ok"))
	m := newModel(t, named(t, "anthropic"), provider.Config{Model: "claude-sonnet-4-6", BaseURL: s.Host})
	req := &llm.Request{Messages: hello().Messages, Tools: []llm.Tool{{Name: "add", Parameters: []byte(schema)}}, Cache: new(llm.Cache)}
	answer := generate(t, m, req).Message
	req.Messages = append(req.Messages, &answer, result(answer.Calls[0].ID, ""))
	generate(t, m, req)

	equal(t, meant, string(answer.Calls[0].Args))
	equal(t, offered, string(s.Requests()[1].Messages[1].Calls[0].Args))
	holds(t, gjson.ParseBytes(s.Requests()[0].Tools[0].Parameters), paths{"properties.@keys": `["a_b_2","a_b"]`, "required": `["a_b_2"]`})
}

func blankPNG(width, height int, label string) llm.Attachment {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height)))
	return llm.Attachment{Name: "a.png", MediaType: label, Data: file.Bytes()}
}

func showing(files ...llm.Attachment) *llm.Request {
	return &llm.Request{Messages: []*llm.Message{{Role: llm.RoleUser, Text: "hi", Attachments: files}}, Cache: new(llm.Cache)}
}

func TestImagesAreFittedToClaude(t *testing.T) {
	s := llmtest.ServeFunc(t, func(*llmtest.Request) llmtest.Reply { return llmtest.Say("ok") })
	m := newModel(t, named(t, "anthropic"), provider.Config{Model: "claude-sonnet-4-6", BaseURL: s.Host})
	req := showing(blankPNG(9000, 9, "image/jpeg"))
	for i, want := range []int{8000, 2000} {
		generate(t, m, req)
		got := s.Requests()[i].Messages[0].Attachments[0]
		header, err := png.DecodeConfig(bytes.NewReader(got.Data))
		if err != nil || got.MediaType != "image/png" || header.Width != want {
			t.Errorf("got a %s that is %d wide, %v; want %d", got.MediaType, header.Width, err, want)
		}
		more := user("more")
		for range 20 {
			more.Attachments = append(more.Attachments, blankPNG(8, 8, "application/octet-stream"))
		}
		req.Messages = append(req.Messages, &llm.Message{Role: llm.RoleAssistant, Text: "ok"}, more)
	}
}

func TestFilesGoInTheFormThatTheHostTakes(t *testing.T) {
	pdf := llm.Attachment{Name: "a.pdf", MediaType: "application/pdf", Data: []byte("%PDF-")}
	url := `"data:application/pdf;base64,` + base64.StdEncoding.EncodeToString(pdf.Data) + `"`
	picture := blankPNG(8, 8, "image/png")
	const content = "messages.0.content"
	for _, tt := range []struct {
		provider, model string
		accepts         []string
		file            llm.Attachment
		want            paths
	}{
		{"gemini", "m", nil, pdf, paths{content + ".1.image_url.url": url}},
		{"mistral", "m", nil, pdf, paths{content + ".1.document_url": url}},
		{"vllm", "m", nil, pdf, paths{content: `"hi\n\n<file name=\"a.pdf\">\nits text\n</file>"`}},
		{"vllm", "m", []string{"pdf"}, pdf, paths{content + ".1.file.file_data": url}},
		{"groq", "openai/gpt-oss-120b", nil, picture, paths{content: `"hi\n\n[The file \"a.png\" is not shown: this model takes no images.]"`}},
		{"groq", "openai/gpt-oss-120b", []string{"image"}, picture, paths{content + ".1.type": `"image_url"`}},
		{"openai", "m", []string{}, picture, paths{content + ".1": ""}},
	} {
		read := func([]byte) (string, error) { return "its text", nil }
		got := tapped(t, named(t, tt.provider), provider.Config{Model: tt.model, Accepts: tt.accepts, PDFText: read}, showing(tt.file))
		holds(t, gjson.ParseBytes(got.body), tt.want)
	}
}

func TestAnUnreadablePDFIsTriedOnceAndBecomesANote(t *testing.T) {
	reads := 0
	read := func([]byte) (string, error) {
		reads++
		return "", errors.New("it needs a password")
	}
	s := llmtest.Serve(t, llmtest.Say("ok"), llmtest.Say("ok"))
	m := newModel(t, named(t, "deepseek"), provider.Config{BaseURL: s.URL, PDFText: read})
	req := showing(llm.Attachment{Name: "a.pdf", MediaType: "application/pdf", Data: []byte("%PDF- %%EOF")})
	const why = "the model does not take this PDF, and its text cannot be read (it needs a password)"
	equal(t, `the file "a.pdf" is replaced by a note: `+why, generate(t, m, req).Adaptations[0].Message)

	req.Tools = add // the messages are fitted anew
	generate(t, m, req)
	equal(t, 1, reads)
	equal(t, "hi\n\n[The file \"a.pdf\" is not shown: "+why+".]", s.Requests()[1].Messages[0].Text)
}

// endless repeats its text, and counts what is read.
type endless struct {
	text string
	read int
}

func (e *endless) Read(p []byte) (int, error) {
	n := copy(p, e.text[e.read%len(e.text):])
	e.read += n
	return n, nil
}

func TestAnEndlessAnswerIsCutOffAndDropped(t *testing.T) {
	words := strings.Repeat("word ", 200)
	for api, events := range map[string][]string{
		"openai-chat": {
			sse(delta(`"content":"` + words + `"`)),
			sse(delta(`"reasoning":"` + words + `"`)),
			sse(piece(`"function":{"arguments":"` + words + `"}`)),
			sse(piece(callN1)),
			sse(delta(`"reasoning_details":[{"data":"x"}]`)),
			sse("{}"), ": ping\n", "\n", words,
		},
		"openai-responses": {
			sse(`{"type":"response.function_call_arguments.delta","delta":"` + words + `"}`),
			sse(`{"type":"response.output_item.added","item":` + callItem + `}`),
		},
		"anthropic-messages": {
			sse(`{"type":"content_block_delta","delta":{"signature":"` + words + `"}}`),
			sse(blockCall),
		},
	} {
		for _, event := range events {
			body := &endless{text: event}
			client := &http.Client{Transport: canned{http.StatusOK, io.LimitReader(body, 4<<20)}}
			resp, e := fail(t, newModel(t, apis[api], provider.Config{Client: client, Settings: provider.Settings{MaxTokens: 1000}}))
			if e.Reason != "reply_too_large" || resp != nil {
				t.Errorf("%.60q: got %v after %d bytes", event, e, body.read)
			}
		}
	}
}

func TestAnAnswerWithTooManyCallsIsDropped(t *testing.T) {
	const (
		limit   = 1000
		toolUse = `{"type":"tool_use","id":"c","name":"f","input":{}}`
	)
	list := func(item string, n int) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	for name, test := range map[string]struct {
		api   string
		reply func(calls int) string
	}{
		"chat, whole": {"openai-chat", func(n int) string { return whole(`"tool_calls":` + list("{"+callN1+"}", n)) }},
		"chat, streamed": {"openai-chat", func(n int) string {
			return strings.Repeat(sse(piece(callN1)), n) + sse(finish("tool_calls"))
		}},
		"responses, whole": {"openai-responses", func(n int) string { return `{"output":` + list(callItem, n) + "}" }},
		"responses, streamed and then repeated": {"openai-responses", func(n int) string {
			added := sse(`{"type":"response.output_item.added","item":` + callItem + "}")
			return strings.Repeat(added, n) + sse(`{"type":"response.completed","response":{"output":`+list(callItem, n)+"}}")
		}},
		"messages, whole": {"anthropic-messages", func(n int) string { return `{"content":` + list(toolUse, n) + "}" }},
		"messages, streamed": {"anthropic-messages", func(n int) string {
			return strings.Repeat(sse(blockCall), n) + sse(`{"type":"message_stop"}`)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			answering := func(calls int) llm.Model {
				client := &http.Client{Transport: canned{http.StatusOK, strings.NewReader(test.reply(calls))}}
				return newModel(t, apis[test.api], provider.Config{Client: client})
			}
			equal(t, limit, len(generate(t, answering(limit), hello()).Message.Calls))

			resp, e := fail(t, answering(limit+1))
			equal(t, nil, resp)
			equal(t, "reply_too_large", e.Reason)
			equal(t, "the answer has more than 1000 tool calls, so it was cut off and dropped", e.Message)
		})
	}
}
