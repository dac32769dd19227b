package expression

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/schema"
)

// FromSchema returns the type of the values that fit a JSON Schema. What it does
// not understand, also an empty or invalid schema, is [Any].
//
// An object has only the fields that the schema lists, unless it lists none or
// itself allows others, with additionalProperties or patternProperties.
func FromSchema(raw []byte) *Type {
	root, err := schema.Decode(raw)
	if err != nil {
		return Any
	}
	r := &schemaReader{root: root, types: map[string]*Type{}}
	return r.typeOf([]any{root})
}

// These bound the work on a schema whose references multiply. What lies beyond
// them is Any.
const (
	maxSchemaWork  = 500_000 // subschemas, properties and enum values, as often as each is used
	maxSchemaDepth = 32      // of references and combinations, with no property between
	maxCases       = 256
)

type schemaReader struct {
	root  any
	types map[string]*Type // by the addresses of the schemas
	work  int
}

// A schemaCase is one way to fit a schema. A value must fit all of its parts,
// whose $ref, allOf, anyOf and oneOf have been followed already.
type schemaCase []map[string]any

// unknownCases stands for a schema that cannot be followed. As with any "if",
// there is no telling which fields it adds.
var unknownCases = []schemaCase{{{"if": true}}}

// typeOf returns the type of the values that fit all of the given schemas.
func (r *schemaReader) typeOf(schemas []any) *Type {
	var distinct []any
	addresses := map[string]bool{}
	for _, s := range schemas {
		object, ok := s.(map[string]any)
		address := fmt.Sprintf("%p", object)
		if ok && !addresses[address] {
			addresses[address] = true
			distinct = append(distinct, object)
		}
	}
	r.work += len(schemas)
	address := strings.Join(sortedKeys(addresses), "")
	if address == "" {
		return Any
	}
	if t := r.types[address]; t != nil {
		return t
	}

	// The union is noted before it is filled, for a schema that refers to itself.
	union := &Type{}
	r.types[address] = union
	for _, c := range r.casesOf(map[string]any{"allOf": distinct}, 0) {
		union.members = append(union.members, r.typeOfCase(c)...)
	}
	return union
}

func (r *schemaReader) casesOf(s any, depth int) []schemaCase {
	object, ok := s.(map[string]any)
	if !ok {
		return []schemaCase{{}}
	}
	r.work++
	if r.work > maxSchemaWork || depth > maxSchemaDepth {
		return unknownCases
	}

	cases := []schemaCase{{object}}
	if reference, ok := object["$ref"].(string); ok {
		cases = r.combine(cases, r.casesOfReference(reference, depth))
	}
	parts, _ := object["allOf"].([]any)
	for _, part := range parts {
		cases = r.combine(cases, r.casesOf(part, depth+1))
	}
	for _, keyword := range []string{"anyOf", "oneOf"} {
		branches, _ := object[keyword].([]any)
		var options []schemaCase
		for _, branch := range branches {
			options = append(options, r.casesOf(branch, depth+1)...)
		}
		if len(options) > 0 {
			cases = r.combine(cases, options)
		}
	}
	return cases
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

func (r *schemaReader) casesOfReference(reference string, depth int) []schemaCase {
	pointer, err := url.PathUnescape(reference)
	if err != nil || pointer != "#" && !strings.HasPrefix(pointer, "#/") {
		return unknownCases
	}
	target := r.root
	for _, key := range strings.Split(pointer, "/")[1:] {
		list, _ := target.([]any)
		object, _ := target.(map[string]any)
		target = object[unescapePointer.Replace(key)]
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(list) {
			target = list[i]
		}
	}
	if target == nil {
		return unknownCases
	}
	return r.casesOf(target, depth+1)
}

// combine returns the cases of a value that fits one of a and one of b.
func (r *schemaReader) combine(a, b []schemaCase) []schemaCase {
	if len(a) > 1 && len(a)*len(b) > maxCases {
		b = unknownCases
	}
	var combined []schemaCase
	for _, first := range a {
		for _, second := range b {
			r.work += len(first) + len(second)
			if r.work > maxSchemaWork {
				return unknownCases
			}
			combined = append(combined, slices.Concat(first, second))
		}
	}
	return combined
}

// all returns the values that the parts give to a keyword.
func (c schemaCase) all(keywords ...string) []any {
	var values []any
	for _, part := range c {
		for _, keyword := range keywords {
			if value, ok := part[keyword]; ok {
				values = append(values, value)
			}
		}
	}
	return values
}

func (c schemaCase) has(keywords ...string) bool { return len(c.all(keywords...)) > 0 }

var schemaKinds = map[string]kind{
	"string":  stringKind,
	"number":  numberKind,
	"integer": numberKind,
	"boolean": boolKind,
	"array":   listKind,
	"object":  objectKind,
	"null":    nullKind,
}

// kinds returns the kinds that the case allows, and whether a number must be whole.
func (c schemaCase) kinds() (allowed kind, whole bool) {
	allowed = anyKind
	for _, value := range c.all("type") {
		names, isList := value.([]any)
		if !isList {
			names = []any{value}
		}
		var named kind
		for _, name := range names {
			named |= cmp.Or(schemaKinds[fmt.Sprint(name)], anyKind)
		}
		allowed &= named
		whole = whole || slices.Contains(names, "integer") && !slices.Contains(names, "number")
	}

	// Schemas often leave out a type that their other keywords make plain.
	if allowed == anyKind && c.has("properties") {
		allowed = objectKind
	}
	if allowed == anyKind && c.has("items") {
		allowed = listKind
	}
	return allowed, whole
}

// enum returns the only values that the case allows, or nil.
func (c schemaCase) enum() []any {
	if constants := c.all("const"); len(constants) > 0 {
		return constants[:1]
	}
	for _, value := range c.all("enum") {
		if values, ok := value.([]any); ok {
			return values
		}
	}
	return nil
}

func (r *schemaReader) typeOfCase(c schemaCase) []*Type {
	if r.work > maxSchemaWork {
		return []*Type{Any}
	}
	var types []*Type
	if slices.Contains(c.all("nullable"), true) {
		types = append(types, Null)
	}
	if values := c.enum(); len(values) > 0 {
		r.work += len(values)
		return append(types, enumTypes(values)...)
	}

	allowed, whole := c.kinds()
	if allowed == anyKind {
		return []*Type{Any}
	}
	for _, k := range []kind{stringKind, numberKind, boolKind, listKind, objectKind, nullKind} {
		if allowed&k == 0 {
			continue
		}
		t := &Type{kind: k, bounds: c.bounds(k), whole: whole}
		switch k {
		case listKind:
			t.element = r.elementOf(c)
		case objectKind:
			r.addFields(t, c)
		}
		types = append(types, t)
	}
	return types
}

func enumTypes(values []any) []*Type {
	types := make([]*Type, len(values))
	for i, value := range values {
		switch kindOf(value) {
		case listKind:
			types[i] = ListOf(Any)
		case objectKind:
			types[i] = MapOf(Any)
		default:
			types[i] = enumValue(value)
		}
	}
	return types
}

func (r *schemaReader) elementOf(c schemaCase) *Type {
	if c.has("prefixItems") {
		return Any
	}
	return r.typeOf(c.all("items"))
}

func (r *schemaReader) addFields(t *Type, c schemaCase) {
	schemas := map[string][]any{}
	for _, value := range c.all("properties") {
		properties, _ := value.(map[string]any)
		for name, property := range properties {
			schemas[name] = append(schemas[name], property)
		}
	}
	t.fields = map[string]Field{}
	for _, name := range sortedKeys(schemas) {
		t.fields[name] = Field{Type: r.typeOf(schemas[name]), Optional: true}
	}
	for _, value := range c.all("required") {
		names, _ := value.([]any)
		r.work += len(names)
		for _, name := range names {
			key := fmt.Sprint(name)
			t.fields[key] = Field{Type: orAny(t.fields[key].Type)}
		}
	}

	additional := c.all("additionalProperties", "unevaluatedProperties")
	switch {
	case c.has("patternProperties", "if", "dependentSchemas", "dependencies", "$dynamicRef"):
		t.rest = Any
	case slices.Contains(additional, false):
		t.closed = true
	case len(additional) > 0 || len(schemas) == 0:
		t.rest = r.typeOf(additional)
	}
}

// A bound is a keyword such as minimum or maxLength.
type bound struct {
	keyword string
	of      kind
	phrase  string // for a message, with a place for the limit
	holds   func(order int) bool
	limit   json.Number
}

func atLeast(order int) bool { return order >= 0 }
func atMost(order int) bool  { return order <= 0 }

var boundKeywords = []bound{
	{keyword: "minimum", of: numberKind, phrase: "be at least %s", holds: atLeast},
	{keyword: "maximum", of: numberKind, phrase: "be at most %s", holds: atMost},
	{keyword: "exclusiveMinimum", of: numberKind, phrase: "be more than %s", holds: func(order int) bool { return order > 0 }},
	{keyword: "exclusiveMaximum", of: numberKind, phrase: "be less than %s", holds: func(order int) bool { return order < 0 }},
	{keyword: "minLength", of: stringKind, phrase: "have a length of at least %s", holds: atLeast},
	{keyword: "maxLength", of: stringKind, phrase: "have a length of at most %s", holds: atMost},
	{keyword: "minItems", of: listKind, phrase: "have a length of at least %s", holds: atLeast},
	{keyword: "maxItems", of: listKind, phrase: "have a length of at most %s", holds: atMost},
}

func (c schemaCase) bounds(k kind) []bound {
	var found []bound
	for _, b := range boundKeywords {
		for _, value := range c.all(b.keyword) {
			if limit, ok := value.(json.Number); ok && b.of == k {
				b.limit = limit
				found = append(found, b)
			}
		}
	}
	return found
}
