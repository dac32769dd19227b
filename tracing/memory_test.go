package tracing

import (
	"testing"

	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestNothingIsKeptOfAStepThatHasEndedOrWaits(t *testing.T) {
	s := rig.Start(t, `
layers:
- {type: tools, config: {tools: [{name: look, command: ["true"]}, {name: pay, command: ["true"], confirm: true}]}}
- {type: model, config: {provider: script, script: [{text: One.}, {text: Two.}]}}
- {type: flow, config: {steps: [{for_each: [a, b], steps: [{call: look}, {generate: Note.}, {call: pay}]}]}}`)
	r := &run{tracer: noop.NewTracerProvider().Tracer(""), ctx: t.Context(), toolSpans: map[string]trace.Span{}}
	result, err := runner.Run(t.Context(), s.Plan, runner.Request{OnEvent: func(e runner.Event) {
		if !e.Terminal() { // which would end all that is left
			r.follow(e)
		}
	}})
	rig.Must(t, err)
	rig.Equal(t, len(result.Deferred), 2)
	kept := []int{len(r.toolSpans), len(r.root.tools), len(r.root.models), len(r.root.generating)}
	rig.Equal(t, kept, []int{0, 0, 0, 0})
}
