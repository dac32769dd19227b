package flow

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/layers/flow/internal/graph"
	"github.com/compose/compose/layers/flow/internal/tree"
)

// Explain implements [compositor.Explainer]. It has a line for each step, below
// the step that it is inside.
func (l *layer) Explain() compositor.Explanation {
	return compositor.Explanation{Notes: explainSteps(l.flow.Steps, "")}
}

// Graph implements [drive.Drawer].
func (l *layer) Graph() string { return graph.Mermaid(l.flow) }

// Shapes implements [drive.Drawer].
func (l *layer) Shapes() []drive.Shape { return shapesOf(l.flow.Steps) }

func shapesOf(steps []*tree.Step) []drive.Shape {
	shapes := []drive.Shape{}
	for _, step := range steps {
		shape := drive.Shape{Name: step.Name, ID: step.ID, Kind: string(step.Kind), Does: explainKind(step), Steps: shapesOf(step.Steps)}
		if step.If != nil {
			shape.If = step.Show("if")
		}
		if step.Kind == tree.WaitFor {
			shape.Schema = json.RawMessage(step.Returns)
		}
		for _, c := range step.Cases {
			option := drive.CaseShape{Steps: shapesOf(c.Steps)}
			if c.When != nil {
				option.When = c.Show()
			}
			shape.Cases = append(shape.Cases, option)
		}
		shapes = append(shapes, shape)
	}
	return shapes
}

// EachStep implements [drive.Drawer].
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

func explainSteps(steps []*tree.Step, indent string) []string {
	var lines []string
	for _, step := range steps {
		lines = append(lines, indent+explainStep(step))
		lines = append(lines, explainSteps(step.Steps, indent+"  ")...)
		for _, c := range step.Cases {
			heading := "otherwise"
			if c.When != nil {
				heading = "when " + c.Show()
			}
			lines = append(lines, indent+"  "+heading)
			lines = append(lines, explainSteps(c.Steps, indent+"    ")...)
		}
	}
	return lines
}

func explainStep(step *tree.Step) string {
	parts := []string{explainKind(step)}
	if step.If != nil {
		parts = append(parts, "if "+step.Show("if"))
	}
	if step.Retries > 0 {
		parts = append(parts, fmt.Sprintf("at most %d tries", step.Retries+1))
	}
	if step.Continue {
		parts = append(parts, "continues on error")
	}
	line := strings.Join(parts, ", ")
	if step.ID != "" {
		return step.ID + ": " + line
	}
	return line
}

func explainKind(step *tree.Step) string {
	kind := string(step.Kind)
	switch step.Kind {
	case tree.Call:
		return "call " + step.Tool
	case tree.Generate:
		return "generate with " + step.Model
	case tree.WaitFor:
		if step.Duration != nil {
			return "wait for " + step.Show(kind) + ", at most " + step.Show("timeout")
		}
		return "wait for " + step.Show(kind)
	case tree.Value, tree.Sleep, tree.Return, tree.Fail:
		return kind + " " + cmp.Or(step.Show(kind), `""`)
	case tree.ForEach:
		loop := "for each " + step.As + " in " + step.Show(kind)
		if step.Concurrency > 0 {
			loop += fmt.Sprintf(", %d at once", step.Concurrency)
		}
		return loop
	case tree.Repeat:
		return fmt.Sprintf("repeat until %s, at most %d rounds", step.Show("until"), step.Max)
	}
	return kind
}
