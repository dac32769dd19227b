package wire

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/tidwall/pretty"
)

// mostInlined bounds the references that a plain schema writes out, since each
// may hold further ones.
const mostInlined = 500

// plainSchema returns a schema with only what every host takes: one type for
// each value, descriptions, properties, items and lists of strings. The model
// reads the other constraints in the descriptions.
func plainSchema(root gjson.Result, names *renaming) []byte {
	w := plainWriter{root: root, names: names}
	schema := root
	ref := root.Get("$ref")
	if ref.Exists() {
		schema = resolve(root, ref.Str)
	}
	w.raw(`{"type":"object"`)
	w.object(schema)
	w.raw("}")
	return w.b
}

type plainWriter struct {
	jsonWriter
	root    gjson.Result
	names   *renaming
	inside  []string // the references that are being written out
	inlined int
}

// schema writes a schema. The description is that of the place which uses it.
func (w *plainWriter) schema(v gjson.Result, description string) {
	description = cmp.Or(description, v.Get("description").Str)
	ref := v.Get("$ref").Str
	if ref != "" {
		w.reference(ref, description)
		return
	}
	kind := plainType(v)
	branch := firstBranch(v)
	if kind == "" && branch.Exists() {
		w.schema(branch, description)
		return
	}

	w.raw("{")
	written := []string{"type", "properties", "required", "items", "additionalProperties"}
	if kind != "" {
		w.member("type", `"`+kind+`"`)
	}
	enum := v.Get("enum")
	if enum.IsArray() && !slices.ContainsFunc(enum.Array(), func(r gjson.Result) bool { return r.Type != gjson.String }) {
		w.member("enum", enum.Raw)
		written = append(written, "enum")
	}
	w.describe(v, description, written)
	switch kind {
	case "object":
		w.object(v)
	case "array":
		w.key("items")
		w.schema(firstItem(v), "")
	}
	w.raw("}")
}

func (w *plainWriter) reference(ref, description string) {
	if slices.Contains(w.inside, ref) || w.inlined >= mostInlined {
		w.schema(gjson.Parse(`{"type":"object"}`), description)
		return
	}
	w.inlined++
	w.inside = append(w.inside, ref)
	w.schema(resolve(w.root, ref), description)
	w.inside = w.inside[:len(w.inside)-1]
}

func (w *plainWriter) object(v gjson.Result) {
	seen := map[string]bool{}
	w.member("properties", "{")
	for _, properties := range rootProperties(v) {
		for name, property := range properties.ForEach {
			if properties.IsObject() && !seen[name.Str] {
				seen[name.Str] = true
				w.key(w.names.offered(name.Str))
				w.schema(property, "")
			}
		}
	}
	w.raw("}")
	required := slices.DeleteFunc(v.Get("required").Array(), func(name gjson.Result) bool { return !seen[name.Str] })
	if len(required) > 0 {
		w.key("required")
		w.nameList(required, w.names)
	}
}

// plainType returns the first type of a schema other than null, or "".
func plainType(v gjson.Result) string {
	for _, kind := range v.Get("type").Array() {
		if slices.Contains([]string{"object", "array", "string", "number", "integer", "boolean"}, kind.Str) {
			return kind.Str
		}
	}
	if v.Get("properties").IsObject() {
		return "object"
	}
	if v.Get("enum.0").Type == gjson.String || v.Get("const").Type == gjson.String {
		return "string"
	}
	return ""
}

func firstBranch(v gjson.Result) gjson.Result {
	for _, choice := range []string{"anyOf", "oneOf", "allOf"} {
		for _, branch := range v.Get(choice).Array() {
			if branch.Get("type").Str != "null" {
				return branch
			}
		}
	}
	return gjson.Result{}
}

func firstItem(v gjson.Result) gjson.Result {
	for _, path := range []string{"prefixItems.0", "items.0", "items"} {
		item := v.Get(path)
		if item.IsObject() {
			return item
		}
	}
	return gjson.Result{}
}

// describe writes a description, followed by the keywords of a schema that are
// not written otherwise.
func (w *jsonWriter) describe(schema gjson.Result, description string, written []string) {
	var rest []string
	for key, v := range schema.ForEach {
		saysNothing := key.Str == "" || key.Str[0] == '$' || slices.Contains([]string{"description", "title", "definitions"}, key.Str)
		if !saysNothing && !slices.Contains(written, key.Str) {
			rest = append(rest, key.Str+": "+string(pretty.Ugly([]byte(v.Raw))))
		}
	}
	if len(rest) > 0 {
		description = strings.TrimSpace(description + " (" + strings.Join(rest, ", ") + ")")
	}
	if description != "" {
		w.key("description")
		w.b = String(w.b, description)
	}
}
