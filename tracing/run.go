package tracing

import (
	"cmp"
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A run holds the open spans of one run.
type run struct {
	Options
	tracer        trace.Tracer
	ctx           context.Context
	spec, session string

	root *agent    // nil before the first event and after the last
	now  time.Time // of the event at hand
}

// An agent is the run's own conversation, or a sub-agent's.
type agent struct {
	span  trace.Span
	model trace.Span       // of the call in flight
	calls map[string]*call // in flight, by id
}

type call struct {
	span  trace.Span
	name  string
	agent *agent
}

func (r *run) follow(e runner.Event) {
	switch e.Data.(type) {
	case *runner.TextDelta, *runner.ReasoningDelta, *runner.LayerChanged:
		return
	}
	if r.now = e.Time; r.root == nil {
		r.root = r.startAgent(trace.SpanFromContext(r.ctx), r.spec)
		r.root.span.SetAttributes(attribute.String("compose.run.id", e.RunID))
	}
	a := r.agentAt(e.Path)
	switch data := e.Data.(type) {
	case *runner.RunStarted:
		a.span.SetAttributes(r.prompt(data.Prompt)...)
	case *runner.ModelStarted:
		r.startModel(a, data)
	case *runner.ModelFinished:
		r.endModel(a, data)
	case *runner.ToolStarted:
		r.startCall(a, data.ID, data.Name).span.SetAttributes(r.content("gen_ai.tool.call.arguments", string(data.Args))...)
	case *runner.ToolFinished:
		r.endCall(a, data)
	case *runner.ToolDeferred:
		r.deferCall(a, data)
	case *runner.Result:
		r.end(data)
	default:
		cmp.Or(a.model, a.span).AddEvent(string(e.Type), trace.WithTimestamp(e.Time), trace.WithAttributes(r.details(data)...))
	}
}

// agentAt returns the agent that a path leads to. An answer to a sub-agent's call
// comes before that sub-agent goes on, and so falls to its caller.
func (r *run) agentAt(path []string) *agent {
	a := r.root
	for _, id := range path {
		c := a.calls[id]
		if c == nil {
			break
		}
		if c.agent == nil {
			c.agent = r.startAgent(c.span, c.name)
		}
		a = c.agent
	}
	return a
}

func (r *run) start(parent trace.Span, kind trace.SpanKind, operation, subject string, attributes ...attribute.KeyValue) trace.Span {
	_, span := r.tracer.Start(trace.ContextWithSpan(r.ctx, parent), strings.TrimSpace(operation+" "+subject),
		trace.WithSpanKind(kind), trace.WithTimestamp(r.now), trace.WithAttributes(attributes...), trace.WithAttributes(
			attribute.String("gen_ai.operation.name", operation), attribute.String("gen_ai.conversation.id", r.session)))
	return span
}

func (r *run) startAgent(parent trace.Span, name string) *agent {
	span := r.start(parent, trace.SpanKindInternal, "invoke_agent", name, attribute.String("gen_ai.agent.name", name))
	return &agent{span: span, calls: map[string]*call{}}
}

func (r *run) startModel(a *agent, data *runner.ModelStarted) {
	a.model = r.start(a.span, trace.SpanKindClient, "chat", data.Model, provider(data.Provider), attribute.String("gen_ai.request.model", data.Model))
	if data.Purpose == "" {
		a.span.SetAttributes(provider(data.Provider))
	} else {
		a.model.SetAttributes(attribute.String("compose.purpose", data.Purpose))
	}
}

func (r *run) endModel(a *agent, data *runner.ModelFinished) {
	if a.model == nil {
		return
	}
	a.model.SetAttributes(response(data)...)
	a.model.SetAttributes(r.answer(data.Message, data.Finish)...)
	if data.Error != "" {
		r.fail(a.model, string(data.Error), "")
	}
	a.model.End(trace.WithTimestamp(r.now))
	a.model = nil
}

func (r *run) startCall(a *agent, id, name string) *call {
	a.calls[id] = &call{name: name, span: r.start(a.span, trace.SpanKindInternal, "execute_tool", name,
		attribute.String("gen_ai.tool.name", name), attribute.String("gen_ai.tool.call.id", id), attribute.String("gen_ai.tool.type", "function"))}
	return a.calls[id]
}

// endCall gives a span of no length to a call that was answered or refused, and so never started.
func (r *run) endCall(a *agent, data *runner.ToolFinished) {
	if data.Output != nil {
		return
	}
	c := a.calls[data.ID]
	if c == nil {
		c = r.startCall(a, data.ID, data.Name)
	}
	if data.IsError {
		r.fail(c.span, "tool_error", data.Content)
	} else {
		c.span.SetAttributes(r.content("gen_ai.tool.call.result", data.Content)...)
	}
	r.closeCall(a, data.ID)
}

func (r *run) deferCall(a *agent, data *runner.ToolDeferred) {
	a.span.AddEvent("tool_deferred", trace.WithTimestamp(r.now), trace.WithAttributes(
		attribute.String("gen_ai.tool.name", data.Name), attribute.String("gen_ai.tool.call.id", data.ID), attribute.String("compose.kind", string(data.Kind))))
	if c := a.calls[data.ID]; c != nil {
		r.fail(c.span, string(snapshot.KindUncertain), "")
		r.closeCall(a, data.ID)
	}
}

func (r *run) closeCall(a *agent, id string) {
	c := a.calls[id]
	if delete(a.calls, id); c.agent != nil {
		r.closeAgent(c.agent)
	}
	c.span.End(trace.WithTimestamp(r.now))
}

func (r *run) closeAgent(a *agent) {
	for id := range a.calls {
		r.closeCall(a, id)
	}
	if a.model != nil {
		a.model.End(trace.WithTimestamp(r.now))
	}
	a.span.End(trace.WithTimestamp(r.now))
}

func (r *run) end(result *runner.Result) {
	span := r.root.span
	span.SetAttributes(append(usage(result.Usage), attribute.String("compose.run.status", string(result.Status)))...)
	if result.Error != nil {
		r.fail(span, string(result.Error.Code), result.Error.Message)
	} else if result.Output != nil && r.Content {
		span.SetAttributes(r.answer(&llm.Message{Text: result.Text()}, llm.FinishStop)...)
	}
	r.closeAgent(r.root)
	r.root = nil
}

// leave ends the spans of a run that was paused.
func (r *run) leave() {
	if r.root != nil {
		r.now = time.Now()
		r.root.span.SetAttributes(attribute.String("compose.run.status", string(runner.Running)))
		r.closeAgent(r.root)
	}
}

func (r *run) fail(span trace.Span, code, message string) {
	if !r.Content {
		message = ""
	}
	span.SetAttributes(attribute.String("error.type", code))
	span.SetStatus(codes.Error, message)
}
