package runcontext

import (
	"slices"
	"strings"

	"github.com/compose/compose/spec"
)

// NamesFixedBy returns the names of the values that follow from some references: those that
// they name, and those that are made of nothing but the inputs that they hold. The name of a
// value within an object is dotted.
//
// So with the values user: ${inputs.id} and org: ${inputs.org}, either of ${context.user} and
// ${inputs.id} determines user, and not org.
func (v *Values) NamesFixedBy(refs []spec.Ref) []string {
	if v == nil {
		return nil
	}
	var names []string
	var known []spec.Ref
	for _, ref := range refs {
		if ref.Scope != "context" {
			known = append(known, ref)
			continue
		}
		names = append(names, ref.Name)
		known = append(known, spec.RefsIn(ref.In(v.templates))...)
	}
	return append(names, madeOf(v.templates, known, "")...)
}

// madeOf returns the names of the templates that have references, and only known ones.
func madeOf(templates map[string]any, known []spec.Ref, prefix string) []string {
	isUnknown := func(ref spec.Ref) bool {
		return !slices.ContainsFunc(known, func(k spec.Ref) bool { return holds(k, ref) })
	}
	var names []string
	for name, template := range templates {
		refs := spec.RefsIn(template)
		if len(refs) > 0 && !slices.ContainsFunc(refs, isUnknown) {
			names = append(names, prefix+name)
		}
		if object, ok := template.(map[string]any); ok {
			names = append(names, madeOf(object, known, prefix+name+".")...)
		}
	}
	return names
}

// holds reports whether inner is outer, or a field within it.
func holds(outer, inner spec.Ref) bool {
	return outer.Scope == inner.Scope && strings.HasPrefix(inner.Name+".", outer.Name+".")
}
