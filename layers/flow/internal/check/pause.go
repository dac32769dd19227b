package check

import (
	"encoding/json"
	"strings"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/flow/internal/expression"
	"github.com/compose/compose/layers/flow/internal/tree"
)

// textOrNumber is the type of a duration, and of a signal's name.
var textOrNumber = expression.Union(expression.String, expression.Number)

// sleep checks a sleep, and returns the type of its result.
func (c *checker) sleep(step *tree.Step) *expression.Type {
	c.duration(step)
	return expression.Null
}

// waitFor checks a wait for a signal, and returns the type of its result.
func (c *checker) waitFor(step *tree.Step) *expression.Type {
	c.signalName(step)
	c.duration(step)

	result := expression.Any
	if step.Returns != nil {
		result = expression.FromSchema(step.Returns)
	}
	if step.Duration != nil {
		return expression.Nullable(result)
	}
	return result
}

func (c *checker) signalName(step *tree.Step) {
	if !c.isTextOrNumber(step.Value, step, "wait_for") {
		return
	}
	name, isKnown := constantText(step.Value)
	if !isKnown {
		name = sampleOf(step.Value)
	}
	if err := drive.CheckSignalName(name); err != nil {
		c.errorf(c.Source.At(step.Field, "wait_for"), "%v", err)
	}
}

func (c *checker) duration(step *tree.Step) {
	key := step.DurationKey()
	at := c.Source.At(step.Field, key)
	if step.Duration != nil && step.Written[key] == nil {
		c.errorf(at, "give a duration, such as 90s, 5m, 2h or 7d")
		return
	}
	if isHugeNumber(step.Written[key]) {
		c.errorf(at, "a number counts seconds, so this is over three years; give it a unit, or in Go make it a spec.Duration")
		return
	}
	if !c.isTextOrNumber(step.Duration, step, key) {
		return
	}
	if written, isKnown := constantText(step.Duration); isKnown {
		if _, err := step.ParseDuration(written); err != nil {
			c.errorf(at, "%v", err)
		}
		return
	}

	// Where the unit is written out, it must be right for a number before it.
	texts := step.Duration.Texts()
	hasUnit := strings.TrimSpace(texts[len(texts)-1]) != ""
	if _, err := step.ParseDuration(sampleOf(step.Duration)); hasUnit && err != nil {
		c.errorf(at, `this never gives a duration; write a number and then s, m, h or d, as in "${inputs.days}d"`)
	}
}

// isHugeNumber reports whether a value is a number that is hardly meant as seconds, such
// as the nanoseconds of a time.Duration.
func isHugeNumber(written any) bool {
	number, _ := written.(json.Number)
	seconds, _ := number.Float64()
	return seconds >= 1e8
}

// isTextOrNumber checks the value under one of a step's keys, and reports whether it is
// there and has no problem.
func (c *checker) isTextOrNumber(v *expression.Value, step *tree.Step, key string) bool {
	before := len(c.problems)
	c.value(v, textOrNumber, step.Field, key)
	return v != nil && len(c.problems) == before
}

// constantText returns the text of a value that reads nothing but the environment.
func constantText(v *expression.Value) (text string, isKnown bool) {
	value, err := v.Eval(nil)
	return schema.Text(value), err == nil
}

// sampleOf returns what a string comes to if each of its expressions gives 1.
func sampleOf(v *expression.Value) string { return strings.Join(v.Texts(), "1") }
