package model_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/anthropic"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/llm/provider"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A setup is a spec and the world in which it is loaded.
type setup struct {
	yaml, child string
	env         map[string]string
	swap        string
	own         []provider.Provider
}

// agent stands for any layer type that names another spec.
var agent = compositor.Define(compositor.Type{Name: "agent"}, func(b *compositor.Build, c *struct {
	Spec string `json:"spec"`
}) (*compositor.Plan, error) {
	return b.Plan(&c.Spec), nil
})

func (s setup) resolve() (*compositor.Plan, error) {
	files := fstest.MapFS{"a.yaml": {Data: []byte(s.yaml)}, "child.yaml": {Data: []byte(s.child)}}
	file, err := spec.LoadFS(files, "a.yaml", model.Swap(s.swap), spec.Env(func(name string) (string, bool) {
		value, ok := s.env[name]
		return value, ok
	}))
	if err != nil {
		return nil, err
	}
	providers := append(append(openai.Providers(), anthropic.Provider()), s.own...)
	return compositor.Resolve(file, compositor.NewRegistry(model.Type(providers...), agent))
}

func (s setup) plan(t *testing.T) *compositor.Plan {
	t.Helper()
	plan, err := s.resolve()
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// one is a spec of one model with the given config.
func one(config string, args ...any) setup {
	return setup{yaml: "layers: [{type: model, config: {" + fmt.Sprintf(config, args...) + "}}]\n"}
}

func two(first, second *llmtest.Server) setup {
	return setup{yaml: fmt.Sprintf(`layers:
  - {type: model, deps: {fallback: spare}, config: {provider: openai, model: first, base_url: %q, retries: 1, context_window: 9000}}
  - {type: model, name: spare, config: {provider: anthropic, model: second, base_url: %q, retries: 0, context_window: 500}}
`, first.URL, second.Host)}
}

// An outcome is a run's result and its events.
type outcome struct {
	*runner.Result
	events []runner.Event
}

func run(ctx context.Context, t *testing.T, plan *compositor.Plan, req runner.Request) (o outcome) {
	t.Helper()
	req.OnEvent = func(e runner.Event) { o.events = append(o.events, e) }
	result, err := runner.Run(ctx, plan, req)
	if result == nil {
		t.Fatal(err)
	}
	o.Result = result
	return o
}

func (s setup) run(t *testing.T) outcome {
	t.Helper()
	return run(t.Context(), t, s.plan(t), runner.Request{Prompt: "hi"})
}

func eventsOf[T runner.EventData](o outcome) (found []T) {
	for _, e := range o.events {
		if data, ok := e.Data.(T); ok {
			found = append(found, data)
		}
	}
	return found
}

func (o outcome) failed(t *testing.T, code llm.Code, words ...string) {
	t.Helper()
	if o.Error == nil || o.Error.Code != code {
		t.Fatalf("got %s, %+v; want %s", o.Status, o.Error, code)
	}
	mentions(t, o.Error.Message, words...)
}

func mentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in %q", word, text)
		}
	}
}

// busy is a passing failure that asks for almost no wait.
var busy = llmtest.Reply{Status: 503, Error: "busy", RetryAfter: time.Millisecond}

func TestPassingFailuresAreRetriedAndLastingOnesAreNot(t *testing.T) {
	s := llmtest.Serve(t, busy, llmtest.Reply{Finish: llm.FinishToolCalls}, llmtest.Say("ok"))
	o := one("provider: openai, model: m, base_url: %q", s.URL).run(t)
	rig.Equal(t, o.Text(), "ok")
	retried := eventsOf[*runner.ModelRetried](o)
	rig.Equal(t, len(retried), 2)
	rig.Equal(t, retried[0], &runner.ModelRetried{Code: llm.CodeModelError, Message: "openai/m: HTTP 503: busy", Model: "m", Attempt: 2, WaitMS: 1})

	s = llmtest.Serve(t, llmtest.Fail(429, "insufficient_quota", "Pay up."))
	o = one("provider: openai, model: m, base_url: %q", s.URL).run(t)
	o.failed(t, llm.CodeQuota, "Pay up.")
	rig.Equal(t, o.Error.Reason, "insufficient_quota")
	rig.Equal(t, len(s.Requests()), 1)
}

func TestWaitsGrowAndAreBounded(t *testing.T) {
	for _, tt := range []struct {
		name, config  string
		after, cancel time.Duration
		calls         [2]int
		took          [2]time.Duration
	}{
		{"backoff", "retries: 3", 0, 0, [2]int{4, 4}, [2]time.Duration{1750 * time.Millisecond, 3500 * time.Millisecond}},
		{"no retries", "retries: 0", 0, 0, [2]int{1, 1}, [2]time.Duration{}},
		{"the total wait", "retries: 100", 0, 0, [2]int{9, 14}, [2]time.Duration{90 * time.Second, 2 * time.Minute}},
		{"retry-after", "retries: 1", 20 * time.Second, 0, [2]int{2, 2}, [2]time.Duration{20 * time.Second, 22 * time.Second}},
		{"the longest retry-after", "retries: 3", 2 * time.Minute, 0, [2]int{2, 2}, [2]time.Duration{2 * time.Minute, 2 * time.Minute}},
		{"too long a retry-after", "retries: 3", 2*time.Minute + time.Second, 0, [2]int{1, 1}, [2]time.Duration{}},
		{"a cancel", "retries: 3", time.Minute, time.Second, [2]int{1, 1}, [2]time.Duration{time.Second, time.Second}},
	} {
		synctest.Test(t, func(t *testing.T) {
			calls := 0
			s := one("provider: own, model: m, %s", tt.config)
			s.own = []provider.Provider{{Name: "own", KeyOptional: true, New: func(provider.Config) (llm.Model, error) {
				return llm.ModelFunc(func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Response, error) {
					calls++
					return nil, &llm.Error{Code: llm.CodeRateLimit, Retryable: true, RetryAfter: tt.after}
				}), nil
			}}}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if tt.cancel > 0 {
				time.AfterFunc(tt.cancel, cancel)
			}
			began := time.Now()
			run(ctx, t, s.plan(t), runner.Request{Prompt: "hi"})
			if took := time.Since(began); calls < tt.calls[0] || calls > tt.calls[1] || took < tt.took[0] || took > tt.took[1] {
				t.Errorf("%s: %d calls in %v", tt.name, calls, took)
			}
		})
	}
}

func TestTheFallbackThatAnsweredKeepsTheRunButNotTheNext(t *testing.T) {
	first := llmtest.Serve(t, busy, busy, llmtest.Say("first again"))
	second := llmtest.Serve(t, llmtest.Call("any", "{}"), llmtest.Say("second"))
	plan := two(first, second).plan(t)
	o := run(t.Context(), t, plan, runner.Request{Prompt: "hi"})
	rig.Equal(t, o.Text(), "second")
	rig.Equal(t, len(first.Requests()), 2)
	rig.Equal(t, eventsOf[*runner.ModelRetried](o)[1].Model, "second")
	rig.Equal(t, eventsOf[*runner.ModelFinished](o)[0].Provider, "anthropic")
	rig.Equal(t, run(t.Context(), t, plan, runner.Request{Prompt: "hi"}).Text(), "first again")
}

func TestAChainThatFailsTellsOfEveryModel(t *testing.T) {
	first, second := llmtest.Serve(t, llmtest.Fail(401, "", "who?")), llmtest.Serve(t, llmtest.Fail(429, "", "later"))
	two(first, second).run(t).failed(t, llm.CodeRateLimit, "anthropic/second: HTTP 429: later", "openai/first: HTTP 401: who?", "api_key_env")
}

func TestADeadlineStopsTheChain(t *testing.T) {
	first, second := llmtest.Serve(t, llmtest.Reply{Hang: true}), llmtest.Serve(t)
	s := two(first, second)
	s.yaml += "limits: {turn_timeout: 50ms}"
	s.run(t).failed(t, runner.CodeLimitExceeded, "turn_timeout")
	rig.Equal(t, len(second.Requests()), 0)
}

func TestAfterAnOverflowInfoDescribesTheModelThatOverflowed(t *testing.T) {
	first, second := llmtest.Serve(t, busy, busy), llmtest.Serve(t)
	second.SetContextWindow(1)
	instance, _ := two(first, second).plan(t).Layer("llm").Value.(compositor.Enterer).Enter(t.Context(), nil)
	m := instance.(llm.Model)
	rig.Equal(t, llm.Describe(m).ContextWindow, 9000)
	_, err := m.Generate(t.Context(), &llm.Request{Messages: []*llm.Message{{Role: llm.RoleUser, Text: "hi"}}}, nil)
	rig.Equal(t, runner.AsError(err).Code, llm.CodeContextOverflow)
	rig.Equal(t, llm.Describe(m), llm.Info{Provider: "anthropic", Name: "second", ContextWindow: 500, MaxOutputTokens: 125})
}

func TestACutStreamKeepsItsTextAndResumesAtAnotherProvider(t *testing.T) {
	first := llmtest.Serve(t, llmtest.Reply{Reasoning: "private"}.And("any", "{}"), llmtest.Reply{Text: "half an", Cut: true})
	second := llmtest.Serve(t, llmtest.Say("a whole answer"))
	s := two(first, second)
	o := s.run(t)
	o.failed(t, llm.CodeModelError, "broke off")
	rig.Equal(t, []int{len(first.Requests()), len(second.Requests())}, []int{2, 0})

	s.swap = "spare"
	rig.Equal(t, run(t.Context(), t, s.plan(t), runner.Request{Snapshot: o.Snapshot}).Text(), "a whole answer")
	sent := second.Requests()[0].Messages
	rig.Equal(t, []string{sent[1].Reasoning, sent[3].Text}, []string{"", "half an"})
}

func TestACapThatDoesNotFitIsLowered(t *testing.T) {
	s := llmtest.Serve(t, llmtest.Say("ok"))
	s.SetContextWindow(1000)
	rig.Equal(t, one("provider: openai, model: m, base_url: %q, retries: 0, settings: {max_tokens: 4000}", s.URL).run(t).Text(), "ok")
	rig.Equal(t, s.Requests()[1].Tokens+s.Requests()[1].MaxTokens, 1000)
}

func TestRefusalAndTruncationAreFailures(t *testing.T) {
	for _, name := range []string{"openai", "openai-responses", "anthropic"} {
		s := llmtest.Serve(t, llmtest.Reply{Refusal: "I will not."}, llmtest.Reply{Text: "a", Finish: llm.FinishLength})
		spec := one("provider: %s, model: m, base_url: %q", name, s.URL)
		spec.run(t).failed(t, llm.CodeContentFilter, "I will not.")
		spec.run(t).failed(t, llm.CodeOutputTruncated)
	}
}

func TestACallCutOffBeforeItsArgumentsIsRefused(t *testing.T) {
	s := llmtest.Serve(t, llmtest.Reply{Finish: llm.FinishLength}.And("any", ""), llmtest.Say("ok"))
	o := one("provider: openai, model: m, base_url: %q", s.URL).run(t)
	mentions(t, eventsOf[*runner.ModelFinished](o)[0].Message.Calls[0].Malformed, "cut off")
}

func TestAWebPageBecomesOneLine(t *testing.T) {
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<html><style>p {}</style>\n<h1>Bad</h1>\n<p>Gateway</p>"+strings.Repeat("<p>filler</p>", 1000), http.StatusBadGateway)
	}))
	defer s.Close()
	o := one("provider: openai, model: m, base_url: %q, retries: 0", s.URL).run(t)
	o.failed(t, llm.CodeModelError, "HTTP 502: Bad Gateway filler", "filler …")
}

func TestACutPromptIsWarnedOfOnce(t *testing.T) {
	few := &llm.Usage{InputTokens: 2048}
	s := llmtest.Serve(t, llmtest.Reply{Usage: few}.And("any", "{}"), llmtest.Reply{Text: "ok", Usage: few}, llmtest.Say("ok"))
	plan := one("provider: ollama, model: m, base_url: %q", s.Host).plan(t)
	for _, want := range []int{1, 0} {
		o := run(t.Context(), t, plan, runner.Request{Prompt: strings.Repeat("word ", 10_000)})
		rig.Equal(t, len(eventsOf[*runner.Warning](o)), want)
	}
}

func TestTheKeyAppearsNowhereEvenWhenItIsEchoed(t *testing.T) {
	const key = "sk-very secret-0123456789" // the server streams a word at a time, so it is split
	for _, name := range []string{"openai", "openai-responses", "anthropic"} {
		echo := llmtest.Reply{Text: "It is " + key, Reasoning: key}.And("any", `{"key":"`+key+`"}`)
		s := llmtest.Serve(t, llmtest.Reply{Status: 503, Error: key, ErrorCode: key, RetryAfter: 1}, echo, llmtest.Fail(401, key, "Bad key "+key),
			llmtest.Reply{Refusal: key})
		spec := one("provider: %s, model: m", name)
		spec.env = map[string]string{"OPENAI_API_KEY": key, "OPENAI_BASE_URL": s.URL, "ANTHROPIC_API_KEY": key, "ANTHROPIC_BASE_URL": s.Host}
		for range 2 {
			o, streamed := spec.run(t), ""
			for _, d := range eventsOf[*runner.TextDelta](o) {
				streamed += d.Text
			}
			all, err := json.Marshal([]any{o.Result, o.events, o.Snapshot, streamed, o.Error.Error()})
			if err != nil || strings.Contains(string(all), "0123456789") || !strings.Contains(string(all), "[redacted]") {
				t.Errorf("%s: %v in %s", name, err, all)
			}
		}
		mentions(t, fmt.Sprint(s.Requests()[0].Header), key)
	}
}

func TestEmbeddingsAreRetriedAndHaveCodes(t *testing.T) {
	statuses := make(chan int, 3)
	for _, status := range []int{503, 200, 401} {
		statuses <- status
	}
	s := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After-Ms", "1")
		w.WriteHeader(<-statuses)
		fmt.Fprint(w, `{"data":[{"embedding":[1,2]}]}`)
	}))
	defer s.Close()
	value := one("provider: openai, model: m, base_url: %q", s.URL).plan(t).Layer("llm").Value
	vectors, err := value.(llm.Embedder).Embed(t.Context(), []string{"a"})
	if err != nil {
		t.Fatal(err)
	}
	rig.Equal(t, vectors, [][]float32{{1, 2}})
	_, err = value.(llm.Reranker).Rerank(t.Context(), "q", []string{"a"})
	rig.Equal(t, runner.AsError(err).Code, llm.CodeAuth)

	_, err = one("provider: anthropic, model: m, base_url: %q", s.URL).plan(t).Layer("llm").Value.(llm.Embedder).Embed(t.Context(), []string{"a"})
	mentions(t, fmt.Sprint(err), "no API for embeddings")
}
