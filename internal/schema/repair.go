package schema

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/tidwall/gjson"
)

// Repair validates a value that a model wrote, and first corrects the mistakes
// that have only one meaning: null for an optional property that does not take
// null, and a number, a boolean, null, an array or an object written as text
// where the schema takes no free text.
//
// The result is valid, and a valid v is returned as it is. The error lists only
// what could not be corrected. Repair never writes to v.
func (s *Schema) Repair(v any) (any, error) {
	if s.flat.accepts(v) {
		return v, nil
	}
	own := s.borrow()
	defer s.release(own)
	if own.compiled.Validate(v) == nil && own.undecided() == nil {
		return v, nil
	}
	v = repair(own.compiled, v, position{})
	if err := own.validate(v); err != nil {
		return nil, err
	}
	return v, nil
}

// A position says where in a value a repair is.
type position struct {
	depth int
	// entered has the schemas that are being applied to the value here. The
	// compiler does not find every loop of references.
	entered []*jsonschema.Schema
}

func (p position) inner() position { return position{depth: p.depth + 1} }

func accepts(s *jsonschema.Schema, v any) bool { return s.Validate(v) == nil }

// repair returns v with what it can correct for s, which may still refuse it.
func repair(s *jsonschema.Schema, v any, at position) any {
	if s == nil || slices.Contains(at.entered, s) {
		return v
	}
	at.entered = append(slices.Clip(at.entered), s)

	if text, ok := v.(string); ok {
		v = unquote(s, text, at.depth)
	}
	switch container := v.(type) {
	case map[string]any:
		v = repairObject(s, container, at)
	case []any:
		v = repairArray(s, container, at)
	}
	for _, part := range append([]*jsonschema.Schema{s.Ref, s.DynamicRef, s.RecursiveRef}, s.AllOf...) {
		v = repair(part, v, at)
	}
	v = repairChoice(s.AnyOf, v, at)
	v = repairChoice(s.OneOf, v, at)

	if object, ok := v.(map[string]any); ok {
		dependents := dependentSchemas(s)
		for _, name := range slices.Sorted(maps.Keys(dependents)) {
			if _, given := object[name]; given {
				v = repair(dependents[name], v, at)
			}
		}
	}
	if s.If == nil {
		return v
	}
	if accepts(s.If, v) {
		return repair(s.Then, v, at)
	}
	return repair(s.Else, v, at)
}

func repairObject(s *jsonschema.Schema, object map[string]any, at position) map[string]any {
	repaired := maps.Clone(object)
	for key, member := range object {
		leftOut := false
		for _, inner := range schemasOfKey(s, key) {
			leftOut = leftOut || member == nil && !accepts(inner, nil)
			member = repair(inner, member, at.inner())
		}
		repaired[key] = member
		if leftOut && !slices.Contains(s.Required, key) {
			delete(repaired, key)
		}
	}
	return repaired
}

func repairArray(s *jsonschema.Schema, array []any, at position) []any {
	first, rest := itemSchemas(s)
	repaired := make([]any, len(array))
	for i, item := range array {
		inner := rest
		if i < len(first) {
			inner = first[i]
		}
		repaired[i] = repair(inner, item, at.inner())
	}
	return repaired
}

// repairChoice repairs an object or an array that fits no branch of an anyOf or
// a oneOf, provided that all the branches that can repair it agree.
func repairChoice(branches []*jsonschema.Schema, v any, at position) any {
	kind := KindOf(v)
	if kind != "object" && kind != "array" { // unquote has seen all the branches at once
		return v
	}
	if slices.ContainsFunc(branches, func(branch *jsonschema.Schema) bool { return accepts(branch, v) }) {
		return v
	}
	var chosen any
	for _, branch := range branches {
		candidate := repair(branch, v, at)
		if !accepts(branch, candidate) {
			continue
		}
		if chosen != nil && !reflect.DeepEqual(chosen, candidate) {
			return v
		}
		chosen = candidate
	}
	if chosen == nil {
		return v
	}
	return chosen
}

// unquote returns the value that a text spells if s wants such a value and has
// no place for the text. Otherwise it returns the text.
func unquote(s *jsonschema.Schema, text string, depth int) any {
	var wanted []string
	for _, part := range partsOf(s) {
		listed := listedValues(part)
		if len(listed) == 0 && slices.Contains(part.Types, "string") {
			return text
		}
		wanted = append(wanted, part.Types...)
		for _, value := range listed {
			wanted = append(wanted, KindOf(value))
		}
	}
	spelling := strings.TrimSpace(text)
	if strings.EqualFold(spelling, "true") || strings.EqualFold(spelling, "false") {
		spelling = strings.ToLower(spelling)
	}
	if len(wanted) == 0 || !json.Valid([]byte(spelling)) || accepts(s, text) {
		return text
	}
	value, err := decode(gjson.Parse(spelling), depth)
	kind := KindOf(value)
	if err != nil || kind == "string" {
		return text
	}
	if slices.Contains(wanted, kind) {
		return value
	}
	// "5.0" is 5, but "5.000" may be five thousand.
	digits := strings.TrimSuffix(spelling, ".0")
	if kind == "number" && slices.Contains(wanted, "integer") && !strings.ContainsAny(digits, ".eE") {
		return json.Number(digits)
	}
	return text
}
