package schema

import (
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/compose/compose/internal/text"
)

// The library refuses a pattern that is not RE2, and takes an empty enum for no
// enum. So it is given a stand-in for each, and an extension does the checking.

const extensionName = "compose"

// An extension holds the keywords of one schema that the library cannot check.
type extension struct {
	isEmptyEnum bool
	pattern     *ecmaPattern
	// These are the entries of patternProperties that are not RE2. If there are any,
	// additionalProperties is here too, since it depends on them.
	properties map[*ecmaPattern]*jsonschema.Schema
	additional *jsonschema.Schema
	owner      *jsonschema.Schema
}

var noExtension = new(extension)

// extensionOf never returns nil.
func extensionOf(s *jsonschema.Schema) *extension {
	if e, ok := s.Extensions[extensionName].(*extension); ok {
		return e
	}
	return noExtension
}

// extensionFor gives a schema an extension, unless it has one.
func extensionFor(s *jsonschema.Schema) *extension {
	if s.Extensions == nil {
		s.Extensions = map[string]jsonschema.ExtSchema{extensionName: &extension{owner: s}}
	}
	return extensionOf(s)
}

// additionalOf returns the schema of additionalProperties, or nil.
func additionalOf(s *jsonschema.Schema) *jsonschema.Schema {
	if additional := extensionOf(s).additional; additional != nil {
		return additional
	}
	return asSchema(s.AdditionalProperties)
}

// extend puts stand-ins into one schema. An amendment that does not find its stand-in
// does nothing, since the older drafts ignore all that stands beside a $ref.
func (d *document) extend(n node) {
	if listed, ok := n.keywords["enum"].([]any); ok && len(listed) == 0 {
		n.keywords["enum"] = []any{nil}
		d.amend(n, func(s *jsonschema.Schema) {
			if s.Enum != nil {
				s.Enum = nil
				extensionFor(s).isEmptyEnum = true
			}
		})
	}
	source, _ := n.keywords["pattern"].(string)
	if pattern := d.readECMA(source, n.below("pattern")); pattern != nil {
		n.keywords["pattern"] = ""
		d.amend(n, func(s *jsonschema.Schema) {
			if s.Pattern != nil {
				extensionFor(s).pattern = pattern
			}
		})
	}
	properties, _ := n.keywords["patternProperties"].(map[string]any)
	for _, source := range slices.Sorted(maps.Keys(properties)) {
		pattern := d.readECMA(source, n.below("patternProperties").below(source))
		if pattern == nil {
			continue
		}
		standIn := `\b\B` + regexp.QuoteMeta(source) // matches nothing
		properties[standIn] = properties[source]
		delete(properties, source)
		d.amend(n, func(s *jsonschema.Schema) { takeOverProperty(s, standIn, pattern) })
	}
}

// readECMA returns nil for a pattern that is RE2, and for one that is invalid.
func (d *document) readECMA(source string, at node) *ecmaPattern {
	if text.IsRE2(source) {
		return nil
	}
	if d.budget == nil {
		d.budget = new(budget)
	}
	pattern, err := compileECMA(source, d.budget)
	if err != nil && d.flaw == nil && !at.isGuess {
		d.flaw = &Flaw{at.keys, err.Error()}
	}
	return pattern
}

// takeOverProperty moves an entry of patternProperties to the extension.
func takeOverProperty(s *jsonschema.Schema, standIn string, pattern *ecmaPattern) {
	for key, inner := range s.PatternProperties {
		if key.String() != standIn {
			continue
		}
		e := extensionFor(s)
		if e.properties == nil {
			e.properties = map[*ecmaPattern]*jsonschema.Schema{}
			e.additional = asSchema(s.AdditionalProperties)
			s.AdditionalProperties = nil
		}
		e.properties[pattern] = inner
		delete(s.PatternProperties, key)
	}
}

// Validate is called by the library. It takes an undecided pattern for one that does
// not match; the budget then has the whole value refused.
func (e *extension) Validate(ctx jsonschema.ValidationContext, v any) error {
	if e.isEmptyEnum {
		return ctx.Error("enum", "no value is allowed, since the enum is empty")
	}
	if value, isText := v.(string); isText && e.pattern != nil && e.pattern.match(value) != Holds {
		return ctx.Error("pattern", "does not match pattern '%s'", e.pattern.source)
	}
	if object, isObject := v.(map[string]any); isObject && e.properties != nil {
		return e.validateProperties(ctx, object)
	}
	return nil
}

func (e *extension) validateProperties(ctx jsonschema.ValidationContext, object map[string]any) error {
	var failures []error
	var unknown []string
	for key, member := range object {
		schemas := e.schemasOfKey(key)
		if len(schemas) == 0 && e.additional != nil && !e.libraryDescribes(key) {
			schemas = append(schemas, e.additional)
		}
		for _, inner := range schemas {
			ctx.EvaluatedProp(key)
			if inner == nothing {
				unknown = append(unknown, "'"+key+"'")
			} else if err := validateMember(ctx, inner, key, member); err != nil {
				failures = append(failures, err)
			}
		}
	}
	if len(unknown) > 0 {
		failures = append(failures, ctx.Error("additionalProperties", "additionalProperties %s not allowed", strings.Join(unknown, ", ")))
	}
	if len(failures) == 0 {
		return nil
	}
	return jsonschema.ValidationError{}.Group(ctx.Error("patternProperties", "patternProperties failed"), failures...)
}

func validateMember(ctx jsonschema.ValidationContext, s *jsonschema.Schema, key string, member any) error {
	path := url.PathEscape(pointerEscaper.Replace(key))
	if path == "" { // to the library, an empty path means the object itself
		path = `""`
	}
	return ctx.Validate(s, "patternProperties", member, path)
}

// schemasOfKey lists the schemas whose ECMA-262 patterns match a key.
func (e *extension) schemasOfKey(key string) []*jsonschema.Schema {
	var found []*jsonschema.Schema
	for pattern, inner := range e.properties {
		if pattern.match(key) == Holds {
			found = append(found, inner)
		}
	}
	return found
}

// libraryDescribes reports whether properties, or a pattern in RE2, covers a key.
func (e *extension) libraryDescribes(key string) bool {
	for pattern := range e.owner.PatternProperties {
		if pattern.MatchString(key) {
			return true
		}
	}
	return e.owner.Properties[key] != nil
}
