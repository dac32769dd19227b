package wire

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// The limits of the strict rules.
const (
	deepestStrict    = 10
	mostStrictFields = 5000
	// Anthropic's alone.
	mostOptional = 24
	mostUnions   = 16
)

// strictSchema returns a schema that meets a host's strict rules. It reports
// false if that would rule out answers that the original is meant to allow.
//
// Constraints that the host cannot enforce move to the descriptions. Under
// OpenAI's rules an optional property becomes one that may be null.
func strictSchema(root gjson.Result, rules Rules) (string, bool) {
	w := strictWriter{root: root, rules: rules}
	w.unfit = !root.Get("properties").IsObject() || firstBranch(root).Exists()
	w.schema(root, 0)
	if rules == AnthropicStrict && (w.optional > mostOptional || w.unions > mostUnions || recursive(root, root, nil, map[string]bool{})) {
		w.unfit = true
	}
	if w.unfit || w.fields > mostStrictFields {
		return "", false
	}
	return string(w.b), true
}

type strictWriter struct {
	jsonWriter
	root  gjson.Result
	rules Rules

	unfit                    bool
	fields, optional, unions int
}

// inexpressible lists the keywords that shape a value in ways that strict rules lack.
var inexpressible = []string{"allOf", "if", "patternProperties", "prefixItems", "dependentSchemas", "$dynamicRef"}

var jsonTypes = []string{"object", "array", "string", "number", "integer", "boolean", "null"}

var strictFormats = []string{"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}

func (w *strictWriter) schema(v gjson.Result, depth int) {
	has := func(key string) bool { return v.Get(key).Exists() }
	if !v.IsObject() || depth > deepestStrict || slices.ContainsFunc(inexpressible, has) {
		w.unfit = true
	}
	if w.unfit {
		return
	}
	if has("$ref") {
		w.reference(v)
		return
	}

	w.raw("{")
	kinds := typesOf(v)
	branches := append(v.Get("anyOf").Array(), v.Get("oneOf").Array()...)
	if len(branches) > 0 {
		w.unfit = has("properties") || has("items")
		w.union(branches, depth)
	} else {
		w.typed(v, kinds, depth)
	}

	written := []string{"type", "properties", "required", "additionalProperties", "items", "anyOf", "oneOf", "enum", "const"}
	for _, key := range w.enforced(v) {
		if has(key) && len(branches) == 0 {
			w.member(key, v.Get(key).Raw)
			written = append(written, key)
		}
	}
	w.describe(v, v.Get("description").Str, written)
	w.definitions(v, "$defs")
	w.definitions(v, "definitions")
	w.raw("}")
}

// enforced lists the constraints of a schema that the host takes.
func (w *strictWriter) enforced(v gjson.Result) []string {
	var keys []string
	if slices.Contains(strictFormats, v.Get("format").Str) {
		keys = append(keys, "format")
	}
	if w.rules == OpenAIStrict {
		keys = append(keys, "minimum", "maximum", "minItems", "maxItems")
	}
	return keys
}

// typesOf returns the types of a schema, which its other keywords may imply.
func typesOf(v gjson.Result) []string {
	var kinds []string
	for _, kind := range v.Get("type").Array() {
		kinds = append(kinds, kind.Str)
	}
	if kinds != nil {
		return kinds
	}
	if v.Get("properties").IsObject() {
		return []string{"object"}
	}
	names := map[gjson.Type]string{gjson.String: "string", gjson.Number: "number", gjson.True: "boolean", gjson.False: "boolean", gjson.Null: "null"}
	for _, value := range append(v.Get("enum").Array(), v.Get("const").Array()...) {
		if !slices.Contains(kinds, names[value.Type]) {
			kinds = append(kinds, names[value.Type])
		}
	}
	return kinds
}

func (w *strictWriter) typed(v gjson.Result, kinds []string, depth int) {
	isUnknown := func(kind string) bool { return !slices.Contains(jsonTypes, kind) }
	if len(kinds) == 0 || slices.ContainsFunc(kinds, isUnknown) {
		w.unfit = true
		return
	}
	if len(kinds) == 1 {
		w.member("type", `"`+kinds[0]+`"`)
	} else {
		w.unions++
		w.member("type", `["`+strings.Join(kinds, `","`)+`"]`)
	}
	enum := v.Get("enum")
	constant := v.Get("const")
	if enum.Exists() {
		w.unfit = w.unfit || isUnportable("enum", enum)
		w.member("enum", enum.Raw)
	} else if constant.Exists() {
		w.member("enum", "["+constant.Raw+"]")
	}
	if slices.Contains(kinds, "object") {
		w.object(v, depth)
	}
	if slices.Contains(kinds, "array") {
		w.key("items")
		w.schema(v.Get("items"), depth+1)
	}
}

func (w *strictWriter) union(branches []gjson.Result, depth int) {
	w.unions++
	w.member("anyOf", "[")
	for _, branch := range branches {
		w.b = Comma(w.b)
		w.schema(branch, depth)
	}
	w.raw("]")
}

func (w *strictWriter) object(v gjson.Result, depth int) {
	names := v.Get("properties.@keys").Array()
	others := v.Get("additionalProperties")
	if others.Type != gjson.False && (others.Exists() || len(names) == 0) {
		w.unfit = true // its keys are data
		return
	}
	isRequired := map[string]bool{}
	for _, name := range v.Get("required").Array() {
		isRequired[name.Str] = true
	}

	var required []gjson.Result
	w.member("properties", "{")
	for name, property := range v.Get("properties").ForEach {
		w.fields++
		w.key(name.Str)
		switch {
		case isRequired[name.Str]:
			required = append(required, name)
			w.schema(property, depth+1)
			delete(isRequired, name.Str)
		case w.rules == OpenAIStrict:
			required = append(required, name)
			w.raw(`{"anyOf":[`)
			w.schema(property, depth+1)
			w.raw(`,{"type":"null"}]}`)
		default:
			w.optional++
			w.schema(property, depth+1)
		}
	}
	w.raw("}")
	w.key("required")
	w.nameList(required, nil)
	w.member("additionalProperties", "false")
	if len(isRequired) > 0 {
		w.unfit = true // it requires a key that it does not describe
	}
}

// reference writes a reference to a definition of the root, with nothing beside it.
func (w *strictWriter) reference(v gjson.Result) {
	ref := v.Get("$ref").Str
	steps := strings.Split(ref, "/")
	toDefinition := len(steps) == 3 && (steps[1] == "$defs" || steps[1] == "definitions")
	if ref != "#" && !toDefinition || !resolve(w.root, ref).Exists() || v.Get("properties").Exists() {
		w.unfit = true
	}
	w.b = append(Field(w.b, `{"$ref":`, ref), '}')
}

func (w *strictWriter) definitions(v gjson.Result, key string) {
	definitions := v.Get(key)
	if !definitions.IsObject() {
		return
	}
	w.member(key, "{")
	for name, definition := range definitions.ForEach {
		w.key(name.Str)
		w.schema(definition, 0)
	}
	w.raw("}")
}

// recursive reports whether a reference in v leads back to itself. The
// references in cleared are known not to.
func recursive(root, v gjson.Result, inside []string, cleared map[string]bool) bool {
	if v.Type != gjson.JSON {
		return false
	}
	for key, value := range v.ForEach {
		if key.Str != "$ref" || value.Type != gjson.String {
			if recursive(root, value, inside, cleared) {
				return true
			}
			continue
		}
		ref := value.Str
		if cleared[ref] {
			continue
		}
		if slices.Contains(inside, ref) || recursive(root, resolve(root, ref), append(inside, ref), cleared) {
			return true
		}
		cleared[ref] = true
	}
	return false
}
