package schema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"github.com/tidwall/gjson"
)

// Validation turns numbers into exact fractions, which takes for ever on
// 1e9999999, and recurses once for each level.
const (
	maxNumberSize = 400
	maxDepth      = 100
)

// Decode reads one JSON value, with its numbers as [json.Number].
func Decode(raw []byte) (any, error) {
	if !json.Valid(raw) {
		return nil, fmt.Errorf("not valid JSON: %w", json.Unmarshal(raw, new(json.RawMessage)))
	}
	return decode(gjson.ParseBytes(raw), 0)
}

func decode(r gjson.Result, depth int) (v any, err error) {
	switch {
	case depth > maxDepth:
		return nil, fmt.Errorf("the value is nested more than %d levels deep", maxDepth)
	case r.Type == gjson.Number:
		exponent := 0
		if i := strings.IndexAny(r.Raw, "eE"); i >= 0 {
			exponent, err = strconv.Atoi(strings.TrimLeft(r.Raw[i+1:], "+-"))
		}
		if err != nil || exponent > maxNumberSize || len(r.Raw) > maxNumberSize {
			return nil, fmt.Errorf("the number %.20s is out of range: its length or its exponent passes %d", r.Raw, maxNumberSize)
		}
		return json.Number(r.Raw), nil
	case r.IsObject():
		object := map[string]any{}
		r.ForEach(func(key, value gjson.Result) bool {
			object[key.Str], err = decode(value, depth+1)
			return err == nil
		})
		return object, err
	case r.IsArray():
		array := []any{}
		r.ForEach(func(_, value gjson.Result) bool {
			v, err = decode(value, depth+1)
			array = append(array, v)
			return err == nil
		})
		return array, err
	}
	return r.Value(), nil
}

// Unmarshal is [json.Unmarshal] with numbers of no fixed type as [json.Number].
func Unmarshal(raw []byte, v any) error { return decoder(raw).Decode(v) }

// UnmarshalStrict is [Unmarshal] that refuses unknown keys.
func UnmarshalStrict(raw []byte, v any) error {
	d := decoder(raw)
	d.DisallowUnknownFields()
	return d.Decode(v)
}

func decoder(raw []byte) *json.Decoder {
	d := json.NewDecoder(bytes.NewReader(raw))
	d.UseNumber()
	return d
}

// Encode writes v as compact JSON, leaving <, > and & as they are.
func Encode(v any) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(v)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// Text is a JSON value as it reads inside other text: a string is itself, null
// is nothing and the rest is JSON.
func Text(v any) string {
	switch v := v.(type) {
	case nil:
		return ""
	case string:
		return v
	}
	raw, _ := Encode(v) // a decoded value always encodes
	return string(raw)
}

// Unquote decodes, in place, the strings in v that hold the JSON of an array
// or an object that the schema wants there, as some models send them.
func (s *Schema) Unquote(v any) any { return coerce(s.compiled, v, false) }

// Coerce converts, in place, the values in v that a person typed to the types
// that the schema wants: "3" to a number, "yes" to a boolean, 1.10 to a string.
func (s *Schema) Coerce(v any) any { return coerce(s.compiled, v, true) }

func coerce(s *jsonschema.Schema, v any, typed bool) any {
	if s == nil {
		return v
	}
	if types := typesOf(s); len(types) > 0 {
		v = convert(v, types, typed)
		// Spreadsheets write 12 as 12.0, which a program that wants an integer may refuse.
		if n, ok := v.(json.Number); ok && typed && slices.Contains(types, "integer") && !slices.Contains(types, "number") {
			if whole, fraction, _ := strings.Cut(string(n), "."); strings.Trim(fraction, "0") == "" {
				v = json.Number(whole)
			}
		}
	}
	for _, part := range partsOf(s) {
		switch v := v.(type) {
		case map[string]any:
			for key, property := range part.Properties {
				if value, ok := v[key]; ok {
					v[key] = coerce(property, value, typed)
				}
			}
		case []any:
			items := part.Items2020
			if older, ok := part.Items.(*jsonschema.Schema); ok {
				items = older
			}
			for i := range v {
				v[i] = coerce(items, v[i], typed)
			}
		}
	}
	return v
}

func convert(v any, types []string, typed bool) any {
	wants := func(name string) bool { return slices.Contains(types, name) }
	wantsNumber := wants("number") || wants("integer")
	switch v := v.(type) {
	case json.Number:
		if typed && !wantsNumber && wants("string") {
			return string(v)
		}
	case bool:
		if typed && !wants("boolean") && wants("string") {
			return strconv.FormatBool(v)
		}
	case string:
		if wants("string") {
			return v
		}
		if b, ok := ParseBool(v); ok && typed && wants("boolean") {
			return b
		}
		decoded, _ := Decode([]byte(v))
		_, isNumber := decoded.(json.Number)
		_, isArray := decoded.([]any)
		_, isObject := decoded.(map[string]any)
		if isNumber && typed && wantsNumber || isArray && wants("array") || isObject && wants("object") {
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

// partsOf lists s and the schemas that it applies to the same value. The
// compiler has refused loops among them.
func partsOf(s *jsonschema.Schema) []*jsonschema.Schema {
	parts := []*jsonschema.Schema{s}
	for i := 0; i < len(parts) && len(parts) < 64; i++ {
		if parts[i].Ref != nil {
			parts = append(parts, parts[i].Ref)
		}
		parts = append(append(append(parts, parts[i].AllOf...), parts[i].AnyOf...), parts[i].OneOf...)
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
