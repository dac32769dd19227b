package tracing

import (
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/runner"
)

var indexes = lazy.Regexp(`\[\d+\]`)

// stepID returns a step's name without its items and rounds.
func stepID(step string) string { return indexes().ReplaceAllString(step, "") }

// stepAttributes names a step with its item, and without it for a backend to group by.
// It returns nothing for an empty name.
func stepAttributes(step string) []attribute.KeyValue {
	if step == "" {
		return nil
	}
	return []attribute.KeyValue{attribute.String("compose.flow.step", step), attribute.String("compose.flow.step_id", stepID(step))}
}

// startStep starts the span of a generate step. That of a call is its tool's, and
// other steps have none.
func (r *run) startStep(a *agent, data *runner.StepStarted) {
	if data.Kind != drive.KindGenerate {
		return
	}
	r.endGeneration(a, data.Step, runner.CodeStepFailed, data.LastError) // an earlier try

	span := r.startSpan(a.span, "generate", stepID(data.Step), trace.WithAttributes(stepAttributes(data.Step)...))
	a.tools[data.ID] = &toolCall{span: span, generates: true, agent: newAgent(span)}
	a.generating[data.Step] = data.ID
}

func (r *run) finishStep(a *agent, data *runner.StepFinished) {
	if data.Failure == nil {
		r.endGeneration(a, data.Step, "", "")
	} else {
		r.endGeneration(a, data.Step, data.Failure.Code, data.Failure.Message)
	}
}

// endGeneration ends the span of a step, if it has one. The code is empty unless it failed.
func (r *run) endGeneration(a *agent, step string, code runner.Code, message string) {
	id, ok := a.generating[step]
	if !ok {
		return
	}
	delete(a.generating, step)
	if code != "" {
		r.markFailed(a.tools[id].span, string(code), message)
	}
	r.endToolCall(a, id)
}
