package schema

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// This file reads a compiled schema in the same way whatever its draft.

// maxParts bounds partsOf, since references can form a loop.
const maxParts = 256

// KindOf names the JSON type of a value that came from [Decode]. An integer is a "number".
func KindOf(v any) string {
	switch v.(type) {
	case json.Number:
		return "number"
	case string:
		return "string"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	case bool:
		return "boolean"
	}
	return "null"
}

// partsOf lists s and the schemas that it applies to the same value through
// $ref, allOf, anyOf and oneOf.
func partsOf(s *jsonschema.Schema) []*jsonschema.Schema {
	parts := []*jsonschema.Schema{s}
	for i := 0; i < len(parts) && len(parts) < maxParts; i++ {
		part := parts[i]
		if part.Ref != nil {
			parts = append(parts, part.Ref)
		}
		parts = append(parts, part.AllOf...)
		parts = append(parts, part.AnyOf...)
		parts = append(parts, part.OneOf...)
	}
	return parts
}

func typesOf(s *jsonschema.Schema) []string {
	var types []string
	for _, part := range partsOf(s) {
		types = append(types, part.Types...)
	}
	return types
}

// listedValues returns the values of const and enum.
func listedValues(s *jsonschema.Schema) []any { return slices.Concat(s.Constant, s.Enum) }

// itemSchemas returns the schemas of an array's first items, and the schema of
// the rest, which may be nil.
func itemSchemas(s *jsonschema.Schema) (first []*jsonschema.Schema, rest *jsonschema.Schema) {
	switch items := s.Items.(type) {
	case *jsonschema.Schema:
		return nil, items
	case []*jsonschema.Schema:
		return items, asSchema(s.AdditionalItems)
	}
	return s.PrefixItems, s.Items2020
}

// The library keeps the boolean of additionalProperties and additionalItems as
// a bool. These stand for it.
var (
	anything = booleanSchema(true)
	nothing  = booleanSchema(false)
)

func booleanSchema(valid bool) *jsonschema.Schema {
	return &jsonschema.Schema{Always: &valid}
}

func asSchema(keyword any) *jsonschema.Schema {
	switch keyword {
	case true:
		return anything
	case false:
		return nothing
	}
	s, _ := keyword.(*jsonschema.Schema)
	return s
}

// schemasOfKey lists the schemas that describe one member of an object. A key
// that is merely forbidden has none.
func schemasOfKey(s *jsonschema.Schema, key string) []*jsonschema.Schema {
	found := extensionOf(s).schemasOfKey(key)
	for pattern, inner := range s.PatternProperties {
		if pattern.MatchString(key) {
			found = append(found, inner)
		}
	}
	slices.SortFunc(found, func(a, b *jsonschema.Schema) int { return strings.Compare(a.Location, b.Location) })
	inner := s.Properties[key]
	if inner != nil {
		found = append(found, inner)
	}
	additional := additionalOf(s)
	if len(found) == 0 && additional != nil && additional != anything && additional != nothing {
		found = append(found, additional)
	}
	return found
}

// dependentSchemas gives the schema that an object must fit if it has a key.
func dependentSchemas(s *jsonschema.Schema) map[string]*jsonschema.Schema {
	found := map[string]*jsonschema.Schema{}
	maps.Copy(found, s.DependentSchemas)
	for name, dependency := range s.Dependencies {
		if inner, ok := dependency.(*jsonschema.Schema); ok {
			found[name] = inner
		}
	}
	return found
}

// dependentNames gives the keys that an object must have if it has a key.
func dependentNames(s *jsonschema.Schema) map[string][]string {
	found := map[string][]string{}
	maps.Copy(found, s.DependentRequired)
	for name, dependency := range s.Dependencies {
		if others, ok := dependency.([]string); ok {
			found[name] = slices.Concat(found[name], others)
		}
	}
	return found
}

// requiredParts lists s and the schemas that a value must also fit, through $ref and allOf.
func requiredParts(s *jsonschema.Schema) []*jsonschema.Schema {
	parts := []*jsonschema.Schema{s}
	for i := 0; i < len(parts) && len(parts) < maxParts; i++ {
		if parts[i].Ref != nil {
			parts = append(parts, parts[i].Ref)
		}
		parts = append(parts, parts[i].AllOf...)
	}
	return parts
}

// statedKinds lists the types that s and its required parts state, with
// "number" for "integer".
func statedKinds(s *jsonschema.Schema) []string {
	var kinds []string
	for _, part := range requiredParts(s) {
		for _, name := range part.Types {
			kinds = append(kinds, strings.Replace(name, "integer", "number", 1))
		}
	}
	return kinds
}

// kindsOfKeywords lists the types that the keywords of s itself are about, as
// "maximum" is about numbers. The library has -1 for a bound that is not given.
func kindsOfKeywords(s *jsonschema.Schema) []string {
	var kinds []string
	if cmp.Or(s.Minimum, s.Maximum, s.ExclusiveMinimum, s.ExclusiveMaximum, s.MultipleOf) != nil {
		kinds = append(kinds, "number")
	}
	if s.Pattern != nil || s.Format != "" || s.MinLength >= 0 || s.MaxLength >= 0 {
		kinds = append(kinds, "string")
	}
	first, rest := itemSchemas(s)
	hasItems := len(first) > 0 || cmp.Or(rest, s.Contains, s.UnevaluatedItems) != nil
	if hasItems || s.MinItems >= 0 || s.MaxItems >= 0 || s.UniqueItems {
		kinds = append(kinds, "array")
	}
	names := len(s.Properties) + len(s.PatternProperties) + len(s.Required) + len(s.Dependencies) + len(s.DependentRequired) + len(s.DependentSchemas)
	hasOthers := s.AdditionalProperties != nil || extensionOf(s).properties != nil || cmp.Or(s.PropertyNames, s.UnevaluatedProperties) != nil
	if names > 0 || hasOthers || s.MinProperties >= 0 || s.MaxProperties >= 0 {
		kinds = append(kinds, "object")
	}
	return kinds
}
