// Package compositor checks and wires the layers of a spec. It knows nothing
// about models.
//
// A layer's life has three moments. [Resolve] builds its value, once for a spec
// and with no side effect. [Plan.Enter] starts it for one run, dependencies
// first. [Composition.Exit] ends it, in reverse order and whatever happened. A
// layer takes part in the later two by implementing [StateChecker], [Enterer],
// [Saver], [Exiter], [Deleter] or [io.Closer]; each is optional.
package compositor

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/compose/compose/spec"
)

// A Type is a kind of layer. Make one with [Define].
type Type struct {
	Name  string
	Doc   string
	Slots []Slot
	// StateVersion numbers the format of the state that the type's layers save.
	StateVersion int

	// DefaultName names a layer that gives no name. Default: Name.
	DefaultName string
	// Reserved keeps DefaultName from layers of other types.
	Reserved bool
	// Single allows no other name than DefaultName, and so one layer at most.
	Single bool

	// Check, if set, looks at the whole plan once its layers are built, even if
	// none is of this type. A layer that could not be built has a nil Value.
	Check func(*Plan, *spec.Checker)

	config, value reflect.Type
	build         func(b *Build, config any) (any, error)
}

// Define completes a type with its config struct C, whose tags are described
// at [spec.Checker.Decode], and its constructor.
//
// The constructor must have no side effect. Its value is shared by all runs of
// the plan. It reports each mistake with [spec.Source.Errorf] and goes on, or
// returns an error if it can make no value at all.
func Define[C, L any](t Type, build func(b *Build, config *C) (L, error)) Type {
	t.DefaultName = cmp.Or(t.DefaultName, t.Name)
	t.config = reflect.TypeFor[C]()
	t.value = reflect.TypeFor[L]()
	t.build = func(b *Build, config any) (any, error) { return build(b, config.(*C)) }
	return t
}

// A Slot is a dependency of a type, which a layer's deps bind to another layer.
type Slot struct {
	Name string
	Doc  string
	// Accepts is the interface or the type that the other layer's value must have.
	Accepts  reflect.Type
	Required bool
	// Auto binds the slot by itself when exactly one layer fits.
	Auto bool
}

// A Registry is an immutable set of types. The zero value is empty.
type Registry struct {
	types     map[string]*Type
	documents DocumentReader
}

// NewRegistry returns a registry of the given types.
func NewRegistry(types ...Type) Registry { return Registry{}.With(types...) }

// With returns r and the given types, which replace any of the same name.
func (r Registry) With(types ...Type) Registry {
	all := make(map[string]*Type, len(r.types)+len(types))
	maps.Copy(all, r.types)
	for _, t := range types {
		if t.build == nil {
			panic("compositor: the type " + t.Name + " was not made with Define")
		}
		all[t.Name] = &t
	}
	r.types = all
	return r
}

func (r Registry) names() []string { return slices.Sorted(maps.Keys(r.types)) }

// Schema returns the JSON Schema of a spec whose layers have r's types.
func (r Registry) Schema() map[string]any {
	var cases []any
	defs := map[string]any{}
	for _, name := range r.names() {
		t := r.types[name]
		slots := map[string]any{}
		for _, slot := range t.Slots {
			slots[slot.Name] = map[string]any{"type": "string", "description": slot.Doc}
		}
		config := spec.ConfigSchema(t.config)
		if own, ok := config["$defs"].(map[string]any); ok {
			maps.Copy(defs, own)
			delete(config, "$defs")
		}
		cases = append(cases, map[string]any{
			"if": map[string]any{"properties": map[string]any{"type": map[string]any{"const": name}}},
			"then": map[string]any{"description": t.Doc, "properties": map[string]any{
				"deps":   map[string]any{"properties": slots, "additionalProperties": false},
				"config": config,
			}},
		})
	}
	file := spec.FileSchema()
	file["$schema"] = "https://json-schema.org/draft/2020-12/schema"
	file["title"] = "compose spec"
	if len(defs) > 0 {
		file["$defs"] = defs
	}
	layer := descend(file, "properties", "layers", "items")
	layer["allOf"] = cases
	descend(layer, "properties", "type")["enum"] = r.names()
	return file
}

func descend(object map[string]any, keys ...string) map[string]any {
	for _, key := range keys {
		object = object[key].(map[string]any)
	}
	return object
}
