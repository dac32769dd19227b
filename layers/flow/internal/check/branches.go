package check

import (
	"strconv"

	"github.com/compose/compose/layers/flow/internal/expression"
	"github.com/compose/compose/layers/flow/internal/tree"
)

// cases checks a switch. Its result is that of any case.
func (c *checker) cases(step *tree.Step, want *expression.Type) *expression.Type {
	for i, option := range step.Cases {
		c.condition(option.When, option.Written, step, "switch", strconv.Itoa(i), "when")
	}

	var results []*expression.Type
	var afterwards []func()
	for _, option := range step.Cases {
		restore := c.scope.save(option.Steps...)
		results = append(results, c.sequence(option.Steps, want))
		afterwards = append(afterwards, c.scope.save(option.Steps...))

		// For the later cases these steps have not run, except in an earlier round.
		restore()
		for inner := range identified(option.Steps...) {
			if !c.scope.isReadable(inner) {
				c.scope.hide(inner, otherCase)
			}
		}
	}
	for _, restore := range afterwards {
		restore()
	}
	c.scope.makeNullable(step.Children())

	if !hasDefault(step) {
		results = append(results, expression.Null)
	}
	return expression.Union(results...)
}

// parallel checks each branch with the others hidden. Its result has them all.
func (c *checker) parallel(step *tree.Step) *expression.Type {
	outer := c.within
	c.within = tree.Parallel
	defer func() { c.within = outer }()

	before := make([]func(), len(step.Steps))
	for i, branch := range step.Steps {
		before[i] = c.scope.save(branch)
	}
	c.scope.hideAll(step.Steps, siblingBranch)

	results := map[string]expression.Field{}
	var afterwards []func()
	for i, branch := range step.Steps {
		before[i]()
		result := c.step(branch, nil)
		if branch.ID != "" {
			results[branch.ID] = expression.Field{Type: result}
		}
		afterwards = append(afterwards, c.scope.save(branch))
		c.scope.hideAll([]*tree.Step{branch}, siblingBranch)
	}
	for _, restore := range afterwards {
		restore()
	}
	return expression.Object("branch", results)
}
