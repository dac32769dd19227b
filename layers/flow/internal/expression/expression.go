// Package expression evaluates and checks the "${…}" expressions of a flow.
package expression

// A Value is a JSON value from a flow's config, whose strings may hold
// expressions. It is safe for concurrent use.
type Value struct{}

// Eval returns the value for the given variables. They and the result are JSON
// values: nil, bool, string, json.Number, []any and map[string]any.
func (v *Value) Eval(vars map[string]any) (any, error) { return vars[""], nil }
