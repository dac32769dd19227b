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

// UnknownKeywords lists the keys of a schema that validation would ignore.
func UnknownKeywords(raw []byte) []Flaw {
	var flaws []Flaw
	var visit func(node gjson.Result, keys []string)
	each := func(node gjson.Result, keys []string) {
		node.ForEach(func(key, value gjson.Result) bool {
			visit(value, append(slices.Clip(keys), key.String()))
			return true
		})
	}
	visit = func(node gjson.Result, keys []string) {
		if !node.IsObject() {
			return
		}
		node.ForEach(func(key, value gjson.Result) bool {
			at := append(slices.Clip(keys), key.Str)
			switch {
			case slices.Contains(naming, key.Str), slices.Contains(nesting, key.Str) && value.IsArray():
				each(value, at)
			case slices.Contains(nesting, key.Str):
				visit(value, at)
			case !slices.Contains(keywords, key.Str) && !strings.HasPrefix(key.Str, "x-"):
				message := "not a JSON Schema keyword, so it checks nothing"
				if closest := text.Closest(key.Str, keywords); closest != "" {
					message += text.Hint(key.Str, keywords)
				}
				flaws = append(flaws, Flaw{at, message})
			}
			return true
		})
	}
	visit(gjson.ParseBytes(raw), nil)
	return flaws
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
		if member := f(key, value); member != "" && node.IsObject() {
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
