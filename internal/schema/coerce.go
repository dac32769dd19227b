package schema

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// Coerce converts, in place, the values in v that a person typed to the types
// that the schema wants: "3" to a number, "yes" to a boolean, 1.10 to a string.
// What a model wrote goes through the more careful [Schema.Repair].
func (s *Schema) Coerce(v any) any { return coerce(s.compiled, v) }

func coerce(s *jsonschema.Schema, v any) any {
	if s == nil {
		return v
	}
	types := typesOf(s)
	v = convert(v, types)
	// Spreadsheets write 12 as 12.0, which a program that wants an integer may refuse.
	number, isNumber := v.(json.Number)
	if isNumber && slices.Contains(types, "integer") && !slices.Contains(types, "number") {
		whole, fraction, _ := strings.Cut(string(number), ".")
		if strings.Trim(fraction, "0") == "" {
			v = json.Number(whole)
		}
	}
	for _, part := range partsOf(s) {
		switch v := v.(type) {
		case map[string]any:
			for key, property := range part.Properties {
				if value, ok := v[key]; ok {
					v[key] = coerce(property, value)
				}
			}
		case []any:
			items := part.Items2020
			if older, ok := part.Items.(*jsonschema.Schema); ok {
				items = older
			}
			for i := range v {
				v[i] = coerce(items, v[i])
			}
		}
	}
	return v
}

func convert(v any, types []string) any {
	wants := func(kind string) bool {
		return slices.Contains(types, kind) || kind == "number" && slices.Contains(types, "integer")
	}
	if wants(KindOf(v)) {
		return v
	}
	switch v := v.(type) {
	case json.Number:
		if wants("string") {
			return string(v)
		}
	case bool:
		if wants("string") {
			return strconv.FormatBool(v)
		}
	case string:
		if b, ok := ParseBool(v); ok && wants("boolean") {
			return b
		}
		decoded, err := Decode([]byte(v))
		if err == nil && decoded != nil && wants(KindOf(decoded)) {
			return decoded
		}
	}
	return v
}

// ParseBool reads the words that people use for true and false.
func ParseBool(word string) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}
