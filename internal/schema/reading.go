package schema

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// A reading is what a tool may take a value for, other than what it is.
type reading struct {
	value   any
	wrapped bool // it is a list of the one value that was given
}

// readingsFor lists the readings of v that a schema asks about. The types that
// a condition speaks of are the evidence for what its tool expects. A value
// that is itself a reading can only be rounded further.
func readingsFor(s *jsonschema.Schema, v any, reread bool) []reading {
	if reread && KindOf(v) != "number" {
		return nil
	}
	wanted := kindsOfKeywords(s)
	// A schema with keywords for the value's own type means them for that value.
	loosely := !slices.Contains(wanted, KindOf(v))
	listed := listedValues(s)
	if !slices.ContainsFunc(listed, func(value any) bool { return KindOf(value) == KindOf(v) }) {
		for _, value := range listed {
			wanted = append(wanted, KindOf(value))
		}
	}
	for _, part := range requiredParts(s) {
		if len(part.Types) > 0 && !hasType(v, part.Types) {
			wanted = append(wanted, part.Types...)
			// Every value can be written as text or put in a list, so a bare type,
			// as in an "if" that sorts values by type, would never be decided.
			loosely = !onlyType(s)
		}
	}
	return readings(v, wanted, loosely && !reread)
}

func hasType(v any, types []string) bool {
	if number, ok := v.(json.Number); ok && slices.Contains(types, "integer") && ratOf(number).IsInt() {
		return true
	}
	return slices.Contains(types, KindOf(v))
}

// onlyType reports whether a schema asks for a type and nothing else.
func onlyType(s *jsonschema.Schema) bool {
	return !slices.ContainsFunc(requiredParts(s), func(part *jsonschema.Schema) bool {
		hasLogic := len(part.AnyOf) > 0 || len(part.OneOf) > 0 || part.Not != nil || part.If != nil
		return hasLogic || len(listedValues(part)) > 0 || len(kindsOfKeywords(part)) > 0
	})
}

// readings lists what v may be taken for by a tool that wants one of some types.
// It may parse a text or round a number. If it converts loosely, it may also
// turn a value into text, a flag into a number or back, a value into a list,
// and a list, or a text that spells one, into one of its items at any depth.
func readings(v any, wanted []string, loosely bool) []reading {
	if len(wanted) == 0 || v == nil {
		return nil
	}
	values := conversions(v, wanted, loosely)

	if loosely && !slices.Contains(wanted, "array") {
		for _, item := range appendContents(nil, v) {
			values = append(values, item)
			values = append(values, conversions(item, wanted, loosely)...)
		}
	}
	var found []reading
	for _, value := range values {
		if hasType(value, wanted) {
			found = append(found, reading{value: value})
		}
	}
	_, isList := v.([]any)
	if loosely && !isList && slices.Contains(wanted, "array") {
		found = append(found, reading{value: []any{v}, wrapped: true})
	}
	return found
}

// appendContents appends what is inside a list at any depth. A text in JSON
// counts as the list, or the quoted text, that it spells.
func appendContents(found []any, v any) []any {
	items, _ := v.([]any)
	if text, isText := v.(string); isText {
		text = strings.TrimSpace(text)
		if !strings.HasPrefix(text, "[") && !strings.HasPrefix(text, `"`) {
			return found
		}
		spelled, err := Decode([]byte(text))
		if err != nil {
			return found
		}
		items = []any{spelled}
	}
	for _, item := range items {
		found = append(found, item)
		found = appendContents(found, item)
	}
	return found
}

// conversions lists what a text, a number or a boolean may be converted to.
func conversions(v any, wanted []string, loosely bool) []any {
	var values []any
	switch v := v.(type) {
	case string:
		values = parse(v, wanted)
	case json.Number:
		values = roundings(v, wanted)
		if !loosely {
			break
		}
		number := ratOf(v)
		values = append(values, string(v), string(numberOf(number)))
		if number.Sign() == 0 || equal(v, json.Number("1")) {
			values = append(values, number.Sign() != 0)
		}
	case bool:
		if loosely {
			values = append(values, flagSpellings[v]...)
		}
	}
	return values
}

var flagSpellings = map[bool][]any{
	true:  {"true", "True", json.Number("1")},
	false: {"false", "False", json.Number("0")},
}

// parse lists the values of other types that a text may spell.
func parse(text string, wanted []string) []any {
	var values []any
	text = strings.TrimSpace(text)
	if slices.Contains(wanted, "number") || slices.Contains(wanted, "integer") {
		for _, number := range numbersIn(text) {
			values = append(values, number)
			values = append(values, roundings(number, wanted)...)
		}
	}
	if flag, ok := parseFlag(text); ok {
		values = append(values, flag)
	}
	if text == "null" || strings.HasPrefix(text, "[") || strings.HasPrefix(text, "{") {
		if value, err := Decode([]byte(text)); err == nil {
			values = append(values, value)
		}
	}
	return values
}

// parseFlag reads what common parsers of settings and forms take for a boolean.
func parseFlag(text string) (value, ok bool) {
	if flag, err := strconv.ParseBool(text); err == nil {
		return flag, true
	}
	switch strings.ToLower(text) {
	case "y":
		return true, true
	case "n", "":
		return false, true
	}
	return ParseBool(text)
}

// equal compares two values as JSON Schema does, for which 1.0 is 1.
func equal(a, b any) bool {
	switch a := a.(type) {
	case json.Number:
		b, ok := b.(json.Number)
		return ok && (a == b || ratOf(a).Cmp(ratOf(b)) == 0)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	}
	return a == b
}

// resemblesAny reports whether a tool may take v for one of some values.
func (m *matcher) resemblesAny(v any, listed []any) bool {
	byKind := map[string][]reading{}
	for _, want := range listed {
		if m.resemblesAsItIs(v, want) {
			return true
		}
		kind := KindOf(want)
		others, known := byKind[kind]
		if !known {
			others = readings(v, []string{kind}, true)
			byKind[kind] = others
		}
		for _, other := range others {
			m.steps++
			if m.steps > maxSteps || m.resemblesAsItIs(other.value, want) {
				return true
			}
		}
	}
	return false
}

func (m *matcher) resembles(v, want any) bool { return m.resemblesAny(v, []any{want}) }

// resemblesAsItIs considers other readings of the members of v, but not of v itself.
func (m *matcher) resemblesAsItIs(v, want any) bool {
	switch v := v.(type) {
	case []any:
		want, ok := want.([]any)
		return ok && slices.EqualFunc(v, want, m.resembles)
	case map[string]any:
		want, ok := want.(map[string]any)
		return ok && m.resemblesObject(v, want)
	}
	return equal(v, want)
}

func (m *matcher) resemblesObject(object, want map[string]any) bool {
	given := m.index(object)
	wanted := m.index(want)
	for key, member := range object {
		if member != nil && len(wanted.keys[foldKey(key)]) == 0 {
			return false
		}
	}
	for name, member := range want {
		keys := given.keys[foldKey(name)]
		if len(keys) == 0 && member == nil {
			continue
		}
		if !slices.ContainsFunc(keys, func(key string) bool { return m.resembles(object[key], member) }) {
			return false
		}
	}
	return true
}
