package llm_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/compose/compose/llm"
)

func sse(events ...string) string { return "data: " + strings.Join(events, "\n\ndata: ") + "\n\n" }

func delta(keys string) string { return `{"choices":[{"delta":{` + keys + `}}]}` }

func piece(keys string) string { return delta(`"tool_calls":[{` + keys + `}]`) }

func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

func whole(keys string) string {
	return `{"choices":[{"message":{` + keys + `},"finish_reason":"stop"}]}`
}

func called(calls ...readCall) reading { return reading{Calls: calls, Finish: llm.FinishToolCalls} }

func said(text, reasoning string) reading {
	return reading{Text: text, Reasoning: reasoning, Finish: llm.FinishStop}
}

func withN(id, name string, n float64) readCall {
	return readCall{ID: id, Name: name, Arguments: map[string]any{"n": n}}
}

const (
	done   = "[DONE]"
	callN1 = `"function":{"name":"f","arguments":"{\"n\":1}"}`
	callN2 = `"function":{"name":"f","arguments":"{\"n\":2}"}`
	opened = `"function":{"name":"f","arguments":"{\"n\":"}`
	cutOff = " broke off: unexpected EOF"

	completed = `{"type":"response.completed","response":{"output":[]}}`
	textDelta = `{"type":"response.output_text.delta","output_index":1,"delta":"a"}`
	textItem  = `{"type":"message","content":[{"type":"output_text","text":"a"}]}`
	callItem  = `{"type":"function_call","id":"fc","call_id":"c","name":"f","arguments":"{\"n\":1}"}`

	endTurn   = `{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`
	blockText = `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":"a"}}`
	blockCall = `{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","id":"c","name":"f","input":{}}}`
)

var (
	letter = delta(`"content":"a"`)
	stop   = finish("stop")
)

// quirks are replies with status 200, by API.
var quirks = map[string][]struct {
	name, body string
	want       reading
}{
	"openai-chat": {
		{"CRLF, a BOM and comments", "\uFEFF: wait\r\n\r\n" + strings.ReplaceAll(sse(letter, stop, done), "\n", "\r\n"), said("a", "")},
		{"no space and no blank lines", "data:" + letter + "\ndata:" + letter + "\ndata:" + stop, said("aa", "")},
		{"an event on several lines", "data: {\"choices\":\ndata: [{\"delta\":{\"content\":\"a\"}}]}\n\n" + sse(stop), said("a", "")},
		{"pings in words", "event: ping\ndata: keep-alive\n\n" + sse(letter, stop), said("a", "")},
		{"text after the finish", sse(stop, letter, stop, done), said("a", "")},
		{"text after the end", sse(letter, stop, done, letter), said("a", "")},
		{"an end with no finish", sse(letter, done), reading{Text: "a"}},
		{"neither", sse(letter), reading{Text: "a", Error: "the reply from http://127.0.0.1/chat/completions" + cutOff}},
		{"a cut body", `{"choices":[`, reading{Error: "the reply from http://127.0.0.1/chat/completions" + cutOff}},
		{"a broken event", sse(`{"choices":`, stop), reading{Error: "the stream has an event that is not valid JSON"}},
		{"a web page", "<p>Hello</p>\n", reading{Error: "<p>Hello</p>"}},
		{"space before a whole reply", "\n  \n" + whole(`"content":"a"`), said("a", "")},
		{"a second choice", sse(letter, `{"choices":[{"index":1,"delta":{"content":"b"}}]}`, stop), said("a", "")},
		{"the message beside the delta", sse(letter, `{"choices":[{"message":{"content":"ab"},"delta":{"content":"b"}}]}`, stop), said("ab", "")},
		{"content as an object", whole(`"content":{"a": [1, "b c"]}`), said(`{"a":[1,"b c"]}`, "")},
		{"content in parts", whole(`"content":[{"type":"thinking","thinking":[{"text":"r"}]},{"type":"text","text":"a"}]`), said("a", "r")},
		{"reasoning in every field", whole(`"reasoning":"r","reasoning_content":"r","reasoning_details":[{"text":"r"}]`), said("", "r")},
		{"reasoning in details alone", whole(`"reasoning":"","reasoning_details":[{"summary":"r"},{"data":"x"}]`), said("", "r")},
		{"think tags", whole(`"content":"<think>r</think>a"`), said("<think>r</think>a", "")},
		{"a refusal", sse(delta(`"refusal":"n"`), delta(`"refusal":"o"`), stop), reading{Refusal: "no", Finish: llm.FinishStop}},
		{"another word for length", sse(finish("model_length")), reading{Finish: llm.FinishLength}},
		{"calls announced and not made", sse(finish("tool_calls")), reading{Finish: llm.FinishToolCalls}},
		{"a finish that is a failure", sse(finish("error"), done), reading{Error: "the provider gave up on the answer: error"}},
		{"the last usage counts", sse(`{"usage":{"prompt_tokens":1}}`, stop, `{"choices":[],"usage":{"prompt_tokens":2,"completion_tokens":3}}`, `{"usage":null}`),
			reading{Finish: llm.FinishStop, Input: 2, Output: 3}},
		{"usage in x_groq", sse(`{"x_groq":{"usage":{"prompt_tokens":2}}}`, done), reading{Input: 2}},

		{"calls with the finish stop", sse(piece(`"id":"a",`+callN1), stop), called(withN("a", "f", 1))},
		{"calls with no ids", sse(piece(`"index":0,`+callN1), piece(`"index":1,`+callN2), done), called(withN("", "f", 1), withN("", "f", 2))},
		{"calls with no ids or indexes", sse(piece(callN1), piece(callN2), done), called(withN("", "f", 1), withN("", "f", 2))},
		{"a new id at the same index", sse(piece(`"index":-1,"id":"a",`+callN1), piece(`"index":-1,"id":"b",`+callN2), done), called(withN("a", "f", 1), withN("b", "f", 2))},
		{"one id for all", sse(piece(`"index":0,"id":"a",`+callN1), piece(`"index":1,"id":"a",`+callN2), done), called(withN("a", "f", 1), withN("a", "f", 2))},
		{"id and name repeated", sse(piece(`"id":"a",`+opened), piece(`"id":"a","function":{"name":"f","arguments":"1}"}`), done), called(withN("a", "f", 1))},
		{"id and name emptied", sse(piece(`"index":3,"id":"a",`+opened), piece(`"index":3,"id":"","function":{"name":"","arguments":"1}"}`), done), called(withN("a", "f", 1))},
		{"an index that counts pieces", sse(piece(`"index":0,"id":"a",`+opened), piece(`"index":1,"function":{"arguments":"1}"}`), done), called(withN("a", "f", 1))},
		{"interleaved calls", sse(piece(`"index":0,"id":"a",`+opened), piece(`"index":1,"id":"b",`+opened),
			piece(`"index":0,"function":{"arguments":"1}"}`), piece(`"index":1,"function":{"arguments":"2}"}`), done), called(withN("a", "f", 1), withN("b", "f", 2))},
		{"arguments of every sort", whole(`"tool_calls":[{"function":{"name":"f"}},{"function":{"name":"f","arguments":{"n":1}}},` +
			`{"function":{"name":"f","arguments":"null"}},{"function":{"name":"f","arguments":"{\"n"}}]`),
			called(readCall{Name: "f"}, withN("", "f", 1), readCall{Name: "f", Raw: "null"}, readCall{Name: "f", Raw: `{"n`})},

		{"an error for an answer", `{"error":{"message":"bad"}}`, reading{Error: "bad"}},
		{"an error that is none", sse(`{"error":null,"choices":[{"error":{},"delta":{"content":"a"}}]}`, stop), said("a", "")},
		{"an error in a chunk", sse(letter, `{"error":"bad"}`, done), reading{Text: "a", Error: "bad"}},
		{"an error in a choice", `{"choices":[{"error":{"message":"bad"},"message":{"content":"a"}}]}`, reading{Text: "a", Error: "bad"}},
		{"an error event", "event: error\ndata: bad\n\n", reading{Error: "bad"}},
		{"an error field", sse(letter) + `error: {"message":"bad"}` + "\n\n", reading{Text: "a", Error: "bad"}},
		{"a bare error in a stream", sse(letter) + `{"error":{"message":"bad"}}`, reading{Text: "a", Error: "bad"}},
	},
	"openai-responses": {
		{"an item in all three places", sse(textDelta, `{"type":"keepalive"}`, `{"type":"response.output_item.done","output_index":1,"item":`+textItem+`}`,
			`{"type":"response.completed","response":{"output":[`+textItem+`]}}`, done), said("a", "")},
		{"items only at their end", sse(`{"type":"response.output_item.done","item":`+textItem+`}`, completed), said("a", "")},
		{"a call only at the very end", sse(textDelta, `{"type":"response.completed","response":{"output":[`+textItem+`,`+callItem+`]}}`),
			reading{Text: "a", Calls: []readCall{withN("c", "f", 1)}, Finish: llm.FinishToolCalls}},
		{"a call only in deltas", sse(`{"type":"response.output_item.added","item":{"type":"function_call","call_id":"c","name":"f"}}`,
			`{"type":"response.function_call_arguments.delta","item_id":"changed","delta":"{\"n\":1}"}`, completed), called(withN("c", "f", 1))},
		{"summaries and reasoning text", `{"output":[{"type":"reasoning","summary":[{"text":"a"},{"text":"b"}]},{"type":"reasoning","content":[{"text":"c"}]}]}`, said("", "abc")},
		{"a refusal", `{"output":[{"type":"message","content":[{"type":"refusal","refusal":"no"}]}]}`, reading{Refusal: "no", Finish: llm.FinishStop}},
		{"incomplete for no reason", `{"status":"incomplete","output":[]}`, reading{Finish: llm.FinishLength}},
		{"failed", sse(textDelta, `{"type":"response.failed","response":{"error":{"message":"bad"}}}`), reading{Text: "a", Error: "bad"}},
		{"a flat error", sse(`{"type":"error","code":"x","message":"bad"}`), reading{Error: "bad"}},
		{"no end", sse(textDelta), reading{Text: "a", Error: "the reply from http://127.0.0.1/responses" + cutOff}},
	},
	"anthropic-messages": {
		{"pings and a foreign end", sse(`{"type":"ping"}`, blockText, endTurn, done), said("a", "")},
		{"usage in two events", sse(`{"type":"message_start","message":{"usage":{"input_tokens":1,"cache_read_input_tokens":20,"cache_creation_input_tokens":300}}}`,
			`{"type":"message_delta","delta":{"stop_reason":"stop_sequence"},"usage":{"input_tokens":2,"cache_read_input_tokens":null,"output_tokens":7}}`),
			reading{Finish: llm.FinishStop, Input: 322, Output: 7}},
		{"a call with no arguments", sse(blockCall, `{"type":"content_block_delta","index":1,"delta":{"partial_json":""}}`, endTurn), called(readCall{ID: "c", Name: "f"})},
		{"blocks of many kinds", `{"stop_reason":"end_turn","content":[{"type":"redacted_thinking","data":"x"},{"type":"thinking","thinking":"r"},` +
			`{"type":"text","text":"a","citations":[{"cited_text":"x"}]},{"type":"server_tool_use","name":"x"},{"type":"text","text":"b"}]}`, said("ab", "r")},
		{"a full window", `{"content":[],"stop_reason":"model_context_window_exceeded"}`, reading{Finish: llm.FinishLength}},
		{"overloaded in mid-stream", sse(blockText, `{"type":"error","error":{"type":"overloaded_error","message":"bad"}}`), reading{Text: "a", Error: "bad"}},
		{"no end", sse(blockText, blockCall), reading{Text: "a", Error: "the reply from http://127.0.0.1/v1/messages" + cutOff}},
	},
}

func TestQuirks(t *testing.T) {
	for api, cases := range quirks {
		for _, tt := range cases {
			t.Run(api+"/"+tt.name, func(t *testing.T) { checkReading(t, apis[api], 200, []byte(tt.body), tt.want) })
		}
	}
}

func TestAnEventMayBeMegabytesButNotEndless(t *testing.T) {
	big := strings.Repeat("x", 3<<20)
	resp, err := receive(t, apis["openai-chat"], 200, strings.NewReader(sse(delta(`"content":"`+big+`"`), stop)))
	if err != nil || resp.Message.Text != big {
		t.Errorf("got %d bytes, %v", len(resp.Message.Text), err)
	}
	var endless []io.Reader
	for range 20 {
		endless = append(endless, strings.NewReader(big))
	}
	if _, err := receive(t, apis["openai-chat"], 200, io.MultiReader(endless...)); err == nil || !strings.Contains(err.Error(), "KiB an event") {
		t.Errorf("got %.100v, want the limit", err)
	}
	if _, err := receive(t, apis["openai-chat"], 200, strings.NewReader(sse(`{"a":`+strings.Repeat("[", 8<<20)))); err == nil {
		t.Error("endless nesting passed")
	}
}

func TestUsageForPricing(t *testing.T) {
	for usage, want := range map[string]string{
		`"cost":0.00008725`:           "0.00008725",
		`"cost":{"total_cost":5e-3}`:  "0.005",
		`"cost_in_usd_ticks":6543500`: "0.00065435",
		`"cost":1e999999999`:          "",
		`"cost":-1`:                   "",
	} {
		resp, _ := receive(t, apis["openai-chat"], 200, strings.NewReader(sse(
			`{"usage":{"prompt_tokens":10,"prompt_cache_hit_tokens":4,"completion_tokens":5,"total_tokens":22,`+usage+`}}`, done)))
		got := ""
		if resp.Usage.Cost != nil {
			got = resp.Usage.Cost.String()
		}
		equal(t, want, got)
		equal(t, []int{4, 7, 7}, []int{resp.Usage.CachedInputTokens, resp.Usage.ReasoningTokens, resp.UncountedTokens})
	}
}

// fuzz checks that no reply breaks a reader, that its reading does not depend
// on how it is delivered, and that what is read can be sent back as JSON.
func fuzz(f *testing.F, api string) {
	for _, seed := range quirks[api] {
		f.Add([]byte(seed.body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		resp, err := receive(t, apis[api], 200, bytes.NewReader(body))
		equal(t, read(resp, err), read(receive(t, apis[api], 200, iotest.OneByteReader(bytes.NewReader(body)))))
		for i := range resp.Message.Calls {
			resp.Message.Calls[i].Args = []byte("{}")
		}
		sent(t, apis[api], "m", &llm.Request{Messages: []*llm.Message{user("hi"), &resp.Message, user("more")}})
	})
}

func FuzzChat(f *testing.F)      { fuzz(f, "openai-chat") }
func FuzzResponses(f *testing.F) { fuzz(f, "openai-responses") }
func FuzzMessages(f *testing.F)  { fuzz(f, "anthropic-messages") }
