package tracing

import (
	"slices"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A modelCall has no id. An agent has two in flight while a screen judges the
// answer of a turn, and their purposes tell them apart. Their paths do so for the
// generate steps that a flow began in an earlier run, which have no span of their own.
type modelCall struct {
	path    []string
	span    trace.Span
	purpose string
}

// findModelCall returns the index of the latest call in flight with a path and a purpose, or -1.
func (a *agent) findModelCall(path []string, purpose string) int {
	for i, call := range slices.Backward(a.models) {
		if call.purpose == purpose && slices.Equal(call.path, path) {
			return i
		}
	}
	return -1
}

func (r *run) startModelCall(a *agent, path []string, data *runner.ModelStarted) {
	var span trace.Span
	if len(r.early) > 0 { // the middleware has started it
		span = r.early[0]
		r.early = r.early[1:]
	} else {
		span = r.startChat(a, data.Provider, data.Model)
	}
	a.models = append(a.models, modelCall{path: path, span: span, purpose: data.Purpose})

	if data.Purpose == "" {
		a.span.SetAttributes(provider(data.Provider))
	} else {
		span.SetAttributes(attribute.String("compose.purpose", data.Purpose))
	}
}

func (r *run) startChat(a *agent, providerName, model string) trace.Span {
	return r.startSpan(a.span, "chat", model,
		trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(provider(providerName), attribute.String("gen_ai.request.model", model)),
	)
}

func (r *run) finishModelCall(a *agent, path []string, data *runner.ModelFinished) {
	i := a.findModelCall(path, data.Purpose)
	if i < 0 {
		return
	}
	span := a.models[i].span
	a.models = slices.Delete(a.models, i, i+1)

	span.SetAttributes(response(data)...)
	span.SetAttributes(r.answer(data.Message, finishReason(data))...)
	if data.Error != "" {
		r.markFailed(span, string(data.Error), "")
	}
	r.endSpan(span)
}

// A toolCall is a call of a tool, or a generate step, whose agent has the same span.
type toolCall struct {
	span      trace.Span
	name      string
	generates bool
	agent     *agent // the sub-agent that it runs, from that one's first event
}

func (r *run) startToolCall(a *agent, id, name, step string) *toolCall {
	span := r.startSpan(a.span, "execute_tool", name, trace.WithAttributes(
		attribute.String("gen_ai.tool.name", name),
		attribute.String("gen_ai.tool.call.id", id),
		attribute.String("gen_ai.tool.type", "function"),
	))
	span.SetAttributes(stepAttributes(step)...)
	call := &toolCall{span: span, name: name}
	a.tools[id] = call
	r.toolSpans[id] = span
	return call
}

func (r *run) finishToolCall(a *agent, data *runner.ToolFinished) {
	if data.Output != nil { // giving the run's output is no work of a tool
		return
	}
	call := a.tools[data.ID]
	if call == nil { // it was answered or refused, so its span has no length
		call = r.startToolCall(a, data.ID, data.Name, data.Step)
	}
	call.span.SetAttributes(flag("compose.background", data.Background)...)
	if data.IsError {
		r.markFailed(call.span, "tool_error", data.Content)
	} else {
		call.span.SetAttributes(r.content("gen_ai.tool.call.result", data.Content)...)
	}
	r.endToolCall(a, data.ID)
}

func (r *run) deferToolCall(a *agent, data *runner.ToolDeferred) {
	step := trace.WithAttributes(stepAttributes(data.Step)...)
	a.span.AddEvent("tool_deferred", trace.WithTimestamp(r.now), step, trace.WithAttributes(waitAttributes(data)...))
	call := a.tools[data.ID]
	if call == nil {
		return
	}
	if data.Kind == snapshot.KindUncertain {
		r.markFailed(call.span, string(data.Kind), "")
	} else {
		call.span.SetAttributes(attribute.String("compose.waits_for", string(data.Kind)))
	}
	r.endToolCall(a, data.ID)
}

func (r *run) endToolCall(a *agent, id string) {
	call := a.tools[id]
	delete(a.tools, id)
	delete(r.toolSpans, id)
	if call.agent != nil {
		r.endAgent(call.agent)
	}
	if !call.generates { // a generate step's has ended with its agent
		r.endSpan(call.span)
	}
}
