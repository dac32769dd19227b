package runner

import (
	"maps"
	"slices"

	"github.com/compose/compose/compositor"
)

// A Discoverer is a layer's value whose tools are known only once it is entered.
type Discoverer interface {
	// DiscoversTools does nothing: it marks the value.
	DiscoversTools()
}

// A Reach is the tools that a plan's guards may be asked about: its own, and
// those of its sub-agents at any depth.
type Reach struct {
	Tools []*Tool
	// Partial is set while there may be more, which a [Discoverer] has yet to find.
	Partial bool
}

// A ReachChecker is a layer's [Guard] that has to fit the tools that it judges.
type ReachChecker interface {
	// CheckReach is called after the layers of its agent or of a sub-agent are entered, and
	// before that agent's model or tools are called. It is called again when a [Refresher] has
	// changed that agent's tools. Sub-agents run side by side, so it may be called concurrently.
	// After an error, the agent whose tools were checked does not go on.
	CheckReach(Reach) error
}

// DeclaredReach returns what is known of a plan's reach before it runs.
func DeclaredReach(plan *compositor.Plan) Reach {
	var r Reach
	r.add(plan, nil)
	return r
}

// add gathers a plan's tools, from the conversation that runs it if current or one
// of its parents does.
func (r *Reach) add(plan *compositor.Plan, current *conversation) {
	running := current
	for running != nil && running.plan != plan {
		running = running.parent
	}
	var tools []*Tool
	if running != nil {
		for _, set := range entered[Toolset](running.layers) {
			tools = append(tools, set.Tools()...)
		}
		tools = slices.AppendSeq(tools, maps.Values(running.removedTools))
	} else {
		for _, tool := range DeclaredTools(plan) {
			tools = append(tools, tool)
		}
		r.Partial = r.Partial || slices.ContainsFunc(plan.Layers, func(l *compositor.Layer) bool {
			return l.Value == nil || compositor.Provides[Discoverer](l)
		})
	}
	r.Tools = append(r.Tools, tools...)
	for _, tool := range tools {
		if tool.Kind() == KindAgent {
			r.add(tool.Agent, current)
		}
	}
}

// checkReach shows each guard that binds the conversation what is known by now.
func (c *conversation) checkReach() error {
	for owner := c; owner != nil; owner = owner.parent {
		for _, checker := range entered[ReachChecker](owner.layers) {
			var r Reach
			r.add(owner.plan, c)
			if err := checker.CheckReach(r); err != nil {
				return c.run.redactError(err)
			}
		}
	}
	return nil
}
