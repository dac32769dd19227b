package model_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

// A refusal is given for as long as a request's path and body hold the offence.
type refusal struct {
	offence string
	status  int
	body    string
}

func refusing(offence, message string) refusal {
	return refusal{offence, http.StatusBadRequest, fmt.Sprintf(`{"error":{"message":%q}}`, message)}
}

// A fussyHost speaks all three APIs, and says "ok" to what it does not refuse.
type fussyHost struct {
	url  string
	mu   sync.Mutex
	sent []string
	took string // the last request that it did not refuse
}

func serveRefusals(t *testing.T, refusals ...refusal) *fussyHost {
	host := new(fussyHost)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		host.mu.Lock()
		defer host.mu.Unlock()
		host.sent = append(host.sent, string(body))
		for _, refused := range refusals {
			if strings.Contains(r.URL.Path+string(body), refused.offence) {
				w.WriteHeader(refused.status)
				fmt.Fprint(w, refused.body)
				return
			}
		}
		host.took = string(body)
		fmt.Fprint(w, `{"choices":[{"message":{"content":"ok"},"finish_reason":"stop"}],"content":[{"type":"text","text":"ok"}],`+
			`"output":[{"type":"message","content":[{"text":"ok"}]}]}`)
	}))
	t.Cleanup(server.Close)
	host.url = server.URL + "/v1"
	return host
}

func (h *fussyHost) requests() []string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.sent)
}

func (h *fussyHost) taken() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.took
}

// modelAt returns a model that no table knows, with no retries.
func modelAt(t *testing.T, provider, url, config string) llm.Model {
	t.Helper()
	plan := one("provider: %s, model: house, base_url: %q, retries: 0, %s", provider, url, config).plan(t)
	return plan.Layer("llm").Value.(llm.Model)
}

func blankPNG(width, height int) llm.Attachment {
	var file bytes.Buffer
	_ = png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height)))
	return llm.Attachment{Name: fmt.Sprintf("%dx%d.png", width, height), MediaType: "image/png", Data: file.Bytes()}
}

// busyRequest holds something of every kind that a host may refuse.
func busyRequest() *llm.Request {
	files := []llm.Attachment{blankPNG(8, 8), {Name: "a.pdf", MediaType: "application/pdf", Data: []byte("%PDF-1.7")}}
	return &llm.Request{
		System: "Be brief.",
		Tools: []llm.Tool{
			{Name: "look", Parameters: []byte(`{"type":"object","properties":{"Invoice Number":{"type":["string","null"]},"tree":{"$ref":"#"}}}`)},
			{Name: "finish", Parameters: []byte(`{"type":"object","properties":{"total":{"type":"integer"}},"required":["total"]}`)},
		},
		Messages: []*llm.Message{
			{Role: llm.RoleUser, Text: "My question.", Attachments: files},
			{Role: llm.RoleAssistant, Text: "An answer.", Calls: []llm.Call{{ID: "call_1", Name: "look"}, {ID: "call_2", Name: "look"}}},
			{Role: llm.RoleTool, CallID: "call_1", Text: "First result."},
			{Role: llm.RoleTool, CallID: "call_2", Text: "Second result."},
		},
	}
}

// withReasoning returns a request after an answer of the model that had reasoning.
func withReasoning(t *testing.T, provider string) *llm.Request {
	t.Helper()
	s := llmtest.Serve(t, llmtest.Reply{Reasoning: "Hm.", Text: "An answer."})
	req := &llm.Request{Messages: []*llm.Message{{Role: llm.RoleUser, Text: "My question."}}}
	resp, err := modelAt(t, provider, s.URL, "").Generate(t.Context(), req, nil)
	rig.Must(t, err)
	req.Messages = append(req.Messages, &resp.Message, &llm.Message{Role: llm.RoleUser, Text: "More."})
	return req
}

func TestRecordedRefusalsAreMendedOrExplained(t *testing.T) {
	type situation struct {
		offence, config string
		native          bool
		advice          string // if the request cannot be mended
	}
	const forced = "settings: {tool_choice: required}"
	situations := map[string]situation{
		"content part: an image":                                   {offence: "data:image/"},
		"content part: a damaged image":                            {offence: "data:image/"},
		"content part: a video":                                    {offence: "data:image/"},
		"content part: a PDF":                                      {offence: "data:application/"},
		"content part: audio sent as a file":                       {offence: "data:application/"},
		"tool choice: required":                                    {offence: `"tool_choice"`, config: forced},
		"setting: stop":                                            {offence: `"stop"`, config: "settings: {stop: END, temperature: 0}"},
		"setting: logprobs":                                        {offence: "logprobs", config: "extra_body: {logprobs: true}", advice: `"logprobs" comes from extra_body`},
		"setting: top_logprobs":                                    {offence: "logprobs", config: "extra_body: {top_logprobs: 2}", advice: "extra_body adds (top_logprobs)"},
		"setting: the system role":                                 {offence: `"system"`},
		"setting: tools":                                           {offence: `"tools"`, advice: "a model that can call tools"},
		"schema: 17 parameters with unions, in a strict tool":      {offence: `["string","null"]`},
		"schema: a boolean root, in a strict tool":                 {offence: `"$ref"`},
		"schema: a recursive $ref, in a strict tool":               {offence: `"$ref"`},
		"schema: an open object, as the native output format":      {offence: "json_schema", native: true},
		"schema: response_format json_schema":                      {offence: "json_schema", native: true},
		"setting: response_format json_object":                     {offence: "response_format", native: true},
		"thinking block: a reasoning item whose message has no id": {offence: `"rs_`},
	}
	providers := map[string]string{"openai-chat": "openai", "openai-responses": "openai-responses", "anthropic-messages": "anthropic"}

	data, err := os.ReadFile(filepath.Join(need.Shared(t, "refusals"), "refusals.jsonl"))
	rig.Must(t, err)
	for line := range bytes.Lines(data) {
		var recorded struct {
			Host, API, Refused, Body string
			Status                   int
		}
		rig.Must(t, json.Unmarshal(line, &recorded))
		t.Run(recorded.Host+"/"+recorded.Refused, func(t *testing.T) {
			tt, known := situations[recorded.Refused]
			if !known {
				t.Skip("no request is defined for this kind")
			}
			req := busyRequest()
			if tt.native {
				req.Output = llm.Output{Tool: "finish", Mode: llm.OutputNative}
			}
			if strings.HasPrefix(recorded.Refused, "thinking") {
				req = withReasoning(t, providers[recorded.API])
			}
			host := serveRefusals(t, refusal{tt.offence, recorded.Status, recorded.Body})
			_, err := modelAt(t, providers[recorded.API], host.url, tt.config).Generate(t.Context(), req, nil)
			if tt.advice != "" {
				mentions(t, fmt.Sprint(err), tt.advice)
				return
			}
			rig.Must(t, err)
			if n := len(host.requests()); n < 2 || n > 4 {
				t.Errorf("it took %d requests", n)
			}
			mentions(t, host.taken(), req.System, "My question.", "An answer.")
			for _, tool := range req.Tools {
				mentions(t, host.taken(), `"name":"`+tool.Name+`"`, "First result.", "Second result.")
			}
		})
	}
}

func TestOnlyWhatIsRefusedChanges(t *testing.T) {
	const settings = "settings: {temperature: 0.5, top_p: 0.5, seed: 1, max_tokens: 9000, reasoning: minimal, tool_choice: required}"
	filtered := func(offence string) refusal {
		return refusal{offence, http.StatusBadRequest, `{"error":{"code":"content_filter","message":"Stopped."}}`}
	}
	for _, tt := range []struct {
		name, provider string
		refusal        refusal
		stays          []string
	}{
		{"a setting", "openai", refusing("top_p", "Give temperature or topP, not both"), []string{"temperature", "seed"}},
		{"the second of two that are named", "openai", refusing("temperature", "top_p is fine here, temperature is not"), []string{"top_p"}},
		{"a setting within a stream", "openai", refusal{"seed", 200, `data: {"error":{"code":"unsupported_parameter","param":"seed","message":"No."}}` + "\n\n"}, []string{"top_p"}},
		{"a setting in a list of places", "openai", refusal{"stream_options", 422, `{"detail":[{"loc":["body","stream_options"],"msg":"Extra inputs"}]}`}, []string{`"stream":true`}},
		{"streaming", "openai", refusing(`"stream":true`, "Your organization must be verified to stream this model."), []string{"minimal"}},
		{"the cap's name", "openai", refusing(`"max_tokens"`, "Use 'max_completion_tokens' instead of 'max_tokens'."), []string{`"max_completion_tokens":9000`}},
		{"the cap", "anthropic", refusing("9000", "max_tokens may be 4,000 at most, got 9,000"), []string{`"max_tokens":4000`}},
		{"a level, with a list", "openai", refusing("minimal", "reasoning_effort is one of none, high"), []string{`"reasoning_effort":"high"`}},
		{"a level", "openai-responses", refusing("minimal", "No effort 'minimal' here."), []string{`"effort":"low"`}},
		{"the summary", "openai-responses", refusing(`"summary"`, "reasoning.summary needs a verified organization"), []string{"minimal"}},
		{"the API", "azure", refusing("/chat/", "Use the Responses API for this."), []string{`"input"`, "temperature"}},
		{"caching", "anthropic", refusing("cache_control", "system.0.cache_control: Extra inputs are not permitted"), []string{`"system"`}},
		{"property names", "openai", refusing("Invoice Number", "tools.0: Property keys should match a pattern"), []string{"Invoice_Number", "$ref"}},
		{"a list of types", "openai", refusing(`"null"]`, `Unknown name "type" at 'tools[0].function_declarations[0].parameters'`), []string{"nullable", "$ref"}},
		{"ids", "openai", refusing("call_1", "Tool call id was call_1 but must have a length of 9."), []string{"First result."}},
		{"a PDF", "anthropic", refusing("application/pdf", "The PDF specified was not valid."), []string{"image/png", `a.pdf\" is not shown`}},
		{"an image, by a server's own error", "openai", refusal{"image_url", 500, `{"error":{"message":"image input is not supported"}}`}, []string{"application/pdf"}},
		{"all images", "openai", refusing("image_url", "Image input is not enabled for this model"), []string{"takes no images"}},
		{"a result that is pointed at", "openai", refusing("First result.", "messages[3] has a bad character"), []string{"Second result.", "An answer.", "seed"}},
		{"an answer that is pointed at", "anthropic", refusing("An answer.", "messages.1: not acceptable"), []string{"First result.", "call_2"}},
		{"a filtered result", "openai-responses", filtered("First result."), []string{"Second result.", "An answer.", "image/png"}},
		{"a result that is filtered in words", "openai", refusing("First result.", "Content Exists Risk"), []string{"Second result.", "seed"}},
		{"a filtered answer", "anthropic", filtered("An answer."), []string{"First result.", "Second result."}},
		{"a filtered file", "openai", filtered("image/png"), []string{"First result.", "An answer.", "application/pdf"}},
		{"an unexplained choice", "openai", refusing("required\"}", "Bad request."), []string{"temperature", "image/png"}},
		{"an unexplained image", "openai", refusing("image/png", "Bad request."), []string{"temperature", "First result."}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			host := serveRefusals(t, tt.refusal)
			req := busyRequest()
			_, err := modelAt(t, tt.provider, host.url, settings).Generate(t.Context(), req, nil)
			rig.Must(t, err)
			mentions(t, host.requests()[0]+"/chat/", tt.refusal.offence)
			mentions(t, host.taken(), append(tt.stays, "Be brief.", "My question.", `"look"`, `"finish"`)...)
			rig.Equal(t, req, busyRequest())
		})
	}
}

func TestAFilteredOutcomeIsWithheldLikeAToolsResult(t *testing.T) {
	host := serveRefusals(t, refusal{"Rude words.", http.StatusBadRequest, `{"error":{"code":"content_filter","message":"Stopped."}}`})
	_, err := modelAt(t, "openai", host.url, "").Generate(t.Context(), &llm.Request{Messages: []*llm.Message{
		{Role: llm.RoleUser, Text: "My question."},
		{Role: llm.RoleAssistant, Text: "An answer."},
		{Role: llm.RoleUser, Kind: llm.KindOutcome, Text: "Rude words."},
	}}, nil)
	rig.Must(t, err)
	mentions(t, host.taken(), "My question.", "An answer.", "because the provider refused it")
}

func TestImagesAreScaledOrThinnedOutAsTheRefusalSays(t *testing.T) {
	wide := blankPNG(3000, 30)
	inRequest := func(a llm.Attachment) string { return base64.StdEncoding.EncodeToString(a.Data) }
	for _, tt := range []struct {
		refusal refusal
		images  int
	}{
		{refusing(inRequest(wide), "An image may be 1568 pixels wide."), 3},
		{refusal{inRequest(wide), http.StatusRequestEntityTooLarge, "<html>Too large</html>"}, 3},
		{refusing(inRequest(wide), "At most 1 image(s) may be provided in one request."), 1},
		{refusing(inRequest(wide), "Could not process image"), 2},
	} {
		host := serveRefusals(t, tt.refusal)
		prompt := &llm.Message{Role: llm.RoleUser, Text: "hi", Attachments: []llm.Attachment{blankPNG(8, 8), wide, blankPNG(9, 9)}}
		_, err := modelAt(t, "openai", host.url, "").Generate(t.Context(), &llm.Request{Messages: []*llm.Message{prompt}}, nil)
		rig.Must(t, err)
		rig.Equal(t, strings.Count(host.taken(), "data:image/"), tt.images)
	}
}

func TestASessionLearnsEachRefusalOnce(t *testing.T) {
	host := serveRefusals(t,
		refusing("/chat/", "This model is only supported in v1/responses."),
		refusing("temperature", "temperature is fixed"),
		refusing("top_p", "top_p is fixed"),
		refusing(`"summary"`, "No summaries."),
		refusing("minimal", "The effort 'minimal' is unknown."),
		refusing("include", "Unknown parameter: 'include'."),
		refusing("image/png", "This model takes no image input."))
	spec := one("provider: openai, model: house, base_url: %q, retries: 0, settings: {temperature: 0, top_p: 1, reasoning: minimal}", host.url)
	prompt := runner.Request{Prompt: "hi", Attachments: []llm.Attachment{blankPNG(8, 8)}}
	first := run(t.Context(), t, spec.plan(t), prompt)
	rig.Equal(t, first.Text(), "ok")
	rig.Equal(t, len(host.requests()), 8)
	warnings := eventsOf[*runner.Warning](first)
	rig.Equal(t, len(warnings), 7)
	rig.Equal(t, warnings[1].Message, "openai/house refused a request, so temperature is left out (it said: temperature is fixed)")

	prompt.Snapshot = first.Snapshot
	second := run(t.Context(), t, spec.plan(t), prompt)
	rig.Equal(t, len(host.requests()), 9)
	rig.Equal(t, len(eventsOf[*runner.Warning](second)), 0)

	other := serveRefusals(t)
	run(t.Context(), t, one("provider: openai, model: house, base_url: %q, settings: {temperature: 0}", other.url).plan(t), prompt)
	mentions(t, other.taken(), "temperature", "image/png")
}

func TestWhatIsKnownIsWarnedOfOnceAndFollowsTheSpec(t *testing.T) {
	host := serveRefusals(t)
	const config = "provider: openai-responses, model: gpt-6-luna, base_url: %q, settings: {temperature: 0, reasoning: %s}"
	req := runner.Request{Prompt: "hi"}
	for _, want := range []int{1, 0} {
		o := run(t.Context(), t, one(config, host.url, "low").plan(t), req)
		rig.Equal(t, len(eventsOf[*runner.Warning](o)), want)
		rig.Equal(t, strings.Contains(host.taken(), "temperature"), false)
		req.Snapshot = o.Snapshot
	}
	run(t.Context(), t, one(config, host.url, "none").plan(t), req)
	mentions(t, host.taken(), "temperature")
}

func TestAfterAnOutageOnlyNamedAdaptationsAreKept(t *testing.T) {
	for message, want := range map[string]int{"No temperature.": 1, "Bad request.": 0} {
		host := serveRefusals(t, refusing("temperature", message), refusal{"hi", http.StatusServiceUnavailable, "busy"})
		o := one("provider: openai, model: house, base_url: %q, retries: 0, settings: {temperature: 0}", host.url).run(t)
		o.failed(t, llm.CodeModelError, "busy")
		rig.Equal(t, len(o.Snapshot.Adaptations), want)
	}
}

func TestARefusalThatCannotBeMendedSaysWhatToDo(t *testing.T) {
	for _, tt := range []struct {
		refusals []refusal
		most     int
		advice   string
	}{
		{[]refusal{refusing("", "Bad request.")}, 10, "send a new prompt"},
		{[]refusal{refusing("", "The model `house` does not exist.")}, 1, "check the model's name"},
		{[]refusal{refusing("", "Unknown field service_tier.")}, 1, `"service_tier" comes from extra_body`},
		{[]refusal{refusing("", "Too many tools.")}, 1, "the request has 2 tools"},
		{[]refusal{{"My question.", 400, `{"error":{"code":"content_filter","message":"No."}}`}}, 12, "in other words"},
		{[]refusal{refusing("/chat/", "Use /v1/responses."), {"", 404, "Not Found"}}, 2, "got: Use /v1/responses."},
	} {
		host := serveRefusals(t, tt.refusals...)
		m := modelAt(t, "openai", host.url, "settings: {temperature: 0}, extra_body: {service_tier: flex}")
		_, err := m.Generate(t.Context(), busyRequest(), nil)
		mentions(t, fmt.Sprint(err), tt.advice)
		if n := len(host.requests()); n > tt.most {
			t.Errorf("%v took %d requests", err, n)
		}
	}
}
