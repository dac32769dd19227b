package batch

import (
	"fmt"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// An origin says which spec and model ran a row.
type origin struct {
	Spec  string `json:"spec,omitempty"`
	Model string `json:"model,omitempty"` // PROVIDER/NAME of the main model
	// Digest covers the spec with its includes, files, sub-agents and models. The spec's
	// name and place are not part of it. See [SpecDigest].
	Digest string `json:"spec_digest,omitempty"`
}

// SpecDigest returns the "spec_digest" of a plan's lines. It covers the spec as it is written and
// its models' names. It leaves out the values of variables and the programs that tools run, so
// that a batch can go on after a key is rotated or a script is mended. Outputs store it, so the
// formula must not change.
func SpecDigest(plan *compositor.Plan) string { return specKey(plan).String() }

// ModelName returns the "model" of a plan's lines, which is empty if it has no main model.
func ModelName(plan *compositor.Plan) string { return modelName(plan.Layer(runner.MainModel)) }

func originOf(plan *compositor.Plan) origin {
	return origin{
		Spec:   plan.Spec.Name,
		Model:  ModelName(plan),
		Digest: SpecDigest(plan),
	}
}

// modelName is empty for a layer that is no model.
func modelName(l *compositor.Layer) string {
	if l == nil {
		return ""
	}
	model, ok := l.Value.(llm.Model)
	if !ok {
		return ""
	}
	info := llm.Describe(model)
	if info.Name == "" {
		return info.Provider
	}
	return info.Provider + "/" + info.Name
}

func specKey(plan *compositor.Plan) key {
	parts := []any{plan.Spec.Inputs, plan.Spec.Limits}
	for _, l := range plan.Layers {
		slots := map[string]string{}
		for slot, dep := range l.Deps {
			slots[slot] = dep.Name
		}
		// A layer's digest is of its config as written, in which the model may be a variable.
		parts = append(parts, l.Name, l.Type.Name, l.Digest, slots, modelName(l))
	}
	for _, child := range plan.Children() {
		parts = append(parts, specKey(child).String())
	}
	return keyOf(parts...)
}

// checkDrift refuses to add rows to those that another spec or model has made.
// An earlier origin with no digest is unknown, and passes.
func (b *Batch) checkDrift(earlier origin) error {
	switch {
	case earlier.Digest == "" || earlier.Digest == b.origin.Digest:
		return nil
	case earlier.Model != b.origin.Model:
		return b.drifted(fmt.Sprintf("the model was %s and is now %s", earlier.Model, b.origin.Model))
	}
	return b.drifted("the spec, or a file or sub-agent that it names, has changed")
}

func (b *Batch) drifted(change string) error {
	if b.AllowDrift {
		b.warn(change + "; the rows that are done stay as they are")
		return nil
	}
	return runner.Errorf(runner.CodeSpecDrift, "since the rows of %s were begun, %s.\n"+
		"Undo that, or choose another --out to run every row again, or add --allow-drift to keep those rows and go on.", b.Out, change)
}
