package check

import (
	"slices"
	"strings"

	"github.com/compose/compose/layers/flow/internal/expression"
	"github.com/compose/compose/layers/flow/internal/tree"
)

// noResult is the type of a step that never gives a result, such as a return.
var noResult = expression.Union()

// sequence checks steps that run in order, and returns the type of their result.
// If that result is the flow's output, want is the type that it must have, or else nil.
func (c *checker) sequence(steps []*tree.Step, want *expression.Type) *expression.Type {
	end := slices.IndexFunc(steps, endsSequence)
	hasUnreachable := end >= 0 && end < len(steps)-1
	if hasUnreachable {
		c.warnf(steps[end+1].At, "this step never runs, because the one before it always returns or fails")
	}

	result := expression.Any
	for i, step := range steps {
		if i == len(steps)-1 && !hasUnreachable {
			result = c.step(step, want)
		} else {
			c.step(step, nil)
		}
	}
	return result
}

// endsSequence reports whether a step is sure to return or to fail.
func endsSequence(step *tree.Step) bool {
	if step.If != nil || step.Continue {
		return false
	}
	switch step.Kind {
	case tree.Return, tree.Fail:
		return true
	case tree.Steps, tree.Parallel, tree.Repeat:
		return slices.ContainsFunc(step.Steps, endsSequence)
	case tree.Switch:
		goesOn := func(c tree.Case) bool { return !slices.ContainsFunc(c.Steps, endsSequence) }
		return hasDefault(step) && !slices.ContainsFunc(step.Cases, goesOn)
	}
	return false
}

func hasDefault(step *tree.Step) bool {
	return slices.ContainsFunc(step.Cases, func(c tree.Case) bool { return c.When == nil })
}

// step checks a step, lets later ones read its result, and returns that result's type.
func (c *checker) step(step *tree.Step, want *expression.Type) *expression.Type {
	if step.ID != "" && !c.scope.isReadable(step) { // in a repeat, the previous round's result can be read
		c.scope.hide(step, notEnded)
	}
	c.condition(step.If, step.Written["if"], step, "if")
	result := c.body(step, want)
	if step.If != nil || step.Continue {
		result = expression.Nullable(result)
		c.scope.makeNullable(step.Children())
	}
	if step.ID != "" {
		c.results[step.ID] = result
		c.scope.set(step, expression.Field{Type: result})
	}
	return result
}

// body checks what a step does when it is not skipped. Where the result is written
// out, or is that of an inner step, a misfit with want is reported there.
func (c *checker) body(step *tree.Step, want *expression.Type) *expression.Type {
	result := expression.Any
	switch step.Kind {
	case tree.Value:
		return c.value(step.Value, want, step.Field, "value")
	case tree.Steps:
		return c.sequence(step.Steps, want)
	case tree.Switch:
		return c.cases(step, want)
	case tree.Return:
		c.returns(step)
		return noResult
	case tree.Fail:
		c.value(step.Value, nil, step.Field, "fail")
		return noResult
	case tree.Call:
		result = c.call(step)
	case tree.Generate:
		result = c.generate(step)
	case tree.Sleep:
		result = c.sleep(step)
	case tree.WaitFor:
		result = c.waitFor(step)
	case tree.Parallel:
		result = c.parallel(step)
	case tree.ForEach:
		result = c.forEach(step)
	case tree.Repeat:
		result = c.repeat(step)
	}
	c.fitsOutput(step, result, want)
	return result
}

// fitsOutput reports where a step's result, which is not written out, is not of type want.
func (c *checker) fitsOutput(step *tree.Step, result, want *expression.Type) {
	hint := ""
	if result == expression.String {
		hint = "; with a schema, the step gives JSON"
	}
	for _, problem := range expression.Fits(result, want) {
		c.errorf(step.At, "this step's result is the flow's output, and does not fit the output layer: %s%s", problem.Message, hint)
	}
}

func (c *checker) returns(step *tree.Step) {
	if c.within != "" {
		c.errorf(c.Source.At(step.Field, "return"),
			"return ends the whole flow, so it cannot stand inside %s; use value to give a result", c.within)
		c.value(step.Value, nil, step.Field, "return")
		return
	}
	c.value(step.Value, c.output, step.Field, "return")
}

// condition checks a condition, which may be nil. written is its value in the spec.
func (c *checker) condition(v *expression.Value, written any, step *tree.Step, keys ...string) {
	c.nonText(v, written, expression.Bool, step, keys...)
}

// nonText checks a value that must have a type other than string. It explains the
// usual ways in which such a value becomes text by mistake.
func (c *checker) nonText(v *expression.Value, written any, want *expression.Type, step *tree.Step, keys ...string) *expression.Type {
	advice := adviceOnText(written)
	if advice == "" {
		return c.value(v, want, step.Field, keys...)
	}
	c.errorf(c.Source.At(step.Field, keys...), "expected %s, found text; %s", want, advice)
	c.value(v, nil, step.Field, keys...)
	return expression.Any
}

// adviceOnText says how to mend a value that is sure to be text as it is written.
// For any other value it returns "".
func adviceOnText(written any) string {
	source, isString := written.(string)
	trimmed := strings.TrimSpace(source)
	switch {
	case !isString:
		return ""
	case !strings.Contains(source, "${"):
		return `an expression stands inside "${…}"`
	case !strings.Contains(source, "}"): // the open ${ has been reported
		return ""
	case !strings.HasPrefix(trimmed, "${") || !strings.HasSuffix(trimmed, "}"):
		return `put all of the expression inside one "${…}"`
	case trimmed != source:
		return "remove the white space around the expression, or start its block with |- or >-"
	}
	return ""
}
