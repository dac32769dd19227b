package spectest

import (
	"fmt"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
)

// Missing names the tools with side effects that a plan or its sub-agents could call, and
// that no stub is for. A stub that is only for some arguments counts.
func (s *Stubs) Missing(plan *compositor.Plan) []string {
	if s.runsAll {
		return nil
	}
	missing := s.missingIn(plan, "", toolNames(runner.DeclaredReach(plan)))
	slices.Sort(missing)
	return slices.Compact(missing)
}

// missingIn is Missing for a plan that runs within a step, or within none. declared has the
// names of all the tools that are known before a run.
func (s *Stubs) missingIn(plan *compositor.Plan, within string, declared []string) (missing []string) {
	calls := possibleCalls(plan, within)
	for layer, tool := range runner.DeclaredTools(plan) {
		for _, call := range calls(tool.Name) {
			switch {
			case tool.Kind() == runner.KindAgent && !s.replacesAll(call):
				missing = append(missing, s.missingIn(tool.Agent, call.step, declared)...)
			case needsStub(layer, tool) && !s.isFor(call):
				missing = append(missing, tool.Name)
			}
		}
	}

	// The tools of a layer such as mcp are known only once it has started.
	i := slices.IndexFunc(plan.Layers, compositor.Provides[runner.Discoverer])
	if i < 0 {
		return missing
	}
	isDiscovered := func(name string) bool { return name != "" && !slices.Contains(declared, name) }
	for _, step := range stepsOf(plan.Layers) {
		isUnstubbed := func(call made) bool { return !s.isFor(call) }
		if isDiscovered(step.Tool) && slices.ContainsFunc(calls(step.Tool), isUnstubbed) {
			missing = append(missing, step.Tool)
		}
	}
	if !runner.HasFlow(plan) && !s.some(func(stub Stub) bool { return isDiscovered(stub.Tool) }) {
		missing = append(missing, fmt.Sprintf("those of the layer %q", plan.Layers[i].Name))
	}
	return missing
}

// possibleCalls returns a function that lists the ways in which a plan can call a tool: by
// its model, or else by the steps of its flow.
func possibleCalls(plan *compositor.Plan, within string) func(tool string) []made {
	if !runner.HasFlow(plan) {
		return func(tool string) []made { return []made{{tool: tool, step: within, nested: true}} }
	}
	if within != "" {
		within += "/"
	}
	byTool := map[string][]made{}
	for _, step := range stepsOf(plan.Layers) {
		byTool[step.Tool] = append(byTool[step.Tool], made{tool: step.Tool, step: within + step.ID})
	}
	return func(tool string) []made { return byTool[tool] }
}

// isFor reports whether a stub could match a call, with some arguments and in some round.
func (s *Stubs) isFor(call made) bool {
	return s.some(func(stub Stub) bool {
		return Match{Tool: stub.Tool, Step: withoutIndexes(stub.Step)}.names(call)
	})
}

// replacesAll reports whether a stub gives the outcome of every such call.
func (s *Stubs) replacesAll(call made) bool {
	return s.some(func(stub Stub) bool {
		givesOutcome := stub.Result != nil || stub.Error != ""
		return givesOutcome && !stub.Once && len(stub.Args) == 0 && stub.names(call)
	})
}

// MayRun reports whether a plan has a tool and can call it, and no stub takes the place of every such call.
func (s *Stubs) MayRun(plan *compositor.Plan, name string) bool {
	isReal := func(call made) bool { return !s.replacesAll(call) }
	for _, tool := range runner.DeclaredTools(plan) {
		if tool.Name == name {
			return slices.ContainsFunc(possibleCalls(plan, "")(name), isReal)
		}
	}
	return false
}
