// Package inspect answers questions about a plan before any run: does it need a prompt, what
// is its output, what does its model take. The layers, the server and the command all ask here,
// so they agree, and none of them has to know a layer by its type's name.
package inspect

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/runner"
)

// First returns the value of a plan's first layer that is a T.
func First[T any](plan *compositor.Plan) (T, bool) {
	for _, layer := range plan.Layers {
		if value, ok := layer.Value.(T); ok {
			return value, true
		}
	}
	var none T
	return none, false
}

// NeedsPrompt reports whether a session of a plan can start only with a prompt. It can do
// without one if the plan has a flow, or a layer that gives the user's message.
func NeedsPrompt(plan *compositor.Plan) bool {
	givesPrompt := func(layer *compositor.Layer) bool { return GivesPrompt(plan, layer) }
	return !runner.HasFlow(plan) && !slices.ContainsFunc(plan.Layers, givesPrompt)
}

// GivesPrompt reports whether a layer of a plan gives the user's message to a run that has no prompt.
func GivesPrompt(plan *compositor.Plan, layer *compositor.Layer) bool {
	switch value := layer.Value.(type) {
	case optional.PromptLayer:
		return value.HasUserMessage()
	case runner.Instructor:
		return givesSampleMessage(value, plan.Inputs.Names())
	}
	return false
}

// givesSampleMessage asks an instructor for its message, with each input's name as its value.
func givesSampleMessage(instructor runner.Instructor, names []string) bool {
	// An embedder's layer may rely on an input's type, and panic. It then counts as giving none.
	defer func() { _ = recover() }()

	inputs := map[string]any{}
	for _, name := range names {
		inputs[name] = name
	}
	return strings.TrimSpace(instructor.Instructions(inputs).User) != ""
}

// OutputSchema returns the JSON Schema of a plan's output, or nil if it has no output layer.
func OutputSchema(plan *compositor.Plan) json.RawMessage {
	output, ok := First[optional.OutputLayer](plan)
	if !ok {
		return nil
	}
	return output.OutputSchema()
}

// MainAdapter returns the adapter of a plan's main model. It returns false if there is no such
// model, or if that is a script or an embedder's own.
func MainAdapter(plan *compositor.Plan) (optional.Adapter, bool) {
	main := plan.Layer(runner.MainModel)
	if main == nil {
		return nil, false
	}
	model, ok := main.Value.(optional.ModelLayer)
	if !ok {
		return nil, false
	}
	return model.Adapter()
}
