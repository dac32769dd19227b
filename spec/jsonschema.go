package spec

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/internal/yamltree"
)

// ConfigSchema returns the JSON Schema of a config struct, from the tags that
// [Checker.Decode] describes. A struct that can hold itself is described once,
// under "$defs". If the result becomes part of another schema, those belong at its root.
func ConfigSchema(config reflect.Type) map[string]any {
	defs := definitions{}
	described := defs.describe(config, rules{})
	if len(defs) > 0 {
		described["$defs"] = map[string]any(defs)
	}
	return described
}

// definitions has the schemas of the structs that can hold themselves, by their Go names.
type definitions map[string]any

// FileSchema returns the JSON Schema of a spec's file, with any type and config
// allowed in its layers.
func FileSchema() map[string]any { return ConfigSchema(reflect.TypeFor[file]()) }

func (defs definitions) describe(t reflect.Type, r rules) map[string]any {
	switch t {
	case reflect.TypeFor[json.RawMessage](), reflect.TypeFor[any]():
		return map[string]any{}
	case reflect.TypeFor[Schema]():
		return map[string]any{"type": []string{"object", "boolean"}}
	case reflect.TypeFor[Duration]():
		return map[string]any{"type": []string{"string", "number"}}
	case reflect.TypeFor[decimal.Decimal]():
		return describeScalar("number", r)
	}
	switch t.Kind() {
	case reflect.Pointer:
		return defs.describe(t.Elem(), r)
	case reflect.Bool:
		return describeScalar("boolean", r)
	case reflect.Int, reflect.Int64:
		return describeScalar("integer", r)
	case reflect.Float64:
		return describeScalar("number", r)
	case reflect.Map:
		return map[string]any{"type": "object", "additionalProperties": defs.describe(t.Elem(), r)}
	case reflect.Slice:
		described := map[string]any{"type": "array", "items": defs.describe(t.Elem(), r)}
		if r.oneOrMany {
			described["type"] = []string{"array", "string"}
		}
		return described
	}
	if !isScalar(t) && holds(t, t, map[reflect.Type]bool{}) {
		return defs.refer(t)
	}
	if !isScalar(t) {
		return defs.describeStruct(t)
	}
	if len(r.enum) > 0 {
		return map[string]any{"anyOf": []any{map[string]any{"enum": r.enum}, map[string]any{"type": "string", "pattern": variablePattern}}}
	}
	return map[string]any{"type": []string{"string", "number", "boolean"}} // any scalar reads as its text
}

// refer returns a reference to a struct's definition, which it adds if need be.
func (defs definitions) refer(t reflect.Type) map[string]any {
	name := t.String()
	if _, started := defs[name]; !started {
		defs[name] = nil
		defs[name] = defs.describeStruct(t)
	}
	return map[string]any{"$ref": "#/$defs/" + name}
}

// holds reports whether a value of the type outer can have an inner in it, at any depth.
func holds(outer, inner reflect.Type, seen map[reflect.Type]bool) bool {
	if seen[outer] {
		return false
	}
	seen[outer] = true
	switch outer.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return outer.Elem() == inner || holds(outer.Elem(), inner, seen)
	case reflect.Struct:
		return slices.ContainsFunc(fieldsOf(outer), func(f field) bool {
			return f.typ == inner || holds(f.typ, inner, seen)
		})
	}
	return false
}

const variablePattern = `\$\{env\.`

// describeScalar also allows a variable in the value's place.
func describeScalar(name string, r rules) map[string]any {
	described := map[string]any{"type": []string{name, "string"}, "pattern": variablePattern}
	switch name {
	case "boolean":
		described["pattern"] = variablePattern + "|^(yes|no|on|off)$"
	case "number":
		described["pattern"] = variablePattern + "|^[0-9.]+$"
	}
	if r.min != "" {
		described["minimum"] = json.Number(r.min)
	}
	if r.max != "" {
		described["maximum"] = json.Number(r.max)
	}
	return described
}

func (defs definitions) describeStruct(t reflect.Type) map[string]any {
	properties := map[string]any{}
	described := map[string]any{
		"type": "object", "properties": properties,
		"patternProperties": map[string]any{"^x-": true}, "additionalProperties": false,
	}
	var required []string
	for _, f := range fieldsOf(t) {
		property := defs.describe(f.typ, f.rules)
		properties[f.key] = property
		if f.doc != "" {
			property["description"] = f.doc
		}
		if f.fallback != "" {
			property["default"] = yamltree.Literal(f.fallback, true)
		}
		if f.required {
			required = append(required, f.key)
			described["required"] = required
		}
	}
	return described
}
