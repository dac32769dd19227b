package tracing_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	mcp "github.com/modelcontextprotocol/go-sdk/mcp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/tracing"
)

// record returns a context whose runs are traced into the recorder.
func record(t *testing.T) (context.Context, *tracetest.SpanRecorder) {
	recorder := tracetest.NewSpanRecorder()
	provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))
	return runner.WithObserver(t.Context(), tracing.Observer(provider, tracing.Options{})), recorder
}

// ownSpan makes a span under the context's, as a program's own code would.
func ownSpan(ctx context.Context, name string) {
	_, span := trace.SpanFromContext(ctx).TracerProvider().Tracer("test").Start(ctx, name)
	span.End()
}

// lineage lists the spans as they ended, each as "parent > name".
func lineage(t *testing.T, recorder *tracetest.SpanRecorder) []string {
	rig.Equal(t, len(recorder.Ended()), len(recorder.Started()))
	names := map[trace.SpanID]string{}
	for _, span := range recorder.Ended() {
		names[span.SpanContext().SpanID()] = span.Name()
	}
	var lines []string
	for _, span := range recorder.Ended() {
		line := names[span.Parent().SpanID()] + " > " + span.Name()
		for _, e := range span.Events() {
			line += " +" + e.Name
		}
		lines = append(lines, line)
	}
	return lines
}

func TestAToolsOwnSpansNestUnderItsCall(t *testing.T) {
	look := tools.Func("look", "Look.", func(ctx context.Context, _ struct{}) (string, error) {
		ownSpan(ctx, "query")
		tools.CallOf(ctx).Progress("half way")
		return "found", nil
	})
	s := rig.Start(t, "layers:\n- {type: tools, config: {tools: [{func: look}]}}"+rig.Model, tools.Type(look))
	ctx, recorder := record(t)
	s.Run(ctx, runner.Request{Prompt: "Hi."}, llmtest.Call("look", "{}"), llmtest.Say("Done."))
	rig.Equal(t, lineage(t, recorder), []string{
		"invoke_agent s > chat", "execute_tool look > query", "invoke_agent s > execute_tool look",
		"invoke_agent s > chat", " > invoke_agent s",
	})
}

type judge struct{}

func (judge) Info() llm.Info { return llm.Info{Name: "judge"} }

func (judge) Generate(ctx context.Context, _ *llm.Request, _ func(llm.Delta)) (*llm.Response, error) {
	ownSpan(ctx, "request")
	return new(llm.Response), nil
}

func TestAScreensModelCallsHaveSpansBeforeTheRunStartsAndDuringATurn(t *testing.T) {
	screen := runner.Middleware{
		Screens: []runner.TextKind{runner.TextInput, runner.TextOutput},
		Screen: func(ctx context.Context, text runner.Text) (string, error) {
			_, err := text.Generate(ctx, judge{}, llm.Request{})
			return text.Value, err
		},
	}
	ctx, recorder := record(t)
	s := rig.Start(t, "layers:"+rig.Model)
	s.Run(ctx, runner.Request{Prompt: "Hi.", Middleware: []runner.Middleware{screen}}, llmtest.Say("Hello."))
	rig.Equal(t, lineage(t, recorder), []string{
		"chat judge > request", "invoke_agent s > chat judge",
		"chat judge > request", "invoke_agent s > chat judge",
		"invoke_agent s > chat", " > invoke_agent s",
	})
	spans := recorder.Ended()
	root := spans[len(spans)-1]
	for _, span := range spans {
		if span.StartTime().Before(root.StartTime()) || span.EndTime().After(root.EndTime()) {
			t.Errorf("%s is not within the run's span", span.Name())
		}
	}
}

func TestHTTPToolsAndMCPCallsCarryTheirSpans(t *testing.T) {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "remote"}, func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
		seen := fmt.Sprint(req.Params.Meta["traceparent"], " ", req.Extra.Header.Get("Traceparent"))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: seen}}}, nil, nil
	})
	mux := http.NewServeMux()
	mux.Handle("/mcp", mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	mux.HandleFunc("/plain", func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Traceparent")) })
	site := httptest.NewServer(mux)
	t.Cleanup(site.Close)
	s := rig.Start(t, strings.ReplaceAll(`
layers:
- {type: mcp, config: {url: "SITE/mcp"}}
- type: tools
  config:
    tools:
      - {name: plain, http: {url: "SITE/plain"}}
      - {name: fixed, http: {url: "SITE/plain", headers: {traceparent: own}}}`, "SITE", site.URL)+rig.Model)

	ctx, recorder := record(t)
	got, err := s.Try(ctx, llmtest.Call("plain", "{}").And("fixed", "{}").And("remote", "{}"))
	rig.Must(t, err)
	parents := map[string]string{}
	for _, span := range recorder.Ended() {
		parents[span.Name()] = fmt.Sprintf("00-%s-%s-01", span.SpanContext().TraceID(), span.SpanContext().SpanID())
	}
	remote := parents["execute_tool remote"]
	rig.Equal(t, got, []string{parents["execute_tool plain"], "own", remote + " " + remote})
	rig.Equal(t, s.Use(llmtest.Call("remote", "{}")), []string{"<nil> "})
}
