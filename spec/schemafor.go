package spec

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

// SchemaFor returns the JSON Schema of what encoding/json reads into a Go type.
// It panics on a type that JSON cannot hold, such as a channel.
//
// A field is required unless it has omitempty or omitzero, and its jsonschema tag
// is its description. As in a config, the tag enum lists a field's values, and min
// and max are numbers that bound a number. On a slice or a map they apply to what
// it holds.
//
// A []byte is a string in base64, a json.RawMessage any value, a big.Int an
// integer, and a decimal.Decimal a number or a string of one. A type with an
// UnmarshalText method is a string. A type with an UnmarshalJSON method is tried
// on its zero value, to see whether it reads its plain Go form. If it does not, it
// is a string if it writes one, and otherwise any value.
func SchemaFor[T any]() Schema {
	t := reflect.TypeFor[T]()
	custom := customSchemas{}
	custom.find(t)
	described, err := jsonschema.For[T](&jsonschema.ForOptions{TypeSchemas: custom.placeholders()})
	if err != nil {
		panic("spec: " + err.Error())
	}
	custom.refine(described, t, rules{})
	raw, err := json.Marshal(described)
	if err != nil {
		panic("spec: " + err.Error())
	}
	return raw
}

// customSchemas has an entry for each type inside another: its [customSchema],
// which is nil for most.
type customSchemas map[reflect.Type]*jsonschema.Schema

// find adds t and the types inside it.
func (c customSchemas) find(t reflect.Type) {
	if _, seen := c[t]; seen {
		return
	}
	c[t] = customSchema(t)
	if c[t] != nil {
		return
	}
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		c.find(t.Elem())
	case reflect.Struct:
		for _, f := range jsonFields(t) {
			c.find(f.Type)
		}
	}
}

// placeholders keeps the library from looking inside the types with a custom
// schema. It is not given the real schemas, because it refuses most of them for an
// embedded field, and makes "only null" of a pointer to "any value".
func (c customSchemas) placeholders() map[reflect.Type]*jsonschema.Schema {
	placeholders := map[reflect.Type]*jsonschema.Schema{}
	for t, custom := range c {
		if custom != nil {
			placeholders[t] = &jsonschema.Schema{Type: "object"}
		}
	}
	return placeholders
}

// refine completes s, which the library made of t. It puts the custom schemas in
// their places and applies the fields' tags.
func (c customSchemas) refine(s *jsonschema.Schema, t reflect.Type, r rules) {
	if s == nil {
		return
	}
	isPointer := t.Kind() == reflect.Pointer
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if custom := c[t]; custom != nil {
		replace(s, custom, isPointer)
		constrain(s, r)
		return
	}
	switch t.Kind() {
	case reflect.Slice, reflect.Array:
		c.refine(s.Items, t.Elem(), r)
	case reflect.Map:
		c.refine(s.AdditionalProperties, t.Elem(), r)
	case reflect.Struct:
		for key, f := range jsonFields(t) {
			c.refineField(s.Properties[key], f)
		}
	default:
		constrain(s, r)
	}
}

func (c customSchemas) refineField(s *jsonschema.Schema, f reflect.StructField) {
	if s == nil {
		return
	}
	// With the option "string", encoding/json wants a number or a boolean in quotes.
	options := strings.Split(f.Tag.Get("json"), ",")[1:]
	if slices.Contains(options, "string") && (isNumeric(s) || allows(s, "boolean")) {
		replace(s, &jsonschema.Schema{Type: "string"}, allows(s, "null"))
	}
	c.refine(s, f.Type, rulesOf(f.Tag))
}

// jsonFields returns the fields that a struct's schema has as properties, by key.
func jsonFields(t reflect.Type) map[string]reflect.StructField {
	fields := map[string]reflect.StructField{}
	for _, f := range reflect.VisibleFields(t) {
		tag := f.Tag.Get("json")
		if f.Anonymous || !f.IsExported() || tag == "-" {
			continue
		}
		key, _, _ := strings.Cut(tag, ",")
		if key == "" {
			key = f.Name
		}
		fields[key] = f
	}
	return fields
}

// replace makes s a copy of another schema, but for its description.
func replace(s, with *jsonschema.Schema, nullable bool) {
	description := s.Description
	*s = *with
	s.Description = description
	types := typesOf(with)
	if nullable && len(types) > 0 && !allows(s, "null") {
		s.Type = ""
		s.Types = append([]string{"null"}, types...)
	}
}

// constrain applies the tags enum, min and max to the schema of a scalar.
func constrain(s *jsonschema.Schema, r rules) {
	if isNumeric(s) {
		constrainNumber(s, r)
	} else if !allows(s, "boolean") {
		for _, word := range r.enum {
			s.Enum = append(s.Enum, word)
		}
	}
	if s.Enum != nil && allows(s, "null") {
		s.Enum = append(s.Enum, nil)
	}
}

func constrainNumber(s *jsonschema.Schema, r rules) {
	// A small Go type, such as uint8, has bounds already. A tag can only narrow them.
	least, hasMin := numberIn(r.min)
	if hasMin && (s.Minimum == nil || least > *s.Minimum) {
		s.Minimum = &least
	}
	most, hasMax := numberIn(r.max)
	if hasMax && (s.Maximum == nil || most < *s.Maximum) {
		s.Maximum = &most
	}
	for _, word := range r.enum {
		if _, isNumber := numberIn(word); isNumber {
			s.Enum = append(s.Enum, json.RawMessage(word))
		}
	}
	// Bounds do not apply to a string, so a decimal that has them must be a number.
	if allows(s, "string") && (hasMin || hasMax || s.Enum != nil) {
		s.Types = slices.DeleteFunc(slices.Clone(s.Types), func(name string) bool { return name == "string" })
		s.Pattern = ""
	}
}

// numberIn reads a JSON number from a tag. Anything else may be meant for
// another library that reads the same tag, and so is no mistake.
func numberIn(word string) (float64, bool) {
	number, err := strconv.ParseFloat(word, 64)
	return number, err == nil && json.Valid([]byte(word))
}

func typesOf(s *jsonschema.Schema) []string {
	if s.Type != "" {
		return []string{s.Type}
	}
	return s.Types
}

// allows reports whether a schema lists a type by its name.
func allows(s *jsonschema.Schema, name string) bool { return slices.Contains(typesOf(s), name) }

func isNumeric(s *jsonschema.Schema) bool { return allows(s, "number") || allows(s, "integer") }
