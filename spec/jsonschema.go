package spec

import (
	"encoding/json"
	"reflect"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/internal/yamltree"
)

// ConfigSchema returns the JSON Schema of a config struct, from the tags that
// [Checker.Decode] describes.
func ConfigSchema(config reflect.Type) map[string]any { return describe(config, rules{}) }

// FileSchema returns the JSON Schema of a spec's file, with any type and config
// allowed in its layers.
func FileSchema() map[string]any { return ConfigSchema(reflect.TypeFor[file]()) }

func describe(t reflect.Type, r rules) map[string]any {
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
		return describe(t.Elem(), r)
	case reflect.Bool:
		return describeScalar("boolean", r)
	case reflect.Int, reflect.Int64:
		return describeScalar("integer", r)
	case reflect.Float64:
		return describeScalar("number", r)
	case reflect.Map:
		return map[string]any{"type": "object", "additionalProperties": describe(t.Elem(), r)}
	case reflect.Slice:
		described := map[string]any{"type": "array", "items": describe(t.Elem(), r)}
		if r.oneOrMany {
			described["type"] = []string{"array", "string"}
		}
		return described
	}
	if !isScalar(t) {
		return describeStruct(t)
	}
	if len(r.enum) > 0 {
		return map[string]any{"anyOf": []any{map[string]any{"enum": r.enum}, map[string]any{"type": "string", "pattern": variablePattern}}}
	}
	return map[string]any{"type": []string{"string", "number", "boolean"}} // any scalar reads as its text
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

func describeStruct(t reflect.Type) map[string]any {
	properties := map[string]any{}
	described := map[string]any{
		"type": "object", "properties": properties,
		"patternProperties": map[string]any{"^x-": true}, "additionalProperties": false,
	}
	var required []string
	for _, f := range fieldsOf(t) {
		property := describe(f.typ, f.rules)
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
