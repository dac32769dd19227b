package flow

import (
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/inspect"
	"github.com/compose/compose/layers/flow/internal/check"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// checkPlan checks a plan's flow, if it has one, against its other layers.
func checkPlan(plan *compositor.Plan, c *spec.Checker) {
	for _, declared := range plan.Layers {
		if l, ok := declared.Value.(*layer); ok {
			l.check(plan, c)
			warnOfIgnoredLayers(plan, c)
		}
	}
}

func (l *layer) check(plan *compositor.Plan, c *spec.Checker) {
	l.setting.Plan = plan
	l.setting.Secrets = c.Secrets()
	l.setting.MoreTools = slices.ContainsFunc(plan.Layers, mayHaveMoreTools)
	l.setting.Tools = map[string]*runner.Tool{}
	for _, tool := range runner.DeclaredTools(plan) {
		l.setting.Tools[tool.Name] = tool
	}
	for step := range tree.All(l.flow.Steps) {
		if step.Kind == tree.Call && l.setting.Tools[step.Tool] == nil {
			l.callsUndeclared = true
		}
	}

	for _, problem := range check.Flow(l.flow, l.setting) {
		if problem.Warning {
			c.Warnf(problem.Place, "%s", problem.Message)
		} else {
			c.Errorf(problem.Place, "%s", problem.Message)
		}
	}
}

// mayHaveMoreTools reports whether a layer may offer tools that it does not
// declare: it finds them when it is entered, or it was too wrong to build.
func mayHaveMoreTools(l *compositor.Layer) bool {
	if l.Type == nil || compositor.Provides[runner.Discoverer](l) {
		return true
	}
	return l.Value == nil && compositor.Provides[runner.Toolset](l)
}

// warnOfIgnoredLayers reports the layers that only instruct a model which chooses
// the calls.
func warnOfIgnoredLayers(plan *compositor.Plan, c *spec.Checker) {
	// Several layers of a type may share tools that only one of them declares.
	offersTools := map[*compositor.Type]bool{}
	for l := range runner.DeclaredTools(plan) {
		offersTools[l.Type] = true
	}
	for _, l := range plan.Layers {
		hasOtherUse := offersTools[l.Type] || mayHaveMoreTools(l) || inspect.GivesPrompt(plan, l)
		if compositor.Provides[runner.Instructor](l) && !hasOtherUse {
			c.Warnf(l.At(), "the layer %q has no effect in a flow, whose generate steps see only their own text and system", l.Name)
		}
	}
}
