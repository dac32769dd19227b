// Package composed is the agent that compose enters, with a store and without.
package composed

import (
	"github.com/compose/compose/bench/internal/work"
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/history"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/layers/prompt"
	"github.com/compose/compose/layers/tools"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Plan links only the types that it uses. The window is watched, and is so
// large that nothing is compacted.
func Plan(b *work.Bench) (*compositor.Plan, error) {
	registry := compositor.NewRegistry(prompt.Type(), history.Type(), model.Type(openai.Chat().WithClient(b.Client)),
		tools.Type(tools.Func("lookup", work.LookupDoc, b.Lookup), tools.Func("ship", work.ShipDoc, b.Ship)))
	return compositor.Resolve(&spec.Spec{Name: "bench", Limits: spec.Limits{MaxTurns: work.MaxTurns}, Layers: []spec.Layer{
		{Type: "prompt", Config: prompt.Config{System: work.System}},
		{Type: "history"},
		{Type: "tools", Config: tools.Config{Tools: []tools.Tool{{Func: "lookup"}, {Func: "ship", Confirm: true}}}},
		{Type: "model", Config: model.Config{Provider: "openai", Model: work.Model, BaseURL: b.URL, APIKeyEnv: work.KeyEnv, ContextWindow: 1_000_000}},
	}}, registry)
}

// Listen returns a listener that passes the answer's pieces to show.
func Listen(show func(string)) func(runner.Event) {
	return func(e runner.Event) {
		if delta, ok := e.Data.(*runner.TextDelta); ok {
			show(delta.Text)
		}
	}
}

// Approve returns the approval of the call that a result waits on.
func Approve(res *runner.Result) runner.Answers {
	return runner.Answers{Approvals: map[string]runner.Approval{res.Deferred[0].ID: {Approved: true}}}
}
