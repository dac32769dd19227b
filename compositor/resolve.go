package compositor

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/spec"
)

const maxLayers = 500

// Resolve checks a spec against the types of a registry and builds its layers.
// It has no side effect. Its error is [spec.Problems], with every mistake.
func Resolve(s *spec.Spec, registry Registry) (*Plan, error) {
	r := resolve(s, registry)
	if err := r.plan.Warnings.Err(); err != nil {
		_ = r.plan.Close() // nothing has been opened
		return nil, err
	}
	return r.plan, nil
}

type resolver struct {
	*spec.Checker
	registry Registry
	plan     *Plan
	unusable map[*Layer]bool         // a slot of it is wrong, so it is not built
	sources  map[*Layer]*spec.Source // of the layers that are built
}

func resolve(s *spec.Spec, registry Registry) *resolver {
	r := &resolver{Checker: spec.Check(s), registry: registry, unusable: map[*Layer]bool{}, sources: map[*Layer]*spec.Source{}}
	r.plan = &Plan{Spec: r.Spec, Inputs: r.Inputs, documents: registry.documents}
	if len(r.Spec.Layers) > maxLayers {
		r.Errorf(r.At("layers"), "a spec may have at most %d layers", maxLayers)
		r.plan.Warnings = r.Problems()
		return r
	}
	for i := range r.Spec.Layers {
		r.declare(&r.Spec.Layers[i])
	}
	for _, l := range r.plan.Layers {
		r.bind(l)
	}
	for _, l := range r.plan.Layers {
		r.sort(l, nil)
	}
	for _, l := range r.plan.order {
		r.build(l)
	}
	for l, source := range r.sources {
		l.Variables = source.Variables(nil)
		// So far l.Digest holds only what Build.Plan has added for other specs.
	}
	for name := range r.Spec.OnExit.Layers {
		if r.plan.Layer(name) == nil {
			r.Errorf(r.At("on_exit", "layers", name), "unknown layer %q%s", name, text.Hint(name, r.layerNames()))
		}
	}
	for _, name := range registry.names() {
		if check := registry.types[name].Check; check != nil {
			check(r.plan, r.Checker)
		}
	}
	r.plan.Warnings = r.Problems()
	r.plan.Secrets = r.Secrets()
	r.plan.secretsByVariable = r.SecretsByVariable()
	r.plan.Files = r.Files()
	return r
}

// isLayerName uses no pattern, since one with Unicode's classes is slow to compile.
func isLayerName(name string) bool {
	for i, r := range name {
		mayFollow := unicode.IsNumber(r) || strings.ContainsRune("_.-", r)
		allowed := unicode.IsLetter(r) || i > 0 && mayFollow
		if !allowed {
			return false
		}
	}
	return name != "" && text.Head(name, 64) == name
}

// declare gives a layer its type and its name.
func (r *resolver) declare(declared *spec.Layer) {
	l := &Layer{Name: declared.Name, Type: r.typeOf(declared), declared: declared, Deps: map[string]*Layer{}}
	if l.Type == nil {
		if l.Name != "" { // so that what refers to it is not wrong as well
			r.plan.Layers = append(r.plan.Layers, l)
		}
		return
	}
	if l.Name == "" {
		l.Name = l.Type.DefaultName
	}
	r.checkName(l)
	twin := r.plan.Layer(l.Name)
	switch {
	case twin == nil:
		r.plan.Layers = append(r.plan.Layers, l)
	case declared.Overrides(twin.declared):
		*twin = *l
	default:
		advice := "give one of them another name"
		if l.Type.Single {
			advice = "a spec can have only one " + l.Type.Name + " layer"
		}
		owner := twin.At().Path
		if twin.At().File != l.At().File {
			owner += " in " + twin.At().File
		}
		r.Errorf(l.At("name"), "the name %q is already taken by %s; %s", l.Name, owner, advice)
		// The layer is left out, but the mistakes in its config are still reported.
		r.Decode(declared, reflect.New(l.Type.config).Interface())
	}
}

// typeOf looks up a layer's type. A misspelt one is reported and then read as
// what was meant, so that the rest of the layer is checked too.
func (r *resolver) typeOf(declared *spec.Layer) *Type {
	name := declared.Type
	if t := r.registry.types[name]; t != nil {
		return t
	}
	if name == "" && declared.At().Line > 0 { // reported when the file was read
		return nil
	}
	names := r.registry.names()
	if len(names) == 0 {
		r.Errorf(declared.At("type"), "unknown type %q; the registry is empty", name)
		return nil
	}
	r.Errorf(declared.At("type"), "unknown type %q%s", name, text.Hint(name, names))
	return r.registry.types[text.Closest(name, names)]
}

func (r *resolver) checkName(l *Layer) {
	if !isLayerName(l.Name) {
		r.Errorf(l.At("name"), "a name starts with a letter and has up to 64 letters, digits, _, . or -")
	}
	if l.Type.Single && l.Name != l.Type.DefaultName {
		r.Errorf(l.At("name"), "a spec has at most one %s layer, and its name is %q; remove this name", l.Type.Name, l.Type.DefaultName)
	}
	for _, t := range r.registry.types {
		if t.Reserved && t != l.Type && t.DefaultName == l.Name {
			r.Errorf(l.At("name"), "the name %q is reserved for a layer of type %s", l.Name, t.Name)
		}
	}
}

func (r *resolver) layerNames() []string {
	names := make([]string, len(r.plan.Layers))
	for i, l := range r.plan.Layers {
		names[i] = l.Name
	}
	return names
}

// bind fills a layer's slots.
func (r *resolver) bind(l *Layer) {
	if l.Type == nil {
		return
	}
	var slots []string
	for _, slot := range l.Type.Slots {
		slots = append(slots, slot.Name)
		if !r.bindSlot(l, slot) {
			r.unusable[l] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(l.declared.Deps)) {
		if !slices.Contains(slots, name) {
			r.Errorf(l.At("deps", name), "the type %s has no slot %q%s", l.Type.Name, name, text.Hint(name, slots))
		}
	}
}

// bindSlot fills one slot, and reports whether the layer can be built with the result.
func (r *resolver) bindSlot(l *Layer, slot Slot) bool {
	var fitting []string
	for _, other := range r.plan.Layers {
		if other != l && other.provides(slot.Accepts) {
			fitting = append(fitting, other.Name)
		}
	}
	at := l.At("deps", slot.Name)
	name, given := l.declared.Deps[slot.Name]
	if !given {
		switch {
		case slot.Auto && len(fitting) == 1:
			name = fitting[0]
		case len(fitting) > 0 && (slot.Auto || slot.Required):
			r.Errorf(at, "say which layer fills the slot %q: %s", slot.Name, strings.Join(fitting, " or "))
			return false
		case slot.Required:
			r.Errorf(at, "the slot %q is required and no layer fits it; add one", slot.Name)
			return false
		default:
			return true // the slot stays empty
		}
	}
	dep := r.plan.Layer(name)
	switch {
	case dep == nil:
		r.Errorf(at, "unknown layer %q%s", name, text.Hint(name, fitting))
		return false
	case dep.Type == nil:
		return false // its unknown type has been reported
	case !dep.provides(slot.Accepts):
		r.Errorf(at, "the layer %q is of type %s, which does not fit the slot %q%s", name, dep.Type.Name, slot.Name, text.Hint("", fitting))
		return false
	}
	l.Deps[slot.Name] = dep
	return true
}

// sort appends l to the plan's order, after its dependencies.
func (r *resolver) sort(l *Layer, path []string) {
	if l.Type == nil || slices.Contains(r.plan.order, l) {
		return
	}
	path = append(path, l.Name)
	for _, slot := range slices.Sorted(maps.Keys(l.Deps)) {
		dep := l.Deps[slot]
		if start := slices.Index(path, dep.Name); start >= 0 {
			r.Errorf(l.At("deps", slot), "the layers form a cycle: %s -> %s", strings.Join(path[start:], " -> "), dep.Name)
			r.unusable[l] = true
			continue
		}
		r.sort(dep, path)
	}
	r.plan.order = append(r.plan.order, l)
}

// build reads a layer's config and, if all that it rests on is sound, calls its constructor.
func (r *resolver) build(l *Layer) {
	config := reflect.New(l.Type.config).Interface()
	source, sound := r.Decode(l.declared, config)
	for _, dep := range l.Deps {
		sound = sound && dep.Value != nil
	}
	if !sound || r.unusable[l] {
		return
	}
	value, err := l.Type.build(&Build{Source: source, Name: l.Name, layer: l, resolver: r}, config)
	if err != nil {
		source.Errorf(nil, "%v", err)
		return
	}
	r.sources[l] = source
	sum := sha256.Sum256([]byte(l.Digest + source.Digest(nil)))
	l.Value = value
	l.Digest = hex.EncodeToString(sum[:12])
}
