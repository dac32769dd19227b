package tracing

import (
	"context"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// A run holds the open spans of one run. Events start and end them, and the
// middleware looks them up, from the goroutines that make the calls.
type run struct {
	Options
	tracer  trace.Tracer
	ctx     context.Context
	spec    string
	session string
	began   time.Time

	mu        sync.Mutex
	started   bool                  // its first event has come
	ended     bool                  // all its spans have ended
	now       time.Time             // of the event at hand
	root      *agent                // nil until it is needed, so a refused request has no span
	early     []trace.Span          // of model calls whose events have yet to come, the oldest first
	toolSpans map[string]trace.Span // of all agents' calls in flight, by id
}

// An agent is the run's own conversation, a sub-agent's or a generate step's.
type agent struct {
	span   trace.Span
	models []modelCall          // in flight, the oldest first
	tools  map[string]*toolCall // in flight, by id

	// For a flow.
	generating map[string]string // the ids of the generations in flight, by step
}

func newAgent(span trace.Span) *agent {
	return &agent{span: span, tools: map[string]*toolCall{}, generating: map[string]string{}}
}

// follow takes the run's next event.
func (r *run) follow(e runner.Event) {
	switch e.Data.(type) {
	case *runner.TextDelta, *runner.ReasoningDelta, *runner.ToolProgress, *runner.LayerChanged, *runner.FlowOutlined:
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended {
		return
	}
	r.now = e.Time
	a := r.agentAt(e.Path)
	if !r.started {
		r.started = true
		r.root.span.SetAttributes(attribute.String("compose.run.id", e.RunID))
	}

	switch data := e.Data.(type) {
	case *runner.RunStarted:
		a.span.SetAttributes(r.prompt(data.Prompt)...)
		a.span.SetAttributes(tenantAttributes(data.Tenant)...)
	case *runner.ModelStarted:
		r.startModelCall(a, e.Path, data)
	case *runner.ModelFinished:
		r.finishModelCall(a, e.Path, data)
	case *runner.ToolStarted:
		call := r.startToolCall(a, data.ID, data.Name, data.Step)
		call.span.SetAttributes(r.content("gen_ai.tool.call.arguments", string(data.Args))...)
		call.span.SetAttributes(resumedAttributes(data.Resumed)...)
	case *runner.ToolFinished:
		r.finishToolCall(a, data)
	case *runner.ToolHadNoEffect:
		r.finishToolCall(a, &runner.ToolFinished{ID: data.ID, Name: data.Name, Content: data.Message, IsError: true})
	case *runner.ToolDeferred:
		r.deferToolCall(a, data)
	case *runner.StepStarted:
		r.startStep(a, data)
	case *runner.StepFinished:
		r.finishStep(a, data)
	case *runner.Result:
		r.finish(data)
	default:
		a.currentSpan().AddEvent(string(e.Type), trace.WithTimestamp(e.Time), trace.WithAttributes(r.details(data)...))
	}
}

// currentSpan returns the span of the agent's latest model call in flight, or else its own.
func (a *agent) currentSpan() trace.Span {
	if len(a.models) == 0 {
		return a.span
	}
	return a.models[len(a.models)-1].span
}

// agentAt returns the agent that a path leads to, and starts the spans that are
// missing on the way. An answer to a sub-agent's call comes before that sub-agent
// goes on, and so falls to its caller.
func (r *run) agentAt(path []string) *agent {
	if r.root == nil {
		r.root = r.startAgent(trace.SpanFromContext(r.ctx), r.spec, r.began)
	}
	a := r.root
	for _, id := range path {
		call := a.tools[id]
		if call == nil {
			break
		}
		if call.agent == nil {
			call.agent = r.startAgent(call.span, call.name, r.now)
		}
		a = call.agent
	}
	return a
}

func (r *run) startAgent(parent trace.Span, name string, at time.Time) *agent {
	span := r.startSpan(parent, "invoke_agent", name,
		trace.WithTimestamp(at),
		trace.WithAttributes(attribute.String("gen_ai.agent.name", name)),
	)
	return newAgent(span)
}

// startSpan starts an internal span at the time of the event at hand, unless the
// options say otherwise.
func (r *run) startSpan(parent trace.Span, operation, subject string, options ...trace.SpanStartOption) trace.Span {
	defaults := []trace.SpanStartOption{
		trace.WithSpanKind(trace.SpanKindInternal),
		trace.WithTimestamp(r.now),
		trace.WithAttributes(
			attribute.String("gen_ai.operation.name", operation),
			attribute.String("gen_ai.conversation.id", r.session),
		),
	}
	name := strings.TrimSpace(operation + " " + subject)
	_, span := r.tracer.Start(trace.ContextWithSpan(r.ctx, parent), name, append(defaults, options...)...)
	return span
}

func (r *run) endSpan(span trace.Span) { span.End(trace.WithTimestamp(r.now)) }

// markFailed gives a span the status of an error. The message counts as content.
func (r *run) markFailed(span trace.Span, code, message string) {
	if !r.Content {
		message = ""
	}
	span.SetAttributes(attribute.String("error.type", code))
	span.SetStatus(codes.Error, message)
}

// finish takes the run's terminal event.
func (r *run) finish(result *runner.Result) {
	span := r.root.span
	span.SetAttributes(usage(result.Usage)...)
	span.SetAttributes(tenantAttributes(result.Tenant)...) // a recovered run has had no run_started
	span.SetAttributes(attribute.String("compose.run.status", string(result.Status)))
	if result.Error != nil {
		r.markFailed(span, string(result.Error.Code), result.Error.Message)
		if result.Error.Code == runner.CodeStepFailed {
			span.SetAttributes(stepAttributes(result.Error.Reason)...)
		}
	} else if result.Output != nil && r.Content {
		span.SetAttributes(r.answer(&llm.Message{Text: result.Text()}, "stop")...)
	}
	r.endAll()
}

// done ends the spans of a run that had no terminal event: it was paused, or
// refused after a screen had asked a model.
func (r *run) done() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended || r.root == nil {
		return
	}
	r.now = time.Now()
	if r.started {
		r.root.span.SetAttributes(attribute.String("compose.run.status", string(runner.Running)))
	}
	r.endAll()
}

func (r *run) endAll() {
	for _, span := range r.early {
		r.endSpan(span)
	}
	r.endAgent(r.root)
	r.ended = true
}

// endAgent ends an agent's span, after those of its calls in flight.
func (r *run) endAgent(a *agent) {
	for id := range a.tools {
		r.endToolCall(a, id)
	}
	for _, call := range a.models {
		r.endSpan(call.span)
	}
	r.endSpan(a.span)
}
