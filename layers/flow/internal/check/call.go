package check

import (
	"encoding/json"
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
	var refined json.RawMessage
	if tool == nil {
		c.unknownTool(step)
		c.nonText(step.Value, step.Written["with"], expression.MapOf(expression.Any), step, "with")
	} else if c.arguments(step, tool) {
		refined = c.refine(step, tool)
	}

	switch {
	case step.Written["schema"] != nil:
		return expression.FromSchema(step.Returns)
	case tool == nil:
		return expression.Any
	case refined != nil:
		return expression.FromSchema(refined)
	case tool.Returns != nil:
		return expression.FromSchema(tool.Returns)
	case tool.Kind() == runner.KindAgent && runner.HasFlow(tool.Agent): // its output may be JSON without a schema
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

// arguments checks a call's arguments against the parameters that are not fixed,
// and reports whether they fit.
func (c *checker) arguments(step *tree.Step, tool *runner.Tool) bool {
	isFixed := func(name string) bool { return tool.Fixed[name] != nil }
	parameters := []byte(`{"type":"object","properties":{},"additionalProperties":false}`)
	if len(tool.Parameters) > 0 {
		parameters = schema.Without(tool.Parameters, isFixed)
	}

	_, problems := c.checkValue(step.Value, expression.FromSchema(parameters))
	problems = slices.DeleteFunc(problems, func(p expression.Problem) bool { return len(p.Keys) > 0 && isFixed(p.Keys[0]) })
	written, _ := step.Written["with"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(written)) {
		if isFixed(name) {
			message := fmt.Sprintf("the tool fixes the argument %q, so a step cannot give it", name)
			problems = append(problems, expression.Problem{Keys: []string{name}, InKey: true, Message: message})
		}
	}
	c.report(problems, step.Field, "with")
	return !slices.ContainsFunc(problems, func(p expression.Problem) bool { return !p.Warning })
}

// refine has a tool check the arguments that are written out. It returns the
// schema of the result for those, or nil if the tool gives none.
func (c *checker) refine(step *tree.Step, tool *runner.Tool) json.RawMessage {
	literals := step.Value.LiteralMembers()
	if tool.ReturnsFor == nil || literals == nil {
		return nil
	}
	args, _ := schema.Encode(literals) // a decoded value always encodes
	returns, err := tool.ReturnsFor(args)
	if err != nil {
		c.errorf(c.Source.At(step.Field, "with"), "%s would refuse these arguments: %v", tool.Name, err)
		return nil
	}
	return returns
}
