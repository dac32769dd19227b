package llmtest_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/llm/llmtest"
)

const (
	openAIChat      = "api.openai.com/v1/chat/completions"
	openAIResponses = "api.openai.com/v1/responses"
	azureChat       = "shop.openai.azure.com/openai/v1/chat/completions"
	claude          = "api.anthropic.com/v1/messages"
	bedrockClaude   = "bedrock-mantle.us-east-1.api.aws/anthropic/v1/messages"
	gemini          = "generativelanguage.googleapis.com/v1beta/openai/chat/completions"
	mistral         = "api.mistral.ai/v1/chat/completions"
	deepSeek        = "api.deepseek.com/chat/completions"
	xAI             = "api.x.ai/v1/chat/completions"
	groq            = "api.groq.com/openai/v1/chat/completions"
	cerebras        = "api.cerebras.ai/v1/chat/completions"
	ownChat         = "localhost/v1/chat/completions"
	ownMessages     = "localhost/v1/messages"
)

// send posts to the server as if it were at the address. The request has one prompt, unless keys has others.
func send(t *testing.T, s *llmtest.Server, address, model, keys string, headers ...string) (int, string) {
	t.Helper()
	host, path, _ := strings.Cut(address, "/")
	body := `{"model":"` + model + `"`
	if keys != "" {
		body += "," + keys
	}
	if !strings.Contains(keys, `"role"`) {
		list := "messages"
		if strings.HasSuffix(path, "responses") {
			list = "input"
		}
		body += `,"` + list + `":[{"role":"user","content":"hi"}]`
	}
	if strings.HasSuffix(path, "messages") {
		body += `,"max_tokens":4096`
	}
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.Host+"/"+path, strings.NewReader(body+"}"))
	if err != nil {
		t.Fatal(err)
	}
	req.Host = host
	req.Header.Set("Anthropic-Version", "2023-06-01")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(reply)
}

func thinker(t *testing.T) *llmtest.Server {
	return llmtest.ServeFunc(t, func(*llmtest.Request) llmtest.Reply { return llmtest.Reply{Reasoning: "Hm.", Text: "Yes."} })
}

// strip returns a PNG in base64, one pixel high.
func strip(t *testing.T, width int) string {
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, width, 1))); err != nil {
		t.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString(file.Bytes())
}

func prompt(parts ...string) string {
	return `"messages":[{"role":"user","content":[` + strings.Join(parts, ",") + `,{"type":"text","text":"hi"}]}]`
}

func chatTools(count int, properties string) string {
	var tools []string
	for i := range count {
		tools = append(tools, fmt.Sprintf(`{"function":{"name":"t%d","parameters":{"type":"object","properties":{%s}}}}`, i, properties))
	}
	return `"tools":[` + strings.Join(tools, ",") + `]`
}

func claudeTool(properties string) string {
	return `"tools":[{"name":"t","input_schema":{"type":"object","properties":{` + properties + `}}}]`
}

func TestEachModelRefusesItsOwnThings(t *testing.T) {
	const (
		pdf       = "data:application/pdf;base64,JVBERg=="
		pdfFile   = `{"type":"file","file":{"file_data":"` + pdf + `"}}`
		openShape = `{"type":"object","properties":{"a":{"type":"string"}}}`
		shape     = `{"type":"object","properties":{"a":{"type":"string"}},"required":["a"],"additionalProperties":false}`
		format    = `"response_format":{"type":"json_schema","json_schema":{"name":"out","strict":true,"schema":` + shape + `}}`
		user      = `{"role":"user","content":"hi"}`
		call      = `"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"{}"}}]`
		result    = `{"role":"tool","tool_call_id":"a","content":""}`
		reasoning = `{"type":"reasoning","id":"rs_1","encrypted_content":"YQ==","summary":[{"text":"a"}]}`
		answer    = `"type":"message","role":"assistant","content":"yes"`
	)
	tool := chatTools(1, "")
	imageURL := func(url string) string { return prompt(`{"type":"image_url","image_url":{"url":"` + url + `"}}`) }
	photo := imageURL("data:image/png;base64," + strip(t, 1))
	block := func(mediaType, data string) string {
		return `{"type":"image","source":{"type":"base64","media_type":"` + mediaType + `","data":"` + data + `"}}`
	}
	wide := block("image/png", strip(t, 2001))
	called := func(extra string) string { return `"messages":[` + user + `,{` + call + extra + `},` + result + `]` }

	tests := []struct{ address, model, keys, want string }{
		{openAIChat, "gpt-6-luna", tool, "use /v1/responses"},
		{azureChat, "gpt-5.6", tool, "use /v1/responses"},
		{ownChat, "gpt-6-luna", tool, "use /v1/responses"},
		{openAIChat, "gpt-6-luna", tool + `,"reasoning_effort":"none"`, ""},
		{openAIChat, "gpt-6.1-sol", tool + `,"reasoning_effort":"none"`, "does not support 'none'"},
		{openAIChat, "gpt-5.4", tool, ""},
		{openAIChat, "gpt-5.4", tool + `,"reasoning_effort":"low"`, "use /v1/responses"},
		{openAIChat, "gpt-5.5-pro", "", "only supported in v1/responses"},
		{openAIChat, "gpt-5.4", `"temperature":0`, ""},
		{openAIChat, "gpt-5.5", `"temperature":0`, `"param":"temperature"`},
		{openAIChat, "gpt-5.5", `"presence_penalty":1`, "unsupported_parameter"},
		{openAIChat, "gpt-5.6-luna", `"stop":["x"]`, "'stop' is not supported"},
		{openAIChat, "gpt-4.1", `"top_k":1`, "top_k"},
		{ownChat, "gpt-4.1", `"top_k":1`, ""},
		{openAIChat, "gpt-4.1", chatTools(129, ""), "maximum length 128"},
		{openAIChat, "gpt-4.1", format, ""},
		{openAIChat, "gpt-4.1", strings.Replace(format, shape, openShape, 1), "additionalProperties"},
		{openAIChat, "gpt-4.1", prompt(pdfFile), ""},
		{openAIChat, "gpt-4.1", imageURL("data:image/png;base64,AAAA"), "unsupported image"},
		{ownChat, "gpt-5.4", imageURL("data:image/png;base64,AAAA"), ""},
		{openAIChat, "gpt-5.1", prompt(`{"type":"text","text":"` + strings.Repeat("four", 272_000) + `"}`), "context_length_exceeded"},
		{azureChat, "gpt-4.1", prompt(pdfFile), "file content"},
		{openAIResponses, "gpt-6-luna", `"reasoning":{"effort":"max","summary":"auto"}`, ""},
		{openAIResponses, "gpt-6-luna", `"top_p":0.5`, "top_p"},
		{openAIResponses, "gpt-6-luna", `"text":{"format":{"type":"json_schema","schema":` + shape + `}}`, "text.format.name"},
		{openAIResponses, "gpt-5", `"input":[` + user + `,` + reasoning + `,{"id":"msg_1",` + answer + `},` + user + `]`, ""},
		{openAIResponses, "gpt-5", `"input":[` + user + `,` + reasoning + `,{` + answer + `},` + user + `]`, "required following item"},
		{openAIResponses, "gpt-5", `"input":[` + user + `,` + reasoning + `,` + user + `]`, "required following item"},

		{claude, "claude-opus-4-7", `"top_k":5`, "`top_k` is deprecated"},
		{ownMessages, "claude-opus-4-7", `"temperature":0`, "`temperature` is deprecated"},
		{bedrockClaude, "us.anthropic.claude-opus-4-7", `"temperature":0`, "`temperature` is deprecated"},
		{claude, "claude-sonnet-4-6", `"temperature":0`, ""},
		{claude, "claude-sonnet-4-6", `"temperature":0,"thinking":{"type":"adaptive"}`, "only be set to 1"},
		{claude, "claude-haiku-4-5-20251001", `"temperature":0,"top_p":1`, "cannot both"},
		{claude, "claude-sonnet-4-20250514", `"temperature":0,"top_p":1`, ""},
		{claude, "claude-opus-5", claudeTool("") + `,"tool_choice":{"type":"any"}`, ""},
		{claude, "claude-opus-5-5", claudeTool("") + `,"tool_choice":{"type":"any"}`, "tool_choice"},
		{claude, "claude-fable-5-1", claudeTool("") + `,"tool_choice":{"type":"tool","name":"t"}`, "tool_choice"},
		{claude, "claude-fable-5", `"thinking":{"type":"disabled"}`, "thinking.type.disabled"},
		{claude, "claude-sonnet-5-5", `"thinking":{"type":"disabled"}`, "between_tools"},
		{claude, "claude-sonnet-5-5", `"thinking":{"type":"between_tools"}`, ""},
		{claude, "claude-haiku-4-5", `"thinking":{"type":"adaptive"}`, "adaptive thinking"},
		{claude, "claude-sonnet-4-6", `"output_config":{"effort":"xhigh"}`, "effort level"},
		{claude, "claude-sonnet-4-6", claudeTool(`"$filter":{}`), "Property keys"},
		{claude, "claude-sonnet-4-6", claudeTool(`"at":{"items":[{}]}`), "2020-12"},
		{claude, "claude-sonnet-4-6", `"output_config":{"format":{"schema":` + shape + `}}`, ""},
		{claude, "claude-sonnet-4-6", `"output_config":{"format":{"schema":` + openShape + `}}`, "explicitly set to false"},
		{claude, "claude-sonnet-4-6", prompt(block("image/png", strip(t, 8001))), "8000 pixels"},
		{claude, "claude-sonnet-4-6", prompt(block("image/jpeg", strip(t, 1))), "media type"},
		{claude, "claude-sonnet-4-6", prompt(block("image/png", strings.Repeat("AAAA", 5<<18+1))), "5 MB"},
		{claude, "claude-sonnet-4-6", prompt(strings.Repeat(wide+",", 19) + wide), ""},
		{claude, "claude-sonnet-4-6", prompt(strings.Repeat(wide+",", 20) + wide), "2000 pixels"},

		{gemini, "gemini-3.5-flash", prompt(pdfFile), `[{"error"`},
		{gemini, "gemini-3.5-flash", imageURL(pdf), ""},
		{gemini, "gemini-3.5-flash", chatTools(1, `"a":{"type":["string","null"]}`), "cannot start list"},
		{gemini, "gemini-3.5-flash", chatTools(1, `"const":{"type":"string"}`), ""},
		{gemini, "gemini-3.5-flash", called(""), "thought_signature"},
		{gemini, "gemini-3.8-flash", `"reasoning_effort":"minimal"`, "MINIMAL"},
		{mistral, "mistral-medium-latest", prompt(pdfFile), "union_tag_invalid"},
		{mistral, "mistral-medium-latest", prompt(`{"type":"document_url","document_url":"` + pdf + `"}`), ""},
		{mistral, "mistral-small-latest", `"reasoning_effort":"low"`, "Must be one of"},
		{mistral, "mistral-small-latest", `"reasoning_effort":"high"`, ""},
		{mistral, "codestral-latest", photo, "Image input"},
		{deepSeek, "deepseek-v4-pro", tool + `,"tool_choice":"required"`, "Thinking mode"},
		{deepSeek, "deepseek-v4-pro", tool + `,"tool_choice":"required","thinking":{"type":"disabled"}`, ""},
		{deepSeek, "deepseek-v4-pro", photo, "unknown variant `image_url`"},
		{deepSeek, "deepseek-flash", photo, ""},
		{deepSeek, "deepseek-flash", prompt(pdfFile), "unknown variant `file`"},
		{deepSeek, "deepseek-flash", format, "unavailable"},
		{xAI, "grok-4.3", `"stop":["x"]`, `"error":"Model grok-4.3 does not support parameter stop."`},
		{xAI, "grok-4.20-non-reasoning", `"stop":["x"]`, ""},
		{groq, "openai/gpt-oss-120b", chatTools(129, ""), "128"},
		{groq, "openai/gpt-oss-120b", photo, "must be a string"},
		{groq, "openai/gpt-oss-120b", tool + "," + format, "cannot be combined"},
		{cerebras, "gpt-oss-120b", called(`,"reasoning":"Hm."`), ""},
		{cerebras, "gpt-oss-120b", called(`,"reasoning_content":"Hm."`), "unsupported"},
	}
	s := thinker(t)
	for _, test := range tests {
		status, reply := send(t, s, test.address, test.model, test.keys)
		if (status == http.StatusOK) != (test.want == "") || !strings.Contains(reply, test.want) {
			t.Errorf("%s at %s with %.200s: got %d %s, want %q", test.model, test.address, test.keys, status, reply, test.want)
		}
	}
}

func TestThinkingIsBoundToWhatCameBefore(t *testing.T) {
	const (
		drop = `"thinking":{"type":"adaptive","block_binding":{"prefix_mismatch_behavior":"drop_block"}},`
		beta = "Anthropic-Beta: thinking-binding-controls-2026-08-01"
	)
	tests := []struct{ model, keys, first, header, want string }{
		{"claude-opus-5-5", "", "hi", "A: b", ""},
		{"claude-opus-5-5", "", "edited", "A: b", "bound to a different conversation"},
		{"claude-opus-5-5", `"system":"new",`, "hi", "A: b", "bound to a different conversation"},
		{"claude-fable-5-1", claudeTool("") + ",", "hi", "A: b", "bound to a different conversation"},
		{"claude-opus-5-5", drop, "edited", beta, ""},
		{"claude-opus-5-5", drop, "edited", "A: b", "Extra inputs"},
		{"claude-opus-5", "", "edited", "A: b", ""},
	}
	s := thinker(t)
	for _, test := range tests {
		_, reply := send(t, s, claude, test.model, `"messages":[{"role":"user","content":[{"type":"text","text":"hi","cache_control":{}}]}]`)
		history := fmt.Sprintf(`"messages":[{"role":"user","content":[{"type":"text","text":%q}]},{"role":"assistant","content":%s},`+
			`{"role":"user","content":"more"}]`, test.first, gjson.Get(reply, "content").Raw)
		status, reply := send(t, s, claude, test.model, test.keys+history, test.header)
		if (status == http.StatusOK) != (test.want == "") || !strings.Contains(reply, test.want) {
			t.Errorf("%+v: got %d %s", test, status, reply)
		}
	}
}

func TestImitateOverridesTheNameAndTheAddress(t *testing.T) {
	s := thinker(t)
	s.Imitate("xai", "grok-4.3")
	_, reply := send(t, s, ownChat, "house-model", `"stop":["x"]`)
	if want := "Model house-model does not support parameter stop."; s.Requests()[0].Refused != want {
		t.Errorf("got %s, want %q", reply, want)
	}
	s.Imitate("vllm", "")
	status, reply := send(t, s, ownChat, "gpt-6-luna", chatTools(1, ""))
	if status != http.StatusOK {
		t.Errorf("as another host, got %s", reply)
	}
}

func TestUnverifiedOrganizationGetsNoSummaries(t *testing.T) {
	_, reply := send(t, thinker(t), openAIResponses, "gpt-6-luna", `"reasoning":{"summary":"auto"}`, "OpenAI-Organization: unverified")
	if !strings.Contains(reply, "must be verified") {
		t.Errorf("got %s", reply)
	}
}

func TestGeminiNamesTheQuota(t *testing.T) {
	s := llmtest.Serve(t, llmtest.Fail(http.StatusTooManyRequests, "GenerateRequestsPerDay", "You exceeded your current quota."))
	_, reply := send(t, s, gemini, "gemini-3.5-flash", "")
	if gjson.Get(reply, "0.error.details.0.violations.0.quotaId").Str != "GenerateRequestsPerDay" {
		t.Errorf("got %s", reply)
	}
}
