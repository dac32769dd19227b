package tracing

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/compose/compose/internal/traceheader"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// wrapModel puts a model call's span into its context. Middleware runs once the
// call's start is stored, so the event has started the span by then.
func (r *run) wrapModel(ctx context.Context, call *runner.ModelCall, next runner.ModelHandler) (*llm.Response, error) {
	return next(withSpan(ctx, r.spanOfModelCall(call)), call)
}

// wrapTool does the same for a tool call.
func (r *run) wrapTool(ctx context.Context, _ *runner.Tool, call *runner.Call, next func(context.Context) (runner.ToolResult, error)) (runner.ToolResult, error) {
	return next(withSpan(ctx, r.spanOfToolCall(call.ID)))
}

func (r *run) spanOfModelCall(call *runner.ModelCall) trace.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.ended:
		return nil
	case !r.started:
		return r.startEarlyModelCall(call)
	}
	a := r.agentAt(call.Path)
	i := a.findModelCall(call.Path, call.Purpose)
	if i < 0 {
		return nil
	}
	return a.models[i].span
}

// startEarlyModelCall starts the span of a call that screens a prompt or an
// answer. Its events are held back until the run's first, so the span cannot wait
// for them.
func (r *run) startEarlyModelCall(call *runner.ModelCall) trace.Span {
	r.now = time.Now()
	info := llm.Describe(call.Model)
	span := r.startChat(r.agentAt(nil), info.Provider, info.Name)
	r.early = append(r.early, span)
	return span
}

func (r *run) spanOfToolCall(id string) trace.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.toolSpans[id]
}

// withSpan returns a context that has the span, if there is one: for spans that
// start under it, and as the headers of requests that tools make.
func withSpan(ctx context.Context, span trace.Span) context.Context {
	if span == nil {
		return ctx
	}
	ctx = trace.ContextWithSpan(ctx, span)
	fields := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, fields)
	return traceheader.With(ctx, fields)
}
