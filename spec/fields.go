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
	notEmpty bool
	mistaken []string // keys that people write in place of this one
	advice   string   // "KEY: text", on a key that does not exist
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
	verbatim  bool
	partial   bool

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
		fields = append(fields, field{
			key:      key,
			index:    f.Index,
			typ:      f.Type,
			doc:      f.Tag.Get("doc"),
			fallback: f.Tag.Get("default"),
			required: f.Tag.Get("required") == "true",
			notEmpty: f.Tag.Get("notEmpty") == "true",
			mistaken: listOf(f.Tag, "mistaken"),
			advice:   f.Tag.Get("advice"),
			rules:    rulesOf(f.Tag),
		})
	}
	knownFields.Store(t, fields)
	return fields
}

func listOf(tag reflect.StructTag, name string) []string {
	return strings.FieldsFunc(tag.Get(name), func(r rune) bool { return r == ',' })
}

func rulesOf(tag reflect.StructTag) rules {
	return rules{
		enum:      listOf(tag, "enum"),
		min:       tag.Get("min"),
		max:       tag.Get("max"),
		refs:      listOf(tag, "refs"),
		secret:    tag.Get("secret"),
		prose:     tag.Get("prose") == "true",
		oneOrMany: tag.Get("oneOrMany") == "true",
		strict:    tag.Get("strict") == "true",
		verbatim:  tag.Get("verbatim") == "true",
		partial:   tag.Get("partial") == "true",
	}
}
