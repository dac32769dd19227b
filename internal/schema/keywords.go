package schema

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/text"
)

var (
	// Keywords whose value is a schema or a list of them.
	nesting = strings.Fields(`items prefixItems additionalItems unevaluatedItems contains additionalProperties
		unevaluatedProperties propertyNames allOf anyOf oneOf not if then else contentSchema`)
	// Keywords whose value maps names to schemas.
	naming   = strings.Fields(`properties patternProperties $defs definitions dependentSchemas`)
	keywords = slices.Concat(nesting, naming, strings.Fields(`$schema $id $ref $anchor $dynamicRef $dynamicAnchor
		$comment type enum const multipleOf maximum exclusiveMaximum minimum exclusiveMinimum maxLength minLength
		pattern maxItems minItems uniqueItems maxContains minContains maxProperties minProperties required
		dependentRequired dependencies format contentEncoding contentMediaType title description default
		deprecated readOnly writeOnly examples`))
)

// walk calls f for each keyword of a schema and of the schemas inside it, with
// the keys that lead to the keyword.
func walk(node gjson.Result, keys []string, f func(keys []string, keyword string, value gjson.Result)) {
	if !node.IsObject() {
		return
	}
	for key, value := range node.ForEach {
		at := append(slices.Clip(keys), key.Str)
		f(at, key.Str, value)
		switch {
		case slices.Contains(naming, key.Str), slices.Contains(nesting, key.Str) && value.IsArray():
			for name, inner := range value.ForEach {
				walk(inner, append(slices.Clip(at), name.String()), f)
			}
		case slices.Contains(nesting, key.Str):
			walk(value, at, f)
		}
	}
}

// UnknownKeywords lists the keys of a schema that validation would ignore.
func UnknownKeywords(raw []byte) []Flaw {
	var flaws []Flaw
	walk(gjson.ParseBytes(raw), nil, func(keys []string, keyword string, _ gjson.Result) {
		if slices.Contains(keywords, keyword) || strings.HasPrefix(keyword, "x-") {
			return
		}
		message := "not a JSON Schema keyword, so it checks nothing"
		if text.Closest(keyword, keywords) != "" {
			message += text.Hint(keyword, keywords)
		}
		flaws = append(flaws, Flaw{keys, message})
	})
	return flaws
}

// HasEmptyEnum reports whether a schema, or one inside it, has an enum that lists nothing.
func HasEmptyEnum(raw []byte) bool {
	found := false
	walk(gjson.ParseBytes(raw), nil, func(_ []string, keyword string, value gjson.Result) {
		if keyword == "enum" && len(value.Array()) == 0 {
			found = true
		}
	})
	return found
}

// CaseVariants gives, for each property that a schema declares at any depth, the
// properties of the same object whose names differ from it only in case.
func CaseVariants(raw []byte) map[string][]string {
	variants := map[string][]string{}
	walk(gjson.ParseBytes(raw), nil, func(_ []string, keyword string, value gjson.Result) {
		if keyword != "properties" {
			return
		}
		seen := map[string][]string{} // by foldKey
		for name := range value.Map() {
			folded := foldKey(name)
			for _, other := range seen[folded] {
				variants[name] = append(variants[name], other)
				variants[other] = append(variants[other], name)
			}
			seen[folded] = append(seen[folded], name)
		}
	})
	return variants
}

// Properties lists the names under an object schema's "properties", in order.
func Properties(raw []byte) []string {
	var names []string
	gjson.GetBytes(raw, "properties").ForEach(func(key, _ gjson.Result) bool {
		names = append(names, key.Str)
		return true
	})
	return names
}

// Without returns an object schema that lacks the named properties. The rest
// keeps its order, which is the order in which a model writes arguments.
func Without(raw []byte, hidden func(name string) bool) []byte {
	return []byte(rewrite(gjson.ParseBytes(raw), func(key, value gjson.Result) string {
		if key.Str != "properties" && key.Str != "required" {
			return value.Raw
		}
		return rewrite(value, func(name, member gjson.Result) string {
			if value.IsObject() && hidden(name.Str) || value.IsArray() && hidden(member.Str) {
				return ""
			}
			return member.Raw
		})
	}))
}

// Wrap returns the schema of an object whose one property holds a value of the
// given schema. References keep pointing at what they did.
func Wrap(raw []byte, property string) []byte {
	var retarget func(key, value gjson.Result) string
	retarget = func(key, value gjson.Result) string {
		pointer := value.Str == "#" || strings.HasPrefix(value.Str, "#/")
		if key.Str == "$ref" && pointer && !strings.HasPrefix(value.Str, "#/$defs/") && !strings.HasPrefix(value.Str, "#/definitions/") {
			return `"#/properties/` + property + value.Raw[2:]
		}
		return rewrite(value, retarget)
	}
	hoisted := ""
	inner := rewrite(gjson.ParseBytes(raw), func(key, value gjson.Result) string {
		switch key.Str {
		case "$defs", "definitions":
			hoisted += "," + key.Raw + ":" + retarget(key, value)
			return ""
		case "$schema", "$id":
			return ""
		}
		return retarget(key, value)
	})
	return []byte(`{"type":"object","properties":{"` + property + `":` + inner + `},"required":["` + property + `"]` + hoisted + `}`)
}

// rewrite rebuilds an object or an array from what f makes of each member,
// dropping those for which it returns "".
func rewrite(node gjson.Result, f func(key, value gjson.Result) string) string {
	if node.Type != gjson.JSON {
		return node.Raw
	}
	var members []string
	node.ForEach(func(key, value gjson.Result) bool {
		member := f(key, value)
		if member != "" && node.IsObject() {
			members = append(members, key.Raw+":"+member)
		} else if member != "" {
			members = append(members, member)
		}
		return true
	})
	if node.IsObject() {
		return "{" + strings.Join(members, ",") + "}"
	}
	return "[" + strings.Join(members, ",") + "]"
}
