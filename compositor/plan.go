package compositor

import (
	"errors"
	"io"
	"reflect"
	"slices"

	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/spec"
)

// A Plan is a checked and wired spec. It is immutable, and any number of runs
// may use it at once.
type Plan struct {
	Spec     spec.Spec // with the defaults of its limits filled in
	Inputs   spec.Inputs
	Layers   []*Layer // as the spec orders them
	Warnings spec.Problems
	Secrets  []string // values that must appear in no output
	Files    []string // what the spec is made of or runs

	order     []*Layer // dependencies first
	children  []*Plan
	documents DocumentReader

	secretsByVariable map[string][]string
}

// SecretVariablesIn names the variables whose secret values occur in a text, in
// alphabetical order. It lets a warning say why a text was masked.
func (p *Plan) SecretVariablesIn(text string) []string {
	var names []string
	for name, secrets := range p.secretsByVariable {
		if secret.Set(secrets).Redact(text) != text {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// A Layer is one part of a [Plan].
type Layer struct {
	Name string
	Type *Type
	Deps map[string]*Layer // by slot
	// Value is what the type's constructor returned.
	Value any
	// Digest changes when the config, or a file that it names, does.
	Digest string
	// Variables are the [spec.Source.Variables] of its config, which Digest does not cover.
	Variables []string

	declared *spec.Layer
}

// At returns the place of the layer in its spec, or of the given keys in it.
func (l *Layer) At(keys ...string) spec.Place { return l.declared.At(keys...) }

// Provides reports whether a layer's value is a T. It also knows for a layer
// whose config was too wrong to build.
func Provides[T any](l *Layer) bool { return l.provides(reflect.TypeFor[T]()) }

func (l *Layer) provides(want reflect.Type) bool {
	if l.Type != nil && l.Type.value.AssignableTo(want) {
		return true
	}
	// A constructor that is declared to return an interface may return more than that.
	return l.Value != nil && reflect.TypeOf(l.Value).AssignableTo(want)
}

// Layer returns the layer with the given name, or nil.
func (p *Plan) Layer(name string) *Layer {
	for _, l := range p.Layers {
		if l.Name == name {
			return l
		}
	}
	return nil
}

// Children returns the plans of the specs that this one names.
func (p *Plan) Children() []*Plan { return slices.Clone(p.children) }

// Close releases what the layers hold between runs: it closes each value that
// is an [io.Closer], dependencies last.
func (p *Plan) Close() error {
	var errs []error
	for _, child := range p.children {
		errs = append(errs, child.Close())
	}
	for _, l := range slices.Backward(p.order) {
		if closer, ok := l.Value.(io.Closer); ok {
			errs = append(errs, l.call(closer.Close))
		}
	}
	return errors.Join(errs...)
}

// An Explainer is a layer's value that tells a person what it will do.
type Explainer interface {
	// Explain is called on a resolved plan, outside any run, as by "compose explain". It must
	// have no side effect, and must be safe for concurrent use. It cannot fail: what it cannot
	// find out, it leaves out or mentions in a note.
	Explain() Explanation
}

// An Explanation is what a person should know of a layer before running it.
type Explanation struct {
	Hosts []string // that it will contact
	Notes []string
}

// A Build is what a constructor is given beside its config.
type Build struct {
	*spec.Source
	// Name is the layer's.
	Name string

	layer    *Layer
	resolver *resolver
}

// Dep returns the value of the layer bound to a slot, or nil.
func (b *Build) Dep(slot string) any {
	if dep := b.layer.Deps[slot]; dep != nil {
		return dep.Value
	}
	return nil
}

// Plan resolves the spec that a field of the config names, with the same
// registry. Its mistakes count as this spec's, and it closes with this plan.
// The result is nil if the spec cannot be read.
func (b *Build) Plan(path *string) *Plan {
	s := b.ReadSpec(path)
	if s == nil {
		return nil
	}
	child := resolve(s, b.resolver.registry)
	b.resolver.Adopt(child.Checker)
	b.resolver.plan.children = append(b.resolver.plan.children, child.plan)
	// A change in the other spec is a change in this layer.
	for _, l := range child.plan.Layers {
		b.layer.Digest += l.Name + l.Digest
	}
	return child.plan
}
