package spec

import (
	"reflect"
	"strings"
	"sync"
)

// A field is one key of a config struct. Its tags are the one source for both
// the decoder and the published JSON Schema.
type field struct {
	key      string
	index    []int
	typ      reflect.Type
	doc      string
	fallback string
	required bool
	rules
}

// rules apply to a field's value and to the items and values inside it.
type rules struct {
	enum      []string
	min, max  string
	refs      []string
	secret    string
	prose     bool
	oneOrMany bool
	strict    bool

	key string // of the innermost mapping's entry that holds the value; it is from no tag
}

var knownFields sync.Map // of []field by reflect.Type

// fieldsOf reads a type's tags once. The result is shared, and is not to be changed.
func fieldsOf(t reflect.Type) []field {
	if known, ok := knownFields.Load(t); ok {
		return known.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
		if key == "" || key == "-" {
			continue
		}
		list := func(tag string) []string {
			return strings.FieldsFunc(f.Tag.Get(tag), func(r rune) bool { return r == ',' })
		}
		flag := func(tag string) bool { return f.Tag.Get(tag) == "true" }
		fields = append(fields, field{
			key: key, index: f.Index, typ: f.Type,
			doc: f.Tag.Get("doc"), fallback: f.Tag.Get("default"), required: flag("required"),
			rules: rules{
				enum: list("enum"), min: f.Tag.Get("min"), max: f.Tag.Get("max"), refs: list("refs"),
				secret: f.Tag.Get("secret"), prose: flag("prose"), oneOrMany: flag("oneOrMany"), strict: flag("strict"),
			},
		})
	}
	knownFields.Store(t, fields)
	return fields
}
