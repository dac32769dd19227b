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
	owner, tool := findTool(plan, call)
	if tool == nil {
		return llm.Tool{}, nil
	}
	return tool.offer(), owner
}

// findTool returns the unchanged tool of a waiting call, with the plan that declares it. Both
// are nil if there is none.
func findTool(plan *compositor.Plan, call *DeferredCall) (*compositor.Plan, *Tool) {
	for _, owner := range subAgentsAt(plan, len(call.Path)) {
		tool := declaredTool(owner, wireName(call.Name))
		if tool != nil && tool.compile().digest == call.ToolDigest {
			return owner, tool
		}
	}
	return nil, nil
}

// subAgentsAt returns the plans that are so many calls below a plan, each once.
func subAgentsAt(plan *compositor.Plan, depth int) []*compositor.Plan {
	level := []*compositor.Plan{plan}
	for range depth {
		var below []*compositor.Plan
		for _, parent := range level {
			for _, tool := range DeclaredTools(parent) {
				if tool.Kind() == KindAgent && !slices.Contains(below, tool.Agent) {
					below = append(below, tool.Agent)
				}
			}
		}
		level = below
	}
	return level
}
