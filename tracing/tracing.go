// Package tracing turns the events of runs into OpenTelemetry spans, named as
// the GenAI semantic conventions have them: invoke_agent for a run and for a
// sub-agent, chat for a model call, execute_tool for a tool call. A flow's generate
// step has a span called generate.
//
// It uses only the OpenTelemetry API. The program brings the provider, and so
// decides where spans go.
package tracing

import (
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/compose/compose/runner"
)

const (
	scopeName = "github.com/compose/compose/tracing"
	schemaURL = "https://opentelemetry.io/schemas/1.41.0"
)

// Options say what spans may hold.
type Options struct {
	// Content adds prompts, answers, arguments, results, queries and the text of
	// errors. Without it spans hold only names, ids, codes, counts and times.
	Content bool
}

// Observer returns what traces runs, for [runner.WithObserver]. A run's span is
// a child of the span in the run's context, if there is one.
//
// The context of each model call and tool call has that call's span. So the spans
// that a Go tool starts are its children, and HTTP tools and MCP calls send its
// traceparent.
func Observer(provider trace.TracerProvider, options Options) runner.Observer {
	tracer := provider.Tracer(scopeName, trace.WithSchemaURL(schemaURL))
	return func(ctx context.Context, spec, session string) (func(runner.Event), func()) {
		r := &run{
			Options:   options,
			tracer:    tracer,
			ctx:       ctx,
			spec:      strings.ToValidUTF8(spec, "\uFFFD"), // it may be a file's name, and OTLP takes only UTF-8
			session:   session,
			began:     time.Now(),
			toolSpans: map[string]trace.Span{},
		}
		runner.AddObserverMiddleware(ctx, runner.Middleware{Name: "tracing", Model: r.wrapModel, Tool: r.wrapTool})
		return r.follow, r.done
	}
}
