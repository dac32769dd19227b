package runner

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/spec"
)

// Check reports what would keep a plan from running: no main model, one tool
// name from two layers, an unusable schema, or deferral with no history. The
// type that provides the main model uses it as its [compositor.Type.Check].
func Check(plan *compositor.Plan, c *spec.Checker) {
	if plan.Layer(MainModel) == nil && !HasFlow(plan) {
		c.Errorf(c.At("layers"), "there is no main model; add a layer of type model, with no name or with the name %q", MainModel)
	}
	owners := map[string]string{}
	for _, layer := range plan.Layers {
		if shaper, ok := layer.Value.(Shaper); ok {
			tool, _ := shaper.Shape()
			if len(owners) > 0 {
				c.Errorf(layer.At(), "another layer shapes the output already")
			}
			owners[tool.Name] = layer.Name
		}
	}
	var lacksHistory spec.Place // of the latest such mistake, since many tools can have one place
	for layer, tool := range DeclaredTools(plan) {
		at := cmp.Or(tool.At, layer.At())
		if owner, taken := owners[tool.Name]; taken {
			c.Errorf(at, "the layer %q has a tool named %q already", owner, tool.Name)
		}
		owners[tool.Name] = layer.Name
		if err := tool.compile().err; err != nil {
			c.Errorf(at, "the tool %q has an invalid schema: %v", tool.Name, err)
		} else if kind := gjson.GetBytes(tool.Parameters, "type"); kind.Exists() && kind.Str != "object" {
			c.Errorf(at, "the parameters of the tool %q must be of type object", tool.Name)
		}
		if tool.MayWait && !HasHistory(plan) {
			c.Errorf(at, "a call of %q may wait, which needs a layer of type history", tool.Name)
		} else if (tool.Confirm || tool.Kind() == KindDeferred) && !HasHistory(plan) && at != lacksHistory {
			lacksHistory = at
			c.Errorf(at, "a call of %q waits for an answer, which needs a layer of type history", tool.Name)
		}
	}
}

// HasHistory reports whether a plan keeps what a waiting call needs: it has a
// [Keeper], or a flow, which keeps a record of its own.
func HasHistory(plan *compositor.Plan) bool {
	return HasFlow(plan) || slices.ContainsFunc(plan.Layers, compositor.Provides[Keeper])
}

// HasFlow reports whether a flow chooses a plan's calls, and not its model. Such a
// plan needs neither a main model nor a prompt.
func HasFlow(plan *compositor.Plan) bool {
	return slices.ContainsFunc(plan.Layers, compositor.Provides[drive.Driver])
}

// declared lists the values of a plan's layers that are a T.
func declared[T any](plan *compositor.Plan) []T {
	var values []T
	for _, layer := range plan.Layers {
		if value, ok := layer.Value.(T); ok {
			values = append(values, value)
		}
	}
	return values
}
