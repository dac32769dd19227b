package agent

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/runner"
)

// summarize returns a digest of a spec and all the specs that it names: of what
// is written in them, and of the values of their variables.
func summarize(plan *compositor.Plan) string {
	written := []any{plan.Spec.Inputs, plan.Spec.Limits}
	for _, l := range plan.Layers {
		if l.Value == nil { // the spec has mistakes, and will not run
			continue
		}
		written = append(written, l.Name, l.Type.Name, l.Digest, relative(plan.Spec.File(), l.At().File))
		for _, slot := range slices.Sorted(maps.Keys(l.Deps)) {
			written = append(written, slot, l.Deps[slot].Name)
		}
		written = append(written, l.Variables)
		if nested, ok := l.Value.(*layer); ok {
			written = append(written, nested.summary)
		}
	}
	return target.Exact(schema.Text(written))
}

// relative returns the path of an included file from the folder of its spec.
func relative(spec, included string) string {
	path, err := filepath.Rel(filepath.Dir(spec), included)
	if err != nil {
		return included
	}
	return filepath.ToSlash(path)
}

// target covers the sub-agent's spec, the inputs that it takes from its caller
// and the workspace that it is lent.
func (l *layer) target(call *runner.Call) runner.Target {
	inputs := map[string]any{}
	for _, name := range l.inputs {
		inputs[name] = call.Inputs[name]
	}
	to := runner.Target{
		Shown:   "the agent " + l.portableSpec,
		Details: []string{l.summary, schema.Text(inputs)},
	}
	if lent, ok := call.Layer.Dep("workspace").(*workspace.Workspace); ok {
		to.Details = append(to.Details, lent.Target().Details...)
	}
	return to
}
