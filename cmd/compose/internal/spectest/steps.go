package spectest

import (
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

// stepPart is what stands between the slashes of a step's name in a test file.
var stepPart = lazy.Regexp(`^[^\[\]]+(\[(0|[1-9]\d*)\])*$`)

// namesStep reports whether a name in a test file stands for a step of a run. The name
// may leave out indexes at the end of each part: "pay" and "pay[3]" name "pay[3][0]".
func namesStep(name, step string) bool {
	return slices.EqualFunc(strings.Split(name, "/"), strings.Split(step, "/"), func(want, got string) bool {
		return got == want || strings.HasPrefix(got, want+"[")
	})
}

// A writtenStep is a step as its spec has it.
type writtenStep struct {
	ID, Kind, Tool, Digest string
	Loops                  int // how many loops are around it
}

// pauses reports whether a step of some kind only waits.
func pauses(kind string) bool { return kind == drive.KindSleep || kind == drive.KindWaitFor }

// stepsOf returns the steps of the flows among some layers.
func stepsOf(layers []*compositor.Layer) []writtenStep {
	var steps []writtenStep
	for _, l := range layers {
		if flow, ok := l.Value.(drive.Drawer); ok {
			flow.EachStep(func(id, kind, tool, digest string, loops int) {
				steps = append(steps, writtenStep{ID: id, Kind: kind, Tool: tool, Digest: digest, Loops: loops})
			})
		}
	}
	return steps
}

// agentOf returns the plan of the sub-agent that a tool of a plan runs, or nil.
func agentOf(plan *compositor.Plan, name string) *compositor.Plan {
	for _, tool := range runner.DeclaredTools(plan) {
		if tool.Name == name {
			return tool.Agent
		}
	}
	return nil
}

// A knownStep is one that a test file can name.
type knownStep struct {
	writtenStep
	name  string // without indexes, as in "sub/pay"
	loops []int  // the most indexes that each part of the name can have
}

// knownSteps lists the steps with an id in a plan and in its sub-agents.
func knownSteps(plan *compositor.Plan) []knownStep {
	var known []knownStep
	if !runner.HasFlow(plan) { // a model's call adds nothing to a name
		for _, child := range plan.Children() {
			known = append(known, knownSteps(child)...)
		}
	}
	for _, step := range stepsOf(plan.Layers) {
		if step.ID == "" {
			continue
		}
		known = append(known, knownStep{writtenStep: step, name: step.ID, loops: []int{step.Loops}})
		agent := agentOf(plan, step.Tool)
		if agent == nil {
			continue
		}
		for _, inner := range knownSteps(agent) {
			inner.name = step.ID + "/" + inner.name
			inner.loops = append([]int{step.Loops}, inner.loops...)
			known = append(known, inner)
		}
	}
	return known
}

// findStep returns the step that a name stands for, or nil.
func (c *checker) findStep(name string) *knownStep {
	i := slices.IndexFunc(c.steps, func(s knownStep) bool { return s.name == withoutIndexes(name) })
	if i < 0 {
		return nil
	}
	return &c.steps[i]
}

func withoutIndexes(name string) string {
	parts := strings.Split(name, "/")
	for i, part := range parts {
		parts[i], _, _ = strings.Cut(part, "[")
	}
	return strings.Join(parts, "/")
}

// checkStep reports a name that no step of a run can have, and then returns nil.
func (c *checker) checkStep(name string, keys []any) *knownStep {
	parts := strings.Split(name, "/")
	step := c.findStep(name)
	switch {
	case len(c.steps) == 0:
		c.report(keys, "the spec has no step %q: it has no flow, or no step with an id", name)
		return nil
	case slices.ContainsFunc(parts, func(part string) bool { return !stepPart().MatchString(part) }):
		c.report(keys, `%q is not the name of a step; write one as in "pay", "pay[3]" or "sub/pay"`, name)
		return nil
	case step == nil:
		c.report(keys, "the flow has no step %q%s", withoutIndexes(name), text.Hint(withoutIndexes(name), c.stepNames()))
		return nil
	}
	for i, part := range parts {
		if strings.Count(part, "[") > step.loops[i] {
			c.report(keys, "%s has more indexes than there are loops around that step, which is %d", part, step.loops[i])
			return nil
		}
	}
	return step
}

func (c *checker) stepNames() []string {
	var names []string
	for _, step := range c.steps {
		names = append(names, step.name)
	}
	return names
}
