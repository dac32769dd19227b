// Package graph draws a flow as a Mermaid flowchart.
package graph

import (
	"fmt"
	"strings"

	"github.com/compose/compose/layers/flow/internal/tree"
)

// The shapes of nodes, each with a place for its label.
const (
	action   = `["%s"]`
	decision = `{"%s"}`
	terminal = `(["%s"])`
)

// An exit is an arrow that has left a node and has yet to reach the next.
type exit struct{ from, label string }

// A chart is a flowchart that is being drawn. Its arrows are written after all
// its nodes, because Mermaid moves a node into any box that mentions it.
type chart struct {
	nodes, arrows strings.Builder
	count         int    // of nodes and boxes
	depth         int    // of the boxes that are open
	returns       []exit // of the return steps so far
}

// Mermaid returns the flowchart of a flow. It shows expressions as they are
// written, and so no variable's value.
func Mermaid(flow *tree.Flow) string {
	c := &chart{depth: 1}
	start := c.node(nil, terminal, "start")
	exits := c.sequence(flow.Steps, []exit{{from: start}})
	c.node(append(exits, c.returns...), terminal, "end")
	return "flowchart TD\n" + c.nodes.String() + c.arrows.String()
}

func (c *chart) newID() string {
	c.count++
	return fmt.Sprintf("n%d", c.count)
}

func (c *chart) line(text string) {
	c.nodes.WriteString(strings.Repeat("  ", c.depth) + text + "\n")
}

// node adds a node that the given exits lead to, and returns its id.
func (c *chart) node(exits []exit, shape string, lines ...string) string {
	id := c.newID()
	c.line(id + fmt.Sprintf(shape, label(lines...)))
	c.connect(exits, id)
	return id
}

func (c *chart) connect(exits []exit, to string) {
	for _, e := range exits {
		if e.label == "" {
			fmt.Fprintf(&c.arrows, "  %s --> %s\n", e.from, to)
		} else {
			fmt.Fprintf(&c.arrows, "  %s -->|\"%s\"| %s\n", e.from, label(e.label), to)
		}
	}
}

// sequence draws steps that the given exits lead to, and returns the exits after them.
func (c *chart) sequence(steps []*tree.Step, exits []exit) []exit {
	for _, step := range steps {
		exits = c.step(step, exits)
	}
	return exits
}

func (c *chart) step(step *tree.Step, exits []exit) []exit {
	if step.If == nil {
		return c.body(step, exits)
	}
	condition := c.node(exits, decision, "if "+step.Show("if"))
	exits = c.body(step, []exit{{condition, "yes"}})
	return append(exits, exit{condition, "no"})
}

// body draws what a step does when it is not skipped.
func (c *chart) body(step *tree.Step, exits []exit) []exit {
	switch step.Kind {
	case tree.Steps, tree.Parallel, tree.ForEach, tree.Repeat:
		return c.box(step, exits)
	case tree.Switch:
		return c.cases(step, exits)
	}
	id := c.node(exits, action, caption(step)...)
	switch {
	case step.Kind == tree.Return:
		c.returns = append(c.returns, exit{from: id})
		return nil
	case step.Kind == tree.Fail && !step.Continue:
		return nil
	}
	return []exit{{from: id}}
}

func (c *chart) cases(step *tree.Step, exits []exit) []exit {
	id := c.node(exits, decision, caption(step)...)
	var after []exit
	for _, option := range step.Cases {
		if option.When == nil {
			return append(after, c.sequence(option.Steps, []exit{{id, "otherwise"}})...)
		}
		when := exit{id, "when " + option.Show()}
		after = append(after, c.sequence(option.Steps, []exit{when})...)
	}
	return append(after, exit{id, "otherwise"})
}

// box draws a frame around the steps that are inside a step.
func (c *chart) box(step *tree.Step, exits []exit) []exit {
	title := strings.Join(caption(step), ", ")
	id := c.newID()
	c.line("subgraph " + id + fmt.Sprintf(action, label(title)))
	c.depth++
	switch step.Kind {
	case tree.Parallel:
		exits = c.parallel(step, exits)
	case tree.ForEach:
		exits = c.forEach(step, exits)
	case tree.Repeat:
		exits = c.repeat(step, exits)
	default:
		exits = c.sequence(step.Steps, exits)
	}
	c.depth--
	c.line("end")
	if step.Continue {
		exits = append(exits, exit{id, "on error"})
	}
	return exits
}

func (c *chart) parallel(step *tree.Step, exits []exit) []exit {
	fork := c.node(exits, terminal, "at once")
	var ends []exit
	for _, branch := range step.Steps {
		ends = append(ends, c.step(branch, []exit{{from: fork}})...)
	}
	join := c.node(ends, terminal, "all done")
	return []exit{{from: join}}
}

func (c *chart) forEach(step *tree.Step, exits []exit) []exit {
	head := c.node(exits, decision, "for each "+step.As+" in "+step.Show("for_each"))
	ends := c.sequence(step.Steps, []exit{{head, "each"}})
	c.connect(ends, head)
	return []exit{{head, "all done"}}
}

func (c *chart) repeat(step *tree.Step, exits []exit) []exit {
	head := c.node(exits, terminal, fmt.Sprintf("round, at most %d", step.Max))
	ends := c.sequence(step.Steps, []exit{{from: head}})
	until := c.node(ends, decision, "until "+step.Show("until"))
	c.connect([]exit{{until, "no"}}, head)
	return []exit{{until, "yes"}}
}
