package schema

import (
	"encoding/json"
	"slices"
)

// A flat is a short cut for what most tools take: an object of strings, numbers and
// booleans. It accepts only what the library would, and leaves all else to it.
//
// The library needs 6 KB of stack for each level of a value. That doubles the
// stack of a run, which then keeps it.
type flat struct {
	required []any
	members  map[string]scalar // only the properties that a scalar describes in full
}

// A scalar is a schema that has a type, maybe an enum, and no other rule.
type scalar struct {
	kind string
	enum []any // nil if it has none
}

// flatOf takes a decoded schema that has compiled. It returns nil unless that is the
// schema of an object, with rules only about its keys and their values.
func flatOf(root any) *flat {
	object, _ := root.(map[string]any)
	if object["type"] != "object" || !hasOnlyRules(object, "type", "properties", "required", "additionalProperties") {
		return nil
	}
	f := &flat{members: map[string]scalar{}}
	f.required, _ = object["required"].([]any)
	properties, _ := object["properties"].(map[string]any)
	for name, property := range properties {
		member, _ := property.(map[string]any)
		kind, hasOneType := member["type"].(string)
		if hasOneType && hasOnlyRules(member, "type", "enum") {
			enum, _ := member["enum"].([]any)
			f.members[name] = scalar{kind: kind, enum: enum}
		}
	}
	return f
}

// hasOnlyRules reports whether a schema has no keywords but the given ones and annotations.
func hasOnlyRules(schema map[string]any, rules ...string) bool {
	for keyword := range schema {
		isAnnotation := keyword == "description" || keyword == "title" || keyword == "default"
		if !isAnnotation && !slices.Contains(rules, keyword) {
			return false
		}
	}
	return true
}

// accepts reports whether v is sure to be valid. A nil flat accepts nothing.
func (f *flat) accepts(v any) bool {
	object, isObject := v.(map[string]any)
	if f == nil || !isObject {
		return false
	}
	for _, name := range f.required {
		key, _ := name.(string)
		if _, isPresent := object[key]; !isPresent {
			return false
		}
	}
	for key, value := range object {
		if !f.members[key].accepts(value) {
			return false
		}
	}
	return true
}

func (s scalar) accepts(v any) bool {
	switch value := v.(type) {
	case string:
		return s.kind == "string" && (s.enum == nil || slices.Contains(s.enum, v))
	case bool:
		return s.kind == "boolean" && s.enum == nil
	case json.Number:
		_, err := value.Int64()
		return (s.kind == "number" || s.kind == "integer" && err == nil) && s.enum == nil
	}
	return false
}
