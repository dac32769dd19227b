package llm_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/anthropic"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/llm/provider"
)

var apis = map[string]provider.Provider{
	"openai-chat":        openai.Chat(),
	"openai-responses":   openai.Responses(),
	"anthropic-messages": anthropic.Provider(),
}

// A reading is what an adapter made of a reply.
type reading struct {
	Text, Reasoning, Refusal, Error string

	Calls  []readCall `json:"tool_calls"`
	Finish llm.Finish `json:"finish_reason"`
	Input  int        `json:"input_tokens"`
	Output int        `json:"output_tokens"`
}

type readCall struct {
	ID, Name  string
	Arguments map[string]any
	Raw       string `json:"arguments_raw"`
}

// canned is a transport that answers every request with one reply.
type canned struct {
	status int
	body   io.Reader
}

func (c canned) RoundTrip(req *http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: c.status, Body: io.NopCloser(c.body), Request: req}, nil
}

func user(text string) *llm.Message { return &llm.Message{Role: llm.RoleUser, Text: text} }

func newModel(t testing.TB, p provider.Provider, c provider.Config) llm.Model {
	t.Helper()
	if c.Model == "" {
		c.Model = "m"
	}
	m, err := p.New(c)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// receive has p read a reply, and checks that the deltas add up to the whole.
func receive(t testing.TB, p provider.Provider, status int, body io.Reader) (*llm.Response, error) {
	t.Helper()
	m := newModel(t, p, provider.Config{BaseURL: "http://127.0.0.1", Client: &http.Client{Transport: canned{status, body}}})
	var text, reasoning strings.Builder
	resp, err := m.Generate(context.Background(), &llm.Request{Messages: []*llm.Message{user("hi")}}, func(d llm.Delta) {
		text.WriteString(d.Text)
		reasoning.WriteString(d.Reasoning)
	})
	if resp == nil {
		resp = new(llm.Response)
	}
	if text.String() != resp.Message.Text || reasoning.String() != resp.Message.Reasoning {
		t.Errorf("the deltas add up to %q and %q, but the message is %+v", text.String(), reasoning.String(), resp.Message)
	}
	if _, ok := errors.AsType[*llm.Error](err); err != nil && !ok {
		t.Errorf("the error %v is a %T", err, err)
	}
	return resp, err
}

func read(resp *llm.Response, err error) reading {
	got := reading{Text: resp.Message.Text, Reasoning: resp.Message.Reasoning, Refusal: resp.Refusal,
		Finish: resp.Finish, Input: resp.Usage.InputTokens, Output: resp.Usage.OutputTokens}
	if err != nil {
		got.Error = err.Error()
	}
	for _, c := range resp.Message.Calls {
		call := readCall{ID: c.ID, Name: c.Name}
		if len(c.Args) > 0 && (json.Unmarshal(c.Args, &call.Arguments) != nil || call.Arguments == nil) {
			call.Arguments, call.Raw = nil, string(c.Args)
		}
		got.Calls = append(got.Calls, call)
	}
	return got
}

// checkReading delivers body at once, and then a byte at a time.
func checkReading(t *testing.T, p provider.Provider, status int, body []byte, want reading) {
	t.Helper()
	for _, r := range []io.Reader{bytes.NewReader(body), iotest.OneByteReader(bytes.NewReader(body))} {
		if diff := cmp.Diff(want, read(receive(t, p, status, r)), cmpopts.EquateEmpty()); diff != "" {
			t.Fatalf("from a %T (-want +got):\n%s", r, diff)
		}
	}
}

func TestRecordedReplies(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(need.Shared(t, "wire"), "*", "*", "case.json"))
	if len(paths) == 0 {
		t.Fatal("the data set has no cases")
	}
	for _, path := range paths {
		dir := filepath.Dir(path)
		t.Run(filepath.Base(filepath.Dir(dir))+"/"+filepath.Base(dir), func(t *testing.T) {
			var c struct {
				API    string
				Status int
				Quirks []string
				Expect reading
			}
			data, err := os.ReadFile(path)
			body, bodyErr := os.ReadFile(filepath.Join(dir, "body"))
			if err := errors.Join(err, bodyErr, json.Unmarshal(data, &c)); err != nil {
				t.Fatal(err)
			}
			checkReading(t, apis[c.API], c.Status, body, c.Expect)

			codes := map[string]llm.Code{"auth": llm.CodeAuth, "context-overflow": llm.CodeContextOverflow,
				"rate-limit": llm.CodeRateLimit, "http-402": llm.CodeQuota, "bad-model": llm.CodeModelError}
			_, err = receive(t, apis[c.API], c.Status, bytes.NewReader(body))
			for _, quirk := range c.Quirks {
				if e, _ := errors.AsType[*llm.Error](err); codes[quirk] != "" && e.Code != codes[quirk] {
					t.Errorf("the code is %s, want %s", e.Code, codes[quirk])
				}
			}
		})
	}
}
