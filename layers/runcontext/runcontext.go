// Package runcontext is the layer type "context": values such as a tenant or a
// user, which tools and events see and the model never does.
package runcontext

import (
	"maps"
	"reflect"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Config is a context layer's config.
type Config struct {
	Values map[string]any `json:"values,omitempty" refs:"inputs,caller" doc:"Values that tools read as ${context.KEY} and that a run's first event carries. ${caller.name} and ${caller.tenant} are those of whoever started the session."`
}

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{Name: "context", Doc: "Who a run is for. Never shown to the model."}, build)
}

// Values is a context layer's value. A nil one stands for an unbound slot.
type Values struct {
	templates  map[string]any
	usesCaller bool
}

func build(_ *compositor.Build, config *Config) (*Values, error) {
	isCaller := func(ref spec.Ref) bool { return ref.Scope == "caller" }
	return &Values{templates: config.Values, usesCaller: slices.ContainsFunc(spec.RefsIn(config.Values), isCaller)}, nil
}

// UsesCaller implements [runner.CallerUser].
func (v *Values) UsesCaller() bool { return v != nil && v.usesCaller }

// Labels returns the values for a session with the given inputs.
func (v *Values) Labels(inputs map[string]any) map[string]any {
	if v == nil {
		return nil
	}
	lookup := func(ref spec.Ref) any {
		if ref.Scope != "caller" {
			return ref.In(inputs)
		}
		caller, _ := inputs[runner.CallerInput].(map[string]any)
		value, _ := caller[ref.Name].(string)
		return value
	}
	labels, _ := spec.Fill(v.templates, lookup).(map[string]any)
	return labels
}

// Slot returns the slot "context", for a type whose config can refer to one.
func Slot() compositor.Slot {
	return compositor.Slot{Name: "context", Doc: "The layer whose values ${context.KEY} reads.", Accepts: reflect.TypeFor[*Values](), Auto: true}
}

// Of returns the values that are bound to a layer's [Slot], or nil.
func Of(b *compositor.Build) *Values {
	values, _ := b.Dep("context").(*Values)
	return values
}

// Check reports each of a field's references to a key that v does not have.
func (v *Values) Check(b *compositor.Build, field any, refs []spec.Ref) {
	for _, ref := range refs {
		if ref.Scope != "context" {
			continue
		}
		switch {
		case v == nil:
			b.Errorf(field, "%s needs a layer of type context", ref)
		case !v.has(ref.Root()):
			b.Errorf(field, "%s is not among the context's values%s", ref, text.Hint(ref.Root(), slices.Collect(maps.Keys(v.templates))))
		}
	}
}

func (v *Values) has(key string) bool {
	_, ok := v.templates[key]
	return ok
}
