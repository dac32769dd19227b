package llm_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/shopspring/decimal"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/llm/provider"
)

// An adapter is one API, streaming or not.
type adapter struct {
	provider.Provider
	config provider.Config
}

// conform runs test for every adapter.
func conform(t *testing.T, test func(*testing.T, adapter)) {
	for name, p := range apis {
		t.Run(name, func(t *testing.T) { test(t, adapter{p, provider.Config{}}) })
		t.Run(name+"-whole", func(t *testing.T) { test(t, adapter{p, provider.Config{NoStream: true}}) })
	}
}

func (a adapter) at(t *testing.T, url string) llm.Model {
	a.config.BaseURL = url
	return newModel(t, a.Provider, a.config)
}

func (a adapter) serve(t *testing.T, replies ...llmtest.Reply) (*llmtest.Server, llm.Model) {
	s := llmtest.Serve(t, replies...)
	return s, a.at(t, s.URL)
}

func generate(t *testing.T, m llm.Model, req *llm.Request) *llm.Response {
	t.Helper()
	resp, err := m.Generate(t.Context(), req, nil)
	if err != nil {
		t.Fatal(err)
	}
	return resp
}

func fail(t *testing.T, m llm.Model) (*llm.Response, *llm.Error) {
	t.Helper()
	resp, err := m.Generate(t.Context(), hello(), nil)
	e, ok := errors.AsType[*llm.Error](err)
	if !ok {
		t.Fatalf("got %+v, %v; want an *llm.Error", resp, err)
	}
	return resp, e
}

func hello() *llm.Request { return &llm.Request{Messages: []*llm.Message{user("hi")}} }

func result(id, text string) *llm.Message {
	return &llm.Message{Role: llm.RoleTool, CallID: id, Text: text}
}

func calling(ids ...string) *llm.Message {
	m := &llm.Message{Role: llm.RoleAssistant}
	for _, id := range ids {
		m.Calls = append(m.Calls, llm.Call{ID: id, Name: "add", Args: json.RawMessage(`{}`)})
	}
	return m
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

var add = []llm.Tool{{Name: "add", Description: "Adds.", Parameters: json.RawMessage(`{"type":"object","properties":{}}`)}}

func TestAConversationArrivesAsItWas(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		const awkward = "\"quotes\" \\ \n\t\x00 <b> 日本 😀 \u2028"
		first := llmtest.Reply{Text: awkward, Reasoning: "think it over"}.And("add", `{"n":12345678901234567890}`).And("add", `{}`)
		first.Usage = &llm.Usage{Requests: 1, InputTokens: 30, CachedInputTokens: 20, OutputTokens: 9, ReasoningTokens: 4,
			Cost: new(decimal.RequireFromString("0.0000123")), Currency: "USD"}
		s, m := a.serve(t, first, llmtest.Say("done"))
		req := &llm.Request{System: awkward, Tools: add, Messages: []*llm.Message{user(awkward)}, Cache: new(llm.Cache)}
		resp := generate(t, m, req)
		equal(t, *first.Usage, resp.Usage)
		equal(t, llm.FinishToolCalls, resp.Finish)

		// The message goes through a snapshot on its way back.
		var answer llm.Message
		stored, _ := json.Marshal(resp.Message)
		if err := json.Unmarshal(stored, &answer); err != nil {
			t.Fatal(err)
		}
		req.Messages = append(req.Messages, &answer, result("call_1_1", "3"), result("call_1_2", ""), user("one"), user("two"))
		equal(t, "done", generate(t, m, req).Message.Text)

		got := s.Requests()[1]
		equal(t, awkward, got.System)
		equal(t, add, got.Tools)
		equal(t, []llm.Message{
			*user(awkward),
			{Role: llm.RoleAssistant, Text: awkward, Reasoning: "think it over", Calls: []llm.Call{
				{ID: "call_1_1", Name: "add", Args: json.RawMessage(`{"n":12345678901234567890}`)},
				{ID: "call_1_2", Name: "add", Args: json.RawMessage(`{}`)}}},
			*result("call_1_1", "3"), *result("call_1_2", ""), *user("one"), *user("two"),
		}, got.Messages)
	})
}

func TestReasoningGoesOnlyToTheModelThatMadeIt(t *testing.T) {
	conform(t, func(t *testing.T, from adapter) {
		_, m := from.serve(t, llmtest.Reply{Reasoning: "private"}.And("add", "{}"))
		answer := generate(t, m, hello()).Message
		for _, to := range apis {
			s, other := adapter{to, provider.Config{Model: "other"}}.serve(t, llmtest.Say("ok"))
			generate(t, other, &llm.Request{Tools: add, Messages: []*llm.Message{user("hi"), &answer, result("call_1_1", "3")}})
			if body := s.Requests()[0].Body; bytes.Contains(body, []byte("private")) {
				t.Errorf("%s was sent %s", to.Name, body)
			}
		}
	})
}

func TestFilesOfUsersAndToolsArrive(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		prompt, shot := user("look"), result("a", "a picture")
		prompt.Attachments = []llm.Attachment{
			{Name: "a.png", MediaType: "image/png", Data: []byte{0x89, 1}},
			{Name: "b.pdf", MediaType: "application/pdf", Data: []byte("%PDF")},
			{Name: "c.csv", MediaType: "text/csv", Data: []byte("x,y")},
		}
		shot.Attachments = []llm.Attachment{{MediaType: "image/jpeg", Data: []byte{0xff}}}
		s, m := a.serve(t, llmtest.Say("ok"))
		generate(t, m, &llm.Request{Tools: add, Messages: []*llm.Message{prompt, calling("a", "b"), shot, result("b", "")}})
		var files []string
		for _, m := range s.Requests()[0].Messages {
			for _, a := range m.Attachments {
				files = append(files, fmt.Sprintf("%s %x", a.MediaType, a.Data))
			}
		}
		equal(t, []string{"image/png 8901", "application/pdf 25504446", "image/jpeg ff"}, files)
		equal(t, "look\n\n<file name=\"c.csv\">\nx,y\n</file>", s.Requests()[0].Messages[0].Text)
	})
}

func TestOddHistoriesStaySendable(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		_, m := a.serve(t, llmtest.Say("ok"))
		id := "functions.add:0" + strings.Repeat("x", 70)
		generate(t, m, &llm.Request{Tools: []llm.Tool{{Name: "add"}}, Messages: []*llm.Message{
			user(" "), {Role: llm.RoleAssistant}, user("bad \xff byte"),
			{Role: llm.RoleAssistant, Text: "cut", Interrupted: true}, calling(id), {Role: llm.RoleTool, CallID: id, IsError: true},
		}})
	})
}

func TestToolChoice(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		afterCall := []*llm.Message{user("hi"), calling("a"), result("a", "")}
		for _, tt := range []struct {
			setting string
			req     llm.Request
			want    string
		}{
			{"", llm.Request{Tools: add}, ""},
			{"required", llm.Request{}, ""},
			{"required", llm.Request{Tools: add, Messages: afterCall}, "required"},
			{"required", llm.Request{Tools: add, ToolChoice: llm.NoTool}, llm.NoTool},
			{"", llm.Request{Tools: add, ToolChoice: "add"}, "add"},
			{"add", llm.Request{Tools: add}, "add"},
			{"add", llm.Request{Tools: add, Messages: afterCall}, ""},
		} {
			a.config.Settings.ToolChoice = tt.setting
			s, m := a.serve(t, llmtest.Say("ok"))
			if tt.req.Messages == nil {
				tt.req.Messages = hello().Messages
			}
			generate(t, m, &tt.req)
			equal(t, tt.want, s.Requests()[0].ToolChoice)
		}
	})
}

func TestTruncationAndRefusalAreReported(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		_, m := a.serve(t, llmtest.Reply{Text: "a", Finish: llm.FinishLength}, llmtest.Reply{Finish: llm.FinishContentFilter},
			llmtest.Reply{Refusal: "I will not."}, llmtest.Reply{Finish: llm.FinishLength}.And("add", ""))
		equal(t, llm.FinishLength, generate(t, m, hello()).Finish)
		equal(t, llm.FinishContentFilter, generate(t, m, hello()).Finish)
		equal(t, "I will not.", generate(t, m, hello()).Refusal)
		if call := generate(t, m, hello()).Message.Calls[0]; call.Malformed == "" {
			t.Errorf("a call cut off before its arguments may run: %+v", call)
		}
	})
}

func TestAnErrorHasItsCodeButNotTheKey(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		a.config.APIKey = "sk-0123456789"
		limited := llmtest.Fail(429, "rate_limit_exceeded", "Slow down, sk-0123456789.")
		limited.RetryAfter = 1500 * time.Millisecond
		s, m := a.serve(t, limited)
		_, e := fail(t, m)
		equal(t, &llm.Error{Code: llm.CodeRateLimit, Reason: "rate_limit_exceeded", Message: "Slow down, [redacted].",
			Status: 429, Retryable: true, RetryAfter: 1500 * time.Millisecond}, e)
		h := s.Requests()[0].Header
		equal(t, "sk-0123456789", strings.TrimPrefix(h.Get("Authorization"), "Bearer ")+h.Get("X-Api-Key"))
	})
}

func TestAnUnfinishedReplyFailsAndKeepsItsText(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		_, m := a.serve(t, llmtest.Reply{Text: "so far", Cut: true}.And("add", "{}"))
		resp, e := fail(t, m)
		equal(t, true, e.Retryable)
		if a.config.NoStream {
			return
		}
		equal(t, llm.Message{Role: llm.RoleAssistant, Text: "so far"}, resp.Message)

		a.config.StallTimeout = 50 * time.Millisecond
		_, m = a.serve(t, llmtest.Reply{Text: "so far", Hang: true})
		if _, e = fail(t, m); e.Reason != "stalled" || errors.Is(e, context.Canceled) {
			t.Errorf("got %+v, want a stall", e)
		}
	})
}

func TestTheCallersDeadlineIsNoFailureOfTheModel(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		_, m := a.serve(t, llmtest.Reply{Text: "so far", Hang: true})
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		defer cancel()
		if _, err := m.Generate(ctx, hello(), nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}

func TestARefusedConnectionNamesTheAddress(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		s := llmtest.Serve(t)
		s.Close()
		_, e := fail(t, a.at(t, strings.Replace(s.URL, "//", "//me:hunter2@", 1)+"?key=hunter2"))
		if !strings.Contains(e.Message, s.URL) || strings.Contains(e.Message, "hunter2") {
			t.Errorf("got %q", e.Message)
		}
	})
}

func TestRedirectsStayOnTheHost(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		elsewhere := llmtest.Serve(t, llmtest.Say("ok"))
		s := httptest.NewServer(http.RedirectHandler(elsewhere.URL+"/chat/completions", http.StatusTemporaryRedirect))
		defer s.Close()
		_, e := fail(t, a.at(t, s.URL))
		if len(elsewhere.Requests()) > 0 || !strings.Contains(e.Message, elsewhere.URL) {
			t.Errorf("got %q, and %d requests elsewhere", e.Message, len(elsewhere.Requests()))
		}
	})
}

func TestTheConnectionIsReused(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		m := a.at(t, llmtest.ServeFunc(t, func(*llmtest.Request) llmtest.Reply { return llmtest.Say("ok") }).URL)
		reused := 0
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(c httptrace.GotConnInfo) {
			if c.Reused {
				reused++
			}
		}})
		for range 10 {
			if _, err := m.Generate(ctx, hello(), nil); err != nil {
				t.Fatal(err)
			}
		}
		if reused < 7 { // a busy machine may cost a few
			t.Errorf("%d of 10 calls reused a connection", reused)
		}
	})
}

func TestTheCacheNeverChangesARequest(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		s := llmtest.ServeFunc(t, func(*llmtest.Request) llmtest.Reply { return llmtest.Say("ok") })
		m, random := a.at(t, s.URL), rand.New(rand.NewPCG(1, 2))
		req := llm.Request{Messages: []*llm.Message{user("start")}, Cache: new(llm.Cache)}
		for i := range 60 {
			name := fmt.Sprint("m", i)
			switch at := random.IntN(len(req.Messages)); random.IntN(7) {
			case 0:
				req.Messages = append(req.Messages, user(name))
			case 1:
				edited := *req.Messages[at]
				edited.Text = name
				req.Messages[at] = &edited
			case 2:
				if req.Messages[at].Role == llm.RoleUser {
					req.Messages = req.Messages[:at+1]
				}
			case 3:
				req.System, req.Tools = name, add[:i%2]
			default:
				req.Messages = append(req.Messages, calling(name), result(name, name))
			}
			generate(t, m, &req)
			generate(t, a.at(t, s.URL), &llm.Request{System: req.System, Tools: req.Tools, Messages: slices.Clone(req.Messages)})
			sent := s.Requests()[2*i:]
			equal(t, string(sent[1].Body), string(sent[0].Body))
		}
	})
}

func TestAMessageIsEncodedOnce(t *testing.T) {
	conform(t, func(t *testing.T, a adapter) {
		s, m := a.serve(t, llmtest.Say("ok"), llmtest.Say("ok"))
		req := &llm.Request{Messages: []*llm.Message{user("as sent")}, Cache: new(llm.Cache)}
		generate(t, m, req)
		req.Messages[0].Text = "would show if it were encoded again"
		req.Messages = append(req.Messages, calling("a"), result("a", ""))
		generate(t, m, req)
		equal(t, "as sent", s.Requests()[1].Messages[0].Text)
	})
}
