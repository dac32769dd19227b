package wire

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// toolSchema returns a copy of a tool's schema that the host accepts, in the
// 2020-12 dialect, with its keys in order and its numbers as written. Objects
// get properties, arrays get items, and the root is a plain object. Arguments
// are still checked against the original.
func toolSchema(schema json.RawMessage, set Set, names *renaming) []byte {
	root := gjson.ParseBytes(schema)
	if set[PlainSchemas] {
		return plainSchema(root, names)
	}
	w := schemaWriter{simple: set[SimpleSchemas], names: names}
	w.raw(`{"type":"object","properties":{`)
	// A root may not be a choice of schemas, so it offers the properties of all.
	seen := map[string]bool{}
	for _, properties := range rootProperties(root) {
		w.members(properties, seen, names)
	}
	w.raw("}")
	if root.IsObject() {
		w.keywords(root, "type", "properties", "allOf", "anyOf", "oneOf", "not", "enum", "const")
	}
	w.raw("}")
	return w.b
}

// rootProperties returns the "properties" of a root and of its branches.
func rootProperties(root gjson.Result) []gjson.Result {
	all := []gjson.Result{root.Get("properties")}
	for _, choice := range []string{"allOf", "anyOf", "oneOf"} {
		for _, branch := range root.Get(choice).Array() {
			all = append(all, branch.Get("properties"))
		}
	}
	return all
}

// notSimple lists the keywords that Gemini refuses.
var notSimple = []string{
	"additionalProperties", "$schema", "$id", "$comment", "const", "examples",
	"patternProperties", "propertyNames", "exclusiveMinimum", "exclusiveMaximum",
}

// A jsonWriter appends the parts of a JSON value.
type jsonWriter struct{ b []byte }

func (w *jsonWriter) raw(text string) { w.b = append(w.b, text...) }

func (w *jsonWriter) key(name string) { w.b = append(String(Comma(w.b), name), ':') }

// member writes a key and its value, which is JSON.
func (w *jsonWriter) member(name, value string) {
	w.key(name)
	w.raw(value)
}

// nameList writes a list of property names, as they are offered.
func (w *jsonWriter) nameList(list []gjson.Result, names *renaming) {
	w.raw("[")
	for _, name := range list {
		w.b = String(Comma(w.b), names.offered(name.Str))
	}
	w.raw("]")
}

type schemaWriter struct {
	jsonWriter
	simple bool
	names  *renaming
}

// members writes the named schemas of an object, but for those in seen.
func (w *schemaWriter) members(object gjson.Result, seen map[string]bool, names *renaming) {
	if !object.IsObject() {
		return
	}
	for name, schema := range object.ForEach {
		if !seen[name.Str] {
			seen[name.Str] = true
			w.key(names.offered(name.Str))
			w.schema(schema)
		}
	}
}

// schema writes a schema, or a list of them.
func (w *schemaWriter) schema(v gjson.Result) {
	switch {
	case v.IsArray():
		w.raw("[")
		for _, item := range v.ForEach {
			w.b = Comma(w.b)
			w.schema(item)
		}
		w.raw("]")
	case v.IsObject():
		w.raw("{")
		w.keywords(v)
		for _, kind := range v.Get("type").Array() {
			if kind.Str == "object" && !v.Get("properties").Exists() {
				w.member("properties", "{}")
			}
			if kind.Str == "array" && !v.Get("items").Exists() {
				w.member("items", "{}")
			}
		}
		w.raw("}")
	default:
		w.raw(v.Raw)
	}
}

func (w *schemaWriter) keywords(schema gjson.Result, except ...string) {
	except = append(w.describeUnportable(schema), except...)
	for key, v := range schema.ForEach {
		if slices.Contains(except, key.Str) {
			continue
		}
		if !w.simple || !slices.Contains(notSimple, key.Str) {
			w.keyword(schema, key.Str, v)
		} else if key.Str == "const" && !schema.Get("enum").Exists() {
			w.member("enum", "["+v.Raw+"]")
		}
	}
}

func (w *schemaWriter) keyword(schema gjson.Result, key string, v gjson.Result) {
	if olderDialect(key, v) {
		return
	}
	switch {
	case key == "items" && v.IsArray():
		w.tuple(v, schema.Get("additionalItems"))
	case key == "type" && v.IsArray() && w.simple:
		w.singleType(schema)
	case key == "$ref":
		w.key(key)
		w.b = String(w.b, w.names.pointer(v.Str))
	case key == "required":
		w.key(key)
		w.nameList(v.Array(), w.names)
	case key == "properties":
		w.member(key, "{")
		w.members(v, map[string]bool{}, w.names)
		w.raw("}")
	case slices.Contains(schemaMaps, key):
		w.member(key, "{")
		w.members(v, map[string]bool{}, nil)
		w.raw("}")
	case slices.Contains(sameValue, key), slices.Contains(innerValues, key):
		w.key(key)
		w.schema(v)
	default:
		w.member(key, v.Raw)
	}
}

// The keywords that hold schemas.
var (
	schemaMaps  = []string{"patternProperties", "dependentSchemas", "$defs", "definitions"}
	sameValue   = []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else"}
	innerValues = []string{"items", "prefixItems", "additionalProperties", "contains"}
)

// olderDialect reports whether a keyword means nothing in 2020-12, or is invalid there.
func olderDialect(key string, v gjson.Result) bool {
	switch key {
	case "$schema":
		return !strings.Contains(v.Str, "2020-12")
	case "additionalItems":
		return true
	case "exclusiveMinimum", "exclusiveMaximum", "required":
		return v.IsBool()
	}
	return false
}

// tuple writes a list of items in the way of 2020-12.
func (w *schemaWriter) tuple(items, rest gjson.Result) {
	w.key("prefixItems")
	w.schema(items)
	w.key("items")
	if rest.Exists() {
		w.schema(rest)
	} else {
		w.raw("{}")
	}
}

// singleType writes a list of types in the way of OpenAPI, which has none.
func (w *schemaWriter) singleType(schema gjson.Result) {
	var kinds []string
	for _, kind := range schema.Get("type").Array() {
		if kind.Str != "null" {
			kinds = append(kinds, kind.Raw)
		} else if !schema.Get("nullable").Exists() {
			w.member("nullable", "true")
		}
	}
	if len(kinds) == 1 {
		w.member("type", kinds[0])
	} else if len(kinds) > 1 && !schema.Get("anyOf").Exists() {
		w.member("anyOf", `[{"type":`+strings.Join(kinds, `},{"type":`)+`}]`)
	}
}

// resolve returns the schema that a reference within root points to, if any.
func resolve(root gjson.Result, ref string) gjson.Result {
	steps := strings.Split(ref, "/")
	if steps[0] != "#" {
		return gjson.Result{}
	}
	for _, step := range steps[1:] {
		root = root.Get(gjson.Escape(unescapeStep(step)))
	}
	return root
}
