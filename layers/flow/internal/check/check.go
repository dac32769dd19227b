// Package check finds the mistakes in a flow that show only beside its other steps
// and the rest of its spec: names that do not exist or cannot be read yet, and
// values of the wrong type. It reports only what is sure to be wrong.
package check

import (
	"fmt"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/inspect"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/layers/flow/internal/expression"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A Setting is what surrounds a flow.
type Setting struct {
	Source *spec.Source // of the flow's config
	Plan   *compositor.Plan
	// HasContext says that the flow's slot for a context layer is filled.
	HasContext bool
	// Tools are those that steps may call, by name. With MoreTools, a name that is
	// not among them may still be right.
	Tools     map[string]*runner.Tool
	MoreTools bool
	// Secrets are those of the spec, which no step may hold.
	Secrets secret.Set
}

// Flow returns a flow's mistakes and warnings. It has no side effect, and may be
// called concurrently. The flow may be one whose config was wrong.
func Flow(flow *tree.Flow, setting Setting) spec.Problems {
	c := &checker{Setting: setting, results: map[string]*expression.Type{}, output: outputType(setting.Plan)}
	// In a repeat a step may read one that comes after it. So a first pass learns
	// the types of the results, and only the second one's problems count.
	c.pass(flow)
	c.problems = nil
	c.pass(flow)
	return c.problems
}

// A checker goes through a flow's steps in the order in which they would run.
type checker struct {
	Setting
	output  *expression.Type            // what an output layer asks for, or nil
	results map[string]*expression.Type // of the steps, by id

	scope    *scope
	within   tree.Kind // the innermost parallel or for_each around the step at hand, or ""
	problems spec.Problems
}

func (c *checker) pass(flow *tree.Flow) {
	c.scope = newScope(flow, c.Setting)
	if flow.Output == nil {
		c.sequence(flow.Steps, c.output)
		return
	}
	c.sequence(flow.Steps, nil)
	c.value(flow.Output, c.output, nil, "output")
}

// outputType returns what a plan's output layer asks for, or nil if it has none.
func outputType(plan *compositor.Plan) *expression.Type {
	output := inspect.OutputSchema(plan)
	if output == nil {
		return nil
	}
	return expression.FromSchema(output)
}

func (c *checker) errorf(at spec.Place, format string, args ...any) {
	c.problems = append(c.problems, spec.Problem{Place: at, Message: fmt.Sprintf(format, args...)})
}

func (c *checker) warnf(at spec.Place, format string, args ...any) {
	c.problems = append(c.problems, spec.Problem{Place: at, Message: fmt.Sprintf(format, args...), Warning: true})
}

// value checks the value that is written under the keys of a field, and returns
// its type. The value may be nil, and so may want, the type that it must have.
func (c *checker) value(v *expression.Value, want *expression.Type, field any, keys ...string) *expression.Type {
	if v == nil {
		return expression.Any
	}
	got, problems := c.checkValue(v, want)
	c.report(problems, field, keys...)
	return got
}

// checkValue returns a value's type and its problems, which it does not report.
func (c *checker) checkValue(v *expression.Value, want *expression.Type) (*expression.Type, []expression.Problem) {
	got, problems := v.CheckAgainst(c.scope.variablesFor(v), want)
	isSecret := func(value string) bool { return c.Secrets.Redact(value) != value }
	return got, append(problems, v.CheckSecrets(isSecret)...)
}

func (c *checker) report(problems []expression.Problem, field any, keys ...string) {
	for _, problem := range problems {
		at := PlaceOf(c.Source, problem, field, keys...)
		c.problems = append(c.problems, spec.Problem{Place: at, Message: problem.Message, Warning: problem.Warning})
	}
}

// PlaceOf returns where a problem is written, given that it was found in the
// value under the keys of a field.
func PlaceOf(source *spec.Source, problem expression.Problem, field any, keys ...string) spec.Place {
	keys = slices.Concat(keys, problem.Keys)
	if problem.InKey {
		return source.At(field, keys...)
	}
	return source.AtOffset(field, problem.Offset, keys...)
}
