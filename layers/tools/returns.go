package tools

import (
	"encoding"
	"encoding/json"
	"reflect"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// anyValue is the schema of JSON whose shape is not known.
const anyValue = `{}`

// returnsOf gives the schema of a function's results, or nil if they may be text.
func returnsOf[Out any]() (returns json.RawMessage) {
	t := reflect.TypeFor[Out]()
	if t == reflect.TypeFor[string]() || t == reflect.TypeFor[runner.ToolResult]() || t.Kind() == reflect.Interface {
		return nil
	}
	if writesOtherwise(t, map[reflect.Type]bool{}) {
		return json.RawMessage(anyValue)
	}
	// Some types that encode well have no schema, such as one that contains itself.
	defer func() {
		if recover() != nil {
			returns = json.RawMessage(anyValue)
		}
	}()
	return json.RawMessage(spec.SchemaFor[Out]())
}

// writesOtherwise reports whether t, or a type inside it, has a method to write
// itself and none to read itself. [spec.SchemaFor] describes what a type reads,
// which then says nothing of what it writes.
func writesOtherwise(t reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[t] {
		return false
	}
	seen[t] = true
	if implements[json.Marshaler](t) || implements[encoding.TextMarshaler](t) {
		return !implements[json.Unmarshaler](t) && !implements[encoding.TextUnmarshaler](t)
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return writesOtherwise(t.Elem(), seen)
	case reflect.Struct:
		for _, field := range reflect.VisibleFields(t) {
			if field.IsExported() && writesOtherwise(field.Type, seen) {
				return true
			}
		}
	}
	return false
}

// implements reports whether a pointer to t has the methods of the interface I.
func implements[I any](t reflect.Type) bool {
	return reflect.PointerTo(t).Implements(reflect.TypeFor[I]())
}
