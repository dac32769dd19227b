package spec

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/compose/compose/internal/yamltree"
)

// Unmarshal reads YAML or JSON data, such as answers or inputs, into the value
// that v points to, as strictly as a config but with no substitution. The name
// is for its error, which is [Problems].
//
// JSON that goes into a [json.RawMessage] is checked and copied, and costs no
// memory for each of its values.
func Unmarshal(name string, data []byte, v any) error {
	target := reflect.ValueOf(v).Elem()
	node, err := yamltree.ParseLevels(name, data, levelsOf(target.Type(), nil))
	if err != nil {
		return problemsOf(name, err)
	}
	d := newDecoder(new(findings), newOptions(nil), nil)
	d.verbatim = true
	d.decode(place{pos: node.Pos, node: node}, target, rules{})
	return d.problems.sorted().Err()
}

// levelsOf returns how many levels of a tree the decoder looks at to fill a
// type, which stands inside the outer ones.
func levelsOf(t reflect.Type, outer []reflect.Type) int {
	switch {
	case t == reflect.TypeFor[json.RawMessage](), isScalar(t):
		return 1
	case t == reflect.TypeFor[Schema](), t.Kind() == reflect.Interface, slices.Contains(outer, t):
		return yamltree.AllLevels
	}
	outer = append(outer, t)
	inner := 0
	switch t.Kind() {
	case reflect.Pointer:
		return levelsOf(t.Elem(), outer)
	case reflect.Slice, reflect.Map:
		inner = levelsOf(t.Elem(), outer)
	case reflect.Struct:
		for _, f := range fieldsOf(t) {
			inner = max(inner, levelsOf(f.typ, outer))
		}
	}
	return 1 + inner
}
