package wire

import (
	"encoding/json"
	"slices"

	"github.com/tidwall/gjson"
)

// Schema appends a copy of a tool's schema that providers accept, with its
// keys in order and its numbers as written. Objects get properties, arrays get
// items, and the root is a plain object. Keywords in refused are left out; a
// refused "const" becomes an "enum". Arguments are still checked against the
// original.
func Schema(b []byte, schema json.RawMessage, refused []string) []byte {
	w := schemaWriter{b, refused}
	root := gjson.ParseBytes(schema)
	w.b = append(w.b, `{"type":"object","properties":{`...)
	// A root may not be a choice of schemas, so it offers the properties of all.
	seen := map[string]bool{}
	w.members(root.Get("properties"), seen)
	for _, choice := range []string{"allOf", "anyOf", "oneOf"} {
		for _, branch := range root.Get(choice).Array() {
			w.members(branch.Get("properties"), seen)
		}
	}
	w.b = append(w.b, '}')
	if root.IsObject() {
		w.keywords(root, "type", "properties", "allOf", "anyOf", "oneOf", "not", "enum", "const")
	}
	return append(w.b, '}')
}

type schemaWriter struct {
	b       []byte
	refused []string
}

func (w *schemaWriter) key(name string) { w.b = append(String(Comma(w.b), name), ':') }

// members writes the named schemas of an object, but for those in seen.
func (w *schemaWriter) members(object gjson.Result, seen map[string]bool) {
	if !object.IsObject() {
		return
	}
	for name, schema := range object.ForEach {
		if !seen[name.Str] {
			seen[name.Str] = true
			w.key(name.Str)
			w.schema(schema)
		}
	}
}

// schema writes a schema, or a list of them.
func (w *schemaWriter) schema(v gjson.Result) {
	switch {
	case v.IsArray():
		w.b = append(w.b, '[')
		for _, item := range v.ForEach {
			w.b = Comma(w.b)
			w.schema(item)
		}
		w.b = append(w.b, ']')
	case v.IsObject():
		w.b = append(w.b, '{')
		w.keywords(v)
		for _, kind := range v.Get("type").Array() {
			if part := map[string]string{"object": "properties", "array": "items"}[kind.Str]; part != "" && !v.Get(part).Exists() {
				w.key(part)
				w.b = append(w.b, "{}"...)
			}
		}
		w.b = append(w.b, '}')
	default:
		w.b = append(w.b, v.Raw...)
	}
}

func (w *schemaWriter) keywords(schema gjson.Result, except ...string) {
	for key, v := range schema.ForEach {
		if slices.Contains(except, key.Str) {
			continue
		}
		if slices.Contains(w.refused, key.Str) {
			if key.Str == "const" && !schema.Get("enum").Exists() {
				w.key("enum")
				w.b = append(append(append(w.b, '['), v.Raw...), ']')
			}
			continue
		}
		switch w.key(key.Str); key.Str {
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			w.b = append(w.b, '{')
			w.members(v, map[string]bool{})
			w.b = append(w.b, '}')
		case "items", "prefixItems", "additionalProperties", "contains", "allOf", "anyOf", "oneOf":
			w.schema(v)
		default:
			w.b = append(w.b, v.Raw...)
		}
	}
}
