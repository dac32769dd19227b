package check

import (
	"fmt"
	"maps"
	"slices"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/flow/internal/expression"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/runner"
)

// call checks a call of a tool, and returns the type of its result.
func (c *checker) call(step *tree.Step) *expression.Type {
	tool := c.Tools[step.Tool]
	if tool == nil {
		c.unknownTool(step)
		c.nonText(step.Value, step.Written["with"], expression.MapOf(expression.Any), step, "with")
	} else {
		c.arguments(step, tool)
	}

	switch {
	case step.Written["schema"] != nil:
		return expression.FromSchema(step.Returns)
	case tool == nil:
		return expression.Any
	case tool.Returns != nil:
		return expression.FromSchema(tool.Returns)
	case tool.Agent != nil && runner.HasFlow(tool.Agent): // its output may be JSON without a schema
		return expression.Any
	}
	return expression.String
}

func (c *checker) unknownTool(step *tree.Step) {
	if c.MoreTools || step.Tool == "" { // a name that is missing has been reported
		return
	}
	hint := text.Hint(step.Tool, slices.Sorted(maps.Keys(c.Tools)))
	if len(c.Tools) == 0 {
		hint = "; the spec has no tools"
	}
	c.errorf(c.Source.At(step.Field, "call"), "unknown tool %q%s", step.Tool, hint)
}

// arguments checks a call's arguments against the parameters that are not fixed.
func (c *checker) arguments(step *tree.Step, tool *runner.Tool) {
	isFixed := func(name string) bool { return tool.Fixed[name] != nil }
	parameters := []byte(`{"type":"object","properties":{},"additionalProperties":false}`)
	if len(tool.Parameters) > 0 {
		parameters = schema.Without(tool.Parameters, isFixed)
	}

	_, problems := step.Value.CheckAgainst(c.scope.variables(), expression.FromSchema(parameters))
	problems = slices.DeleteFunc(problems, func(p expression.Problem) bool { return len(p.Keys) > 0 && isFixed(p.Keys[0]) })
	written, _ := step.Written["with"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if isFixed(name) {
			message := fmt.Sprintf("the tool fixes the argument %q, so a step cannot give it", name)
			problems = append(problems, expression.Problem{Keys: []string{name}, InKey: true, Message: message})
		}
	}
	c.report(problems, step.Field, "with")
}
