// Package callscope gives the calls of a layer's tools what they need of their run:
// the values of references, and the secrets to mask.
package callscope

import (
	"context"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/layers/runcontext"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Layer is embedded in the value of a layer that has no instance of its own.
type Layer struct {
	// Context is nil if the layer's slot for it is not bound.
	Context *runcontext.Values
}

// Enter makes the run's scope the layer's instance.
func (Layer) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	return &instance{scope: entry.Scope}, nil
}

// Inspect returns an instance with which [runner.CheckResume] can ask for targets.
func (Layer) Inspect(secrets []string) any {
	return &instance{scope: &compositor.Scope{Secrets: secrets}}
}

type instance struct{ scope *compositor.Scope }

func scopeOf(call *runner.Call) *compositor.Scope { return call.Layer.Value.(*instance).scope }

// Secrets returns what a tool must mask in its output before it cuts that.
func Secrets(call *runner.Call) secret.Set { return scopeOf(call).AllSecrets() }

// TargetValues returns what a call's target is made of.
func (l Layer) TargetValues(call *runner.Call) target.Values {
	return target.Values{Inputs: call.Inputs, Context: l.Context.Labels(call.Inputs), Secrets: scopeOf(call).Secrets, Call: l.Lookup(call)}
}

// Lookup gives the values of the references in one call.
func (l Layer) Lookup(call *runner.Call) func(spec.Ref) any {
	return func(ref spec.Ref) any {
		switch {
		case ref.Scope == "inputs":
			return ref.In(call.Inputs)
		case ref.Scope == "context":
			return ref.In(l.Context.Labels(call.Inputs))
		case ref.Scope == "call" && ref.Name == "id":
			return call.ID
		case ref.Scope == "call":
			return call.Key()
		}
		return ref.In(Args(call))
	}
}

// Fix returns an entry of [runner.Tool.Fixed] for a value of a config.
func (l Layer) Fix(value any) func(*runner.Call) any {
	return func(call *runner.Call) any { return spec.Fill(value, l.Lookup(call)) }
}

// Args returns a new copy of a call's arguments.
func Args(call *runner.Call) map[string]any {
	decoded, _ := schema.Decode(call.Args) // the runner has checked them
	args, _ := decoded.(map[string]any)
	return args
}
