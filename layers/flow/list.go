package flow

import "github.com/compose/compose/layers/flow/internal/tree"

// EachStep calls visit for every step, at any depth, in the order of the spec. The id
// and the tool are empty if the step has none, and loops counts the loops around it.
// The digest is of the step as it is written, without the steps inside it.
func (l *layer) EachStep(visit func(id, kind, tool, digest string, loops int)) {
	var walk func(steps []*tree.Step, loops int)
	walk = func(steps []*tree.Step, loops int) {
		for _, step := range steps {
			visit(step.ID, string(step.Kind), step.Tool, step.Digest, loops)
			if step.Kind == tree.ForEach || step.Kind == tree.Repeat {
				walk(step.Steps, loops+1)
			} else {
				walk(step.Children(), loops)
			}
		}
	}
	walk(l.flow.Steps, 0)
}
