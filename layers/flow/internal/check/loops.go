package check

import (
	"slices"

	"github.com/compose/compose/layers/flow/internal/expression"
	"github.com/compose/compose/layers/flow/internal/tree"
)

// builtinVariables are those that no item may hide. An item may hide that of an outer loop.
var builtinVariables = []string{"prompt", "inputs", "context", "steps", "errors", "index", "env"}

// keywords are the words that mean something else in an expression.
var keywords = []string{
	"true", "false", "nil", "null", "not", "and", "or", "in", "let", "if", "else",
	"matches", "contains", "startsWith", "endsWith",
}

// forEach checks a for_each. Its result is a list of those of its items.
func (c *checker) forEach(step *tree.Step) *expression.Type {
	list := c.nonText(step.Value, step.Written["for_each"], expression.ListOf(expression.Any), step, "for_each")

	outer := c.within
	c.within = tree.ForEach
	defer func() { c.within = outer }()
	leave := c.scope.enterLoop()
	defer leave()

	item := list.Element()
	at := c.Source.At(step.Field, "as")
	switch {
	case slices.Contains(builtinVariables, step.As):
		c.errorf(at, "the item would hide the variable %s; give it another name", step.As)
		item = expression.Any // the steps may mean either, so neither is held against them
	case slices.Contains(keywords, step.As):
		c.errorf(at, "%q is a word of the expression language; give the item another name", step.As)
	}
	c.scope.roots[step.As] = expression.Field{Type: item}

	c.scope.hideAll(step.Steps, notYet)
	result := c.sequence(step.Steps, nil)
	c.scope.hideAll(step.Steps, insideItem)
	return expression.ListOf(result)
}

// repeat checks a repeat. Its result is that of its last round.
func (c *checker) repeat(step *tree.Step) *expression.Type {
	leave := c.scope.enterLoop()
	defer leave()

	c.showPreviousRound(step.Steps)
	result := c.sequence(step.Steps, nil)
	c.condition(step.Until, step.Written["until"], step, "until")
	return result
}

// showPreviousRound makes the steps of a repeat readable before they have run. In
// the first round they are null.
func (c *checker) showPreviousRound(steps []*tree.Step) {
	for _, step := range steps {
		if step.ID != "" {
			c.scope.set(step, expression.Field{Type: expression.Nullable(c.results[step.ID])})
		}
		if step.Kind == tree.ForEach {
			c.scope.hideAll(step.Steps, insideItem)
		} else {
			c.showPreviousRound(step.Children())
		}
	}
}
