// Package timer is the layer type "timer": tools by which the model has itself woken
// later, with a note.
//
// A timer is a call of timer_set that waits for a time in the background. The session
// keeps such calls, so the layer has no state.
package timer

import (
	"fmt"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Config is a timer layer's config.
type Config struct {
	Max      int `json:"max,omitempty" default:"16" min:"1" max:"500" doc:"The most timers that a session has at once."`
	MaxWakes int `json:"max_wakes,omitempty" default:"100" min:"1" doc:"The most timers that fire between two prompts, so that a model cannot keep itself awake for ever."`
}

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{
		Name:  "timer",
		Doc:   "Tools by which the model has itself woken later, with a note.",
		Check: checkPlan,
	}, func(_ *compositor.Build, config *Config) (*layer, error) {
		l := &layer{config: config}
		l.tools = l.newTools()
		return l, nil
	})
}

type layer struct {
	config *Config
	tools  []*runner.Tool
}

// Tools implements [runner.Toolset].
func (l *layer) Tools() []*runner.Tool { return l.tools }

// Explain implements [compositor.Explainer].
func (l *layer) Explain() compositor.Explanation {
	note := fmt.Sprintf("allows %d timers at once, and %d to fire between two prompts", l.config.Max, l.config.MaxWakes)
	return compositor.Explanation{Notes: []string{note}}
}

// checkPlan refuses the layer where no call goes into the background. A timer would
// hold up the whole session there until it fired.
func checkPlan(plan *compositor.Plan, c *spec.Checker) {
	for _, declared := range plan.Layers {
		if _, isTimer := declared.Value.(*layer); !isTimer {
			continue
		}
		if runner.HasFlow(plan) {
			c.Errorf(declared.At(), `a timer wakes a model that chooses the calls, and a flow has none; to wait in a flow, use a "sleep" step`)
		} else if plan.Spec.Parent() != nil {
			c.Errorf(declared.At(), "a sub-agent ends with its answer, so no timer can wake it; move this layer to the main agent's spec")
		}
	}
}
