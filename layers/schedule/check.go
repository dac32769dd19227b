package schedule

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// check reports whatever would make the runner refuse a tick's run.
func check(plan *compositor.Plan, c *spec.Checker) {
	for _, declared := range plan.Layers {
		l, ok := declared.Value.(*layer)
		if !ok || l == nil {
			continue
		}
		l.inSubAgent = plan.Spec.Parent() != nil
		if !ids.IsName(ids.TickName(plan.Spec.Name, declared.Name, time.Unix(0, 0))) {
			c.Errorf(declared.At(), "the names of the spec and of this layer make the key of each run, which is text of at most %d bytes; shorten them", ids.MaxName)
		}
		l.checkInputs(plan, c)
		l.checkPrompt(plan, c)
	}
}

// checkInputs reports each wrong input at its own place.
func (l *layer) checkInputs(plan *compositor.Plan, c *spec.Checker) {
	declared := plan.Inputs.Names()
	for _, name := range declared {
		if _, given := l.config.Inputs[name]; !given && plan.Inputs.Required(name) {
			c.Errorf(l.source.At(&l.config.Inputs), "the input %q is required; give it under inputs here, or give it a default", name)
		}
	}

	secrets := secret.Set(c.Secrets())
	for _, name := range slices.Sorted(maps.Keys(l.config.Inputs)) {
		at := l.source.At(&l.config.Inputs, name)
		value := l.config.Inputs[name]
		if !slices.Contains(declared, name) {
			c.Errorf(at, "the spec has no input %q%s", name, text.Hint(name, declared))
			continue
		}
		if err := plan.Inputs.Check(name, value); err != nil {
			c.Errorf(at, "%v", err)
		}
		if secrets.Redact(string(value)) != string(value) {
			c.Errorf(at, "this holds one of the spec's secrets, and inputs are stored; read it from the environment where it is used")
		}
	}
}

// checkPrompt reports a schedule whose runs would have no user's message.
func (l *layer) checkPrompt(plan *compositor.Plan, c *spec.Checker) {
	if runner.HasFlow(plan) || strings.TrimSpace(l.config.Prompt) != "" {
		return
	}
	at := l.source.At(&l.config.Prompt)
	if l.config.Prompt != "" {
		c.Errorf(at, "the prompt is blank")
		return
	}
	inputs, err := plan.Inputs.Bind(l.schedule.Inputs)
	if err != nil { // which checkInputs has reported
		return
	}
	for _, other := range plan.Layers {
		if !compositor.Provides[runner.Instructor](other) {
			continue
		}
		instructor, built := other.Value.(runner.Instructor)
		if !built || strings.TrimSpace(instructor.Instructions(inputs).User) != "" {
			return
		}
	}
	c.Errorf(at, `a scheduled run needs a prompt; give one here, or "user" in a prompt layer`)
}
