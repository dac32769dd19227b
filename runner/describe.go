package runner

import (
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
)

// WaitingTool returns the tool of a waiting call as its model was offered it, and the plan that
// declares it: this one or a sub-agent's. The plan is nil if the tool has changed since the
// call began to wait, or is known only once its layer is entered.
func WaitingTool(plan *compositor.Plan, call *DeferredCall) (llm.Tool, *compositor.Plan) {
	level := []*compositor.Plan{plan}
	for range call.Path {
		var below []*compositor.Plan
		for _, parent := range level {
			for _, child := range parent.Children() {
				if !slices.Contains(below, child) {
					below = append(below, child)
				}
			}
		}
		level = below
	}
	for _, candidate := range level {
		tool := declaredTool(candidate, call.Name)
		if tool != nil && tool.compile().digest == call.ToolDigest {
			return tool.offer(), candidate
		}
	}
	return llm.Tool{}, nil
}
