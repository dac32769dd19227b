package check

import (
	"slices"
	"strconv"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/flow/internal/expression"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// generate checks a step that asks a model, and returns the type of its result.
func (c *checker) generate(step *tree.Step) *expression.Type {
	c.value(step.Value, nil, step.Field, "generate")
	c.value(step.System, nil, step.Field, "system")
	c.model(step)
	for i := range step.Attachments {
		c.attachment(step, i)
	}
	if step.Written["schema"] != nil {
		return expression.FromSchema(step.Returns)
	}
	return expression.String
}

func (c *checker) model(step *tree.Step) {
	if step.Model == "" { // it has been reported
		return
	}
	var models []string
	for _, layer := range c.Plan.Layers {
		if compositor.Provides[llm.Model](layer) {
			models = append(models, layer.Name)
		}
	}
	layer := c.Plan.Layer(step.Model)
	if slices.Contains(models, step.Model) || layer != nil && layer.Type == nil { // an unknown type has been reported
		return
	}

	at := c.Source.At(step.Field, "model")
	switch {
	case layer != nil:
		c.errorf(at, "the layer %q is of type %s, and not a model%s", step.Model, layer.Type.Name, text.Hint("", models))
	case len(models) == 0:
		c.errorf(at, "a generate step needs a model; add a layer of type model")
	case step.Model == runner.MainModel:
		c.errorf(at, "there is no model layer named %q; say with model which one to ask%s", step.Model, text.Hint("", models))
	default:
		c.errorf(at, "unknown model layer %q%s", step.Model, text.Hint(step.Model, models))
	}
}

// attachment checks one of the names under a step's attachments.
func (c *checker) attachment(step *tree.Step, index int) {
	name := step.Attachments[index]
	if name == "prompt" {
		return
	}
	at := c.Source.At(step.Field, "attachments", strconv.Itoa(index))
	source := c.scope.declared[name]
	switch {
	case source == nil:
		c.errorf(at, "%q is neither prompt nor the id of a step%s", name, text.Hint(name, c.attachable()))
	case !c.scope.isReadable(source):
		c.errorf(at, "%s", c.scope.steps[name].Unreadable)
	case source.Kind != tree.Call && source.Kind != "":
		c.errorf(at, "only a call gives files, and %q is a %s step", name, source.Kind)
	}
}

// attachable returns the names that may stand under attachments here: prompt, and the ids of
// the calls that can be read.
func (c *checker) attachable() []string {
	names := []string{"prompt"}
	for id, step := range c.scope.declared {
		if step.Kind == tree.Call && c.scope.isReadable(step) {
			names = append(names, id)
		}
	}
	return names
}
