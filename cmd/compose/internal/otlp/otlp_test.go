package otlp_test

import (
	"compress/gzip"
	"context"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/compose/compose/cmd/compose/internal/otlp"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A receiver decodes requests with the protocol's own generated types.
type receiver struct {
	*httptest.Server
	refusals []int // the statuses of the first replies

	mu      sync.Mutex
	request *http.Request
	raw     string
	data    tracepb.TracesData
}

func receive(t *testing.T, start func(http.Handler) *httptest.Server, refusals ...int) *receiver {
	r := &receiver{refusals: refusals}
	r.Server = start(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.request = req; len(r.refusals) > 0 {
			w.WriteHeader(r.refusals[0])
			r.refusals = r.refusals[1:]
		} else if err := r.decode(req); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(r.Close)
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", r.URL)
	return r
}

func (r *receiver) decode(req *http.Request) (err error) {
	body := req.Body
	if req.Header.Get("Content-Encoding") == "gzip" {
		if body, err = gzip.NewReader(body); err != nil {
			return err
		}
	}
	raw, err := io.ReadAll(body)
	if r.raw += string(raw); err != nil {
		return err
	}
	var batch tracepb.TracesData
	if req.Header.Get("Content-Type") == "application/json" {
		err = protojson.Unmarshal(raw, &batch) // it reads the hex of an id as base64, which keeps ids apart all the same
	} else {
		err = proto.Unmarshal(raw, &batch)
	}
	proto.Merge(&r.data, &batch)
	return err
}

func (r *receiver) spans() (spans []*tracepb.Span) {
	for _, batch := range r.data.ResourceSpans {
		spans = append(spans, batch.ScopeSpans[0].Spans...)
	}
	slices.SortStableFunc(spans, func(a, b *tracepb.Span) int { return int(int64(a.StartTimeUnixNano - b.StartTimeUnixNano)) })
	return spans
}

// tree draws the spans below a parent, with their outcome and their events.
func (r *receiver) tree(t *testing.T, parent *tracepb.Span, indent string) (drawn string) {
	for _, s := range r.spans() {
		if !slices.Equal(s.ParentSpanId, parent.GetSpanId()) {
			continue
		}
		if parent != nil && (s.StartTimeUnixNano < parent.StartTimeUnixNano || s.EndTimeUnixNano > parent.EndTimeUnixNano || !slices.Equal(s.TraceId, parent.TraceId)) {
			t.Errorf("%s is not within %s", s.Name, parent.Name)
		}
		words := []string{s.Name, attributes(s)["compose.run.status"]}
		if s.Status.GetCode() == tracepb.Status_STATUS_CODE_ERROR {
			words = append(words, "!"+attributes(s)["error.type"])
		}
		for _, e := range s.Events {
			words = append(words, "+"+e.Name)
		}
		drawn += indent + strings.Join(strings.Fields(strings.Join(words, " ")), " ") + "\n" + r.tree(t, s, indent+"  ")
	}
	return drawn
}

func attributes(s *tracepb.Span) map[string]string {
	all := map[string]string{}
	for _, kv := range s.Attributes {
		switch v := kv.Value; {
		case v.GetArrayValue() != nil:
			all[kv.Key] = v.GetArrayValue().Values[0].GetStringValue()
		case v.GetStringValue() != "":
			all[kv.Key] = v.GetStringValue()
		default:
			all[kv.Key] = fmt.Sprint(float64(v.GetIntValue()) + v.GetDoubleValue())
		}
	}
	return all
}

const planner = `
layers:
  - type: history
  - {type: tools, config: {tools: [{func: look}, {func: crash}]}}
  - {name: booker, type: agent, config: {spec: booker.yaml, description: Books.}}
  - type: model
    config: {provider: openai, model: big, base_url: "${env.PROVIDER}", price: {input: 1, output: 2}}
`

const booker = `
layers:
  - type: history
  - type: ask-human
  - type: model
    config:
      provider: script
      script: [{tool_calls: [{name: ask_human, arguments: {question: PRIVATE-question}}]}, {text: PRIVATE-seat}]
`

func newPlan(t *testing.T, replies ...llmtest.Reply) *compositor.Plan {
	t.Setenv("PROVIDER", llmtest.Serve(t, replies...).URL)
	file, err := spec.LoadFS(fstest.MapFS{"planner.yaml": {Data: []byte(planner)}, "booker.yaml": {Data: []byte(booker)}}, "planner.yaml")
	if err != nil {
		t.Fatal(err)
	}
	plan, err := compositor.Resolve(file, layers.Builtin(
		tools.Func("look", "Look.", func(context.Context, struct{ For string }) (string, error) { return "PRIVATE-result", nil }),
		tools.Func("crash", "Crash.", func(context.Context, struct{}) (string, error) { panic("PRIVATE-panic") }),
	))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

// traced calls work as a process would, and returns the warnings.
func traced(t *testing.T, work func(context.Context)) (warnings string) {
	ctx, flush := otlp.Trace(t.Context(), func(err error) { warnings += err.Error() + "\n" })
	work(ctx)
	flush()
	return warnings
}

// trip makes a run that suspends in a sub-agent, and one that goes on and fails.
func trip(t *testing.T) string {
	first := llmtest.Call("look", `{"For":"PRIVATE-argument"}`).And("crash", "{}")
	first.Usage = &llm.Usage{InputTokens: 1000, CachedInputTokens: 200, OutputTokens: 50}
	plan := newPlan(t, llmtest.Reply{Status: 429, Error: "PRIVATE-limit"}, first,
		llmtest.Call("booker", `{"task":"PRIVATE-task"}`), llmtest.Fail(401, "invalid_api_key", "PRIVATE-error"))
	return traced(t, func(ctx context.Context) {
		result, err := runner.Run(ctx, plan, runner.Request{Prompt: "PRIVATE-prompt"})
		if err != nil {
			t.Fatal(err)
		}
		answers := runner.Answers{Calls: map[string]any{result.Deferred[0].ID: "PRIVATE-answer"}}
		_, _ = runner.Run(ctx, plan, runner.Request{Snapshot: result.Snapshot, Answers: answers})
	})
}

const tripTree = `invoke_agent planner suspended +warning
  chat big +model_retried
  execute_tool look
  execute_tool crash !tool_error
  chat big
  execute_tool booker
    invoke_agent booker +tool_deferred
      chat script
invoke_agent planner failed !auth
  execute_tool ask_human
  execute_tool booker
    invoke_agent booker
      chat script
  chat big !auth
`

func TestAReceiverGetsTheSpanTreeAndNoContent(t *testing.T) {
	for _, protocol := range []string{"http/protobuf", "http/json"} {
		t.Run(protocol, func(t *testing.T) {
			r := receive(t, httptest.NewServer)
			t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
			if warnings := trip(t); warnings != "" {
				t.Error(warnings)
			}
			if diff := cmp.Diff(tripTree, r.tree(t, nil, "")); diff != "" {
				t.Fatal(diff)
			}
			if leak := regexp.MustCompile(`PRIVATE-\w+`).FindString(r.raw); leak != "" {
				t.Errorf("%s was sent", leak)
			}
			chat := r.spans()[1]
			got := attributes(chat)
			delete(got, "gen_ai.response.time_to_first_chunk")
			if diff := cmp.Diff(map[string]string{
				"gen_ai.operation.name": "chat", "gen_ai.provider.name": "openai", "gen_ai.request.model": "big", "gen_ai.response.model": "big",
				"gen_ai.conversation.id": attributes(r.spans()[0])["gen_ai.conversation.id"], "gen_ai.response.finish_reasons": "tool_call",
				"gen_ai.response.id":        "chatcmpl-1",
				"gen_ai.usage.input_tokens": "1000", "gen_ai.usage.cache_read.input_tokens": "200", "gen_ai.usage.output_tokens": "50",
				"gen_ai.usage.reasoning.output_tokens": "0", "compose.cost": "0.0011", "compose.currency": "USD",
			}, got); diff != "" || chat.Kind != tracepb.Span_SPAN_KIND_CLIENT || r.request.URL.Path != "/v1/traces" {
				t.Errorf("kind %s, path %s\n%s", chat.Kind, r.request.URL.Path, diff)
			}
		})
	}
}

func TestContentIsSentWhenAskedFor(t *testing.T) {
	r := receive(t, httptest.NewServer)
	t.Setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "True")
	trip(t)
	for _, what := range strings.Fields("prompt argument result panic task question answer seat limit error") {
		if !strings.Contains(r.raw, "PRIVATE-"+what) {
			t.Errorf("the %s is missing", what)
		}
	}
}

func hello(t *testing.T) string {
	plan := newPlan(t, llmtest.Say("Hello."))
	return traced(t, func(ctx context.Context) {
		if _, err := runner.Run(ctx, plan, runner.Request{Prompt: "Hi."}); err != nil {
			t.Error(err)
		}
	})
}

func TestSpansThatTheCollectorRejectsAreAWarning(t *testing.T) {
	collector := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"partialSuccess":{"rejectedSpans":"2","errorMessage":"over\nthe quota"}}`)
	}))
	defer collector.Close()
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.URL)
	want := collector.Listener.Addr().String() + " took only a part of the traces, or warns: over the quota (2 spans rejected)\n"
	if got := hello(t); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheStandardVariablesApply(t *testing.T) {
	r := receive(t, httptest.NewTLSServer, http.StatusServiceUnavailable)
	certificate := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	const traceID, parentID = "0102030405060708090a0b0c0d0e0f10", "1112131415161718"
	t.Setenv("TRACEPARENT", "00-"+traceID+"-"+parentID+"-01")
	t.Setenv("OTEL_SERVICE_NAME", "travel-desk")
	t.Setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", certificate)
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", r.URL+"/ingest")
	t.Setenv("OTEL_EXPORTER_OTLP_HEADERS", "authorization=Basic%20YQ==, x-team=a+b")
	t.Setenv("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip")
	if warnings := hello(t); warnings != "" {
		t.Fatal(warnings)
	}
	root, header := r.spans()[0], r.request.Header
	got := []string{r.request.URL.Path, header.Get("Authorization"), header.Get("X-Team"), header.Get("Content-Encoding"),
		hex.EncodeToString(root.TraceId), hex.EncodeToString(root.ParentSpanId), r.data.ResourceSpans[0].Resource.Attributes[0].Value.GetStringValue()}
	if diff := cmp.Diff([]string{"/ingest", "Basic YQ==", "a+b", "gzip", traceID, parentID, "travel-desk"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnAddressKeepsItsKeysAndNoWarningShowsThem(t *testing.T) {
	r := receive(t, httptest.NewServer, http.StatusForbidden)
	host := strings.TrimPrefix(r.URL, "http://")
	t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "http://me:word@"+host+"/path-key?key=1")
	warnings := hello(t)
	got := []string{r.request.RequestURI, r.request.Header.Get("Authorization"), warnings}
	want := []string{"/path-key/v1/traces?key=1", "Basic bWU6d29yZA==", "traces did not reach " + host + ": 403 Forbidden\n"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestARunGoesOnWhenNothingIsSent(t *testing.T) {
	for _, c := range []struct{ name, value, warning string }{
		{"OTEL_EXPORTER_OTLP_ENDPOINT", "", ""},
		{"OTEL_SDK_DISABLED", "TRUE", ""},
		{"OTEL_TRACES_EXPORTER", "none", ""},
		{"OTEL_TRACES_SAMPLER", "always_off", ""},
		{"OTEL_TRACES_EXPORTER", "zipkin", "use otlp or none"},
		{"OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "use http/protobuf"},
		{"OTEL_EXPORTER_OTLP_ENDPOINT", "collector", "starts with http://"},
		{"OTEL_EXPORTER_OTLP_HEADERS", "key", "NAME=VALUE"},
		{"OTEL_EXPORTER_OTLP_HEADERS", "key=wrong", "401 Unauthorized"},
	} {
		t.Run(c.name+"="+c.value, func(t *testing.T) {
			r := receive(t, httptest.NewServer, http.StatusUnauthorized)
			t.Setenv(c.name, c.value)
			if got := hello(t); !strings.Contains(got, c.warning) || c.warning == "" && got != "" || r.raw != "" {
				t.Errorf("warned %q, and sent %d bytes", got, len(r.raw))
			}
		})
	}
}

func TestAPausedRunEndsItsSpans(t *testing.T) {
	r, plan, pause := receive(t, httptest.NewServer), newPlan(t, llmtest.Call("look", `{"For":"x"}`)), make(chan struct{})
	traced(t, func(ctx context.Context) {
		_, _ = runner.Run(ctx, plan, runner.Request{Prompt: "Hi.", Durability: runner.Durability{Pause: pause}, OnEvent: func(e runner.Event) {
			if e.Type == "tool_started" {
				close(pause)
			}
		}})
	})
	if diff := cmp.Diff("invoke_agent planner running\n  chat big\n  execute_tool look\n", r.tree(t, nil, "")); diff != "" {
		t.Error(diff)
	}
}
