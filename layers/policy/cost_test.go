package policy_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

// Each run begins by holding the rules against its tools.
func TestAConditionIsNotCompiledForEachToolOfItsRule(t *testing.T) {
	const toolCount = 50
	const moreRules = 20
	allocations := func(rules int) float64 {
		var source strings.Builder
		source.WriteString("layers:" + rig.Model + "\n- type: tools\n  config:\n    tools:\n")
		for i := range toolCount {
			fmt.Fprintf(&source, "    - {name: t%d, description: d, command: [x], parameters: {type: object, properties: {owner: {type: string}}}}\n", i)
		}
		source.WriteString("- type: policy\n  config:\n    rules:\n")
		source.WriteString(strings.Repeat("    - {tools: t*, when: {owner: {const: ada}}, action: deny}\n", rules))

		plan := rig.Plan(t, source.String())
		checker := plan.Layers[len(plan.Layers)-1].Value.(runner.ReachChecker)
		reach := runner.DeclaredReach(plan)
		return testing.AllocsPerRun(1, func() { rig.Must(t, checker.CheckReach(reach)) })
	}
	perRule := (allocations(1+moreRules) - allocations(1)) / moreRules
	if perRule > 1000 { // compiling one parameter's schema takes a few hundred
		t.Errorf("a rule for %d tools takes %.0f allocations", toolCount, perRule)
	}
}
