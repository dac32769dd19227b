// Package background checks the key "background", which tools and policies share.
package background

import (
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// WarnIfIgnored warns at each place if the plan's calls cannot go into the background.
// It is no error, since the same layer may be included by a spec in which they can.
func WarnIfIgnored(plan *compositor.Plan, c *spec.Checker, places []spec.Place) {
	for _, at := range places {
		if runner.HasFlow(plan) {
			c.Warnf(at, "this has no effect in a flow, where a step waits for its call while other branches go on")
		} else if plan.Spec.Parent() != nil {
			c.Warnf(at, "this has no effect in a sub-agent, which waits for its calls before it answers")
		}
	}
}
