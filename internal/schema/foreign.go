package schema

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/compose/compose/internal/text"
)

// A foreign schema is someone else's, such as an MCP server's or an OpenAPI document's.
// Its owner checks each value again and has the last word, so we must not refuse one
// that the owner may take.

// asciiClasses take other alphabets in many languages, and only ASCII in Go.
var asciiClasses = []string{`\w`, `\W`, `\d`, `\D`, `\s`, `\S`, `\b`, `\B`}

// LeftToOwner reports whether validators disagree on a keyword with this value, so
// that it is not enforced in a foreign schema. The value is as [Text] gives it.
func LeftToOwner(keyword, value string) bool {
	switch keyword {
	case "format", "contentEncoding", "contentMediaType": // many take these for mere notes
		return true
	case "pattern":
		isDelimited := strings.HasPrefix(value, "/") // as in /^a+$/i
		hasASCIIClass := slices.ContainsFunc(asciiClasses, func(class string) bool { return strings.Contains(value, class) })
		return isDelimited || hasASCIIClass || !text.IsRE2(value)
	case "multipleOf": // most reckon with fractions in floating point
		step, err := strconv.ParseUint(value, 10, 63)
		return err != nil || step == 0
	case "enum":
		return value == "[]"
	}
	return false
}

// loosen takes out of one schema what is left to its owner, and what would refuse more
// for the lack of that. It must see a schema before those inside it.
func (d *document) loosen(n node) {
	// Where a match counts against a value, a looser schema would refuse more.
	dropsNot := !isExact(n.keywords["not"])
	dropsIf := !isExact(n.keywords["if"])
	dropsMaxContains := !isExact(n.keywords["contains"])
	if !dropsNot && !dropsIf && !dropsMaxContains && !hasDoubtfulKeyword(n) {
		return
	}

	maps.DeleteFunc(n.keywords, isDoubtful)
	// JSON Schema has no place for a pattern's flags, so zod drops the i of /^[a-f]+$/i.
	// But a negated class would refuse more if it ignored case.
	source, hasPattern := n.keywords["pattern"].(string)
	if hasPattern && !strings.Contains(source, "[^") && !strings.Contains(source, `\P`) {
		n.keywords["pattern"] = "(?i)" + source
	}
	properties, _ := n.keywords["patternProperties"].(map[string]any)
	for source := range properties {
		if LeftToOwner("pattern", source) {
			delete(properties, source)
			delete(n.keywords, "additionalProperties")
		}
	}
	// What holds a schema stays in the document, since a reference may lead into it.
	d.amend(n, func(s *jsonschema.Schema) {
		if dropsNot {
			s.Not = nil
		}
		if dropsIf {
			s.If = nil
		}
		if dropsMaxContains {
			s.MaxContains = -1
		}
		// What counts as evaluated depends on all that may have been dropped.
		s.UnevaluatedProperties = nil
		s.UnevaluatedItems = nil
		// Owners take the first branch that fits, and loosened branches may overlap.
		if len(s.OneOf) > 0 {
			s.AllOf = append(s.AllOf, anyOf(s.OneOf))
			s.OneOf = nil
		}
	})
}

// anyOf returns a schema with only that keyword. The library has -1 for a bound that is not given.
func anyOf(branches []*jsonschema.Schema) *jsonschema.Schema {
	return &jsonschema.Schema{
		Location: baseURL + "#", AnyOf: branches,
		MinProperties: -1, MaxProperties: -1, MinItems: -1, MaxItems: -1, MinContains: 1, MaxContains: -1, MinLength: -1, MaxLength: -1,
	}
}

// isDoubtful is [LeftToOwner] for a decoded value.
func isDoubtful(keyword string, value any) bool {
	switch value := value.(type) {
	case map[string]any: // under an unknown keyword, it may be a schema named "format"
		return false
	case []any:
		return len(value) == 0 && LeftToOwner(keyword, "[]")
	}
	return LeftToOwner(keyword, Text(value))
}

// hasDoubtfulKeyword reports whether one of a schema's own keywords is to be loosened.
func hasDoubtfulKeyword(n node) bool {
	for keyword, value := range n.keywords {
		if isDoubtful(keyword, value) || keyword == "pattern" || keyword == "oneOf" || strings.HasPrefix(keyword, "unevaluated") {
			return true
		}
	}
	properties, _ := n.keywords["patternProperties"].(map[string]any)
	for source := range properties {
		if LeftToOwner("pattern", source) {
			return true
		}
	}
	return false
}

// isExact reports whether loosening is sure to leave a schema as it is.
func isExact(v any) bool {
	exact := true
	visit(v, node{}, func(n node) {
		refers := n.keywords["$ref"] != nil || n.keywords["$dynamicRef"] != nil || n.keywords["$recursiveRef"] != nil
		exact = exact && !refers && !hasDoubtfulKeyword(n)
	})
	return exact
}
