package schema

import (
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// array applies the keywords that are about arrays.
func (m *matcher) array(s *jsonschema.Schema, items []any, c context) Outcome {
	outcome := Holds
	first, rest := itemSchemas(s)
	for i, item := range items {
		inner := rest
		if i < len(first) {
			inner = first[i]
		}
		outcome = min(outcome, m.match(inner, item, c.inner()))
	}
	// An item that is missing is like an absent property, unless minItems says
	// that the list may end here.
	if len(items) < len(first) && s.MinItems < 0 {
		missing := first[len(items):]
		if slices.ContainsFunc(missing, func(inner *jsonschema.Schema) bool { return inner.Always == nil }) {
			outcome = min(outcome, Undecided)
		}
	}
	if s.Contains != nil {
		outcome = min(outcome, m.contains(s, items, c))
	}
	if s.UnevaluatedItems != nil {
		outcome = min(outcome, m.unevaluatedItems(s, items, c))
	}
	return outcome
}

func (m *matcher) contains(s *jsonschema.Schema, items []any, c context) Outcome {
	var count tally
	for _, item := range items {
		count[m.match(s.Contains, item, c.inner())]++
	}
	most := s.MaxContains
	if most < 0 {
		most = len(items)
	}
	return count.within(s.MinContains, most)
}

// NeedsEveryItem reports whether the schema holds only if all the items of some
// list match, and has no "contains" beside that to ask about a single one.
func (s *Schema) NeedsEveryItem() bool {
	// Under "not", items means "some item does not match", which is as intended.
	found := []*jsonschema.Schema{s.compiled}
	seen := map[*jsonschema.Schema]bool{nil: true}
	for i := 0; i < len(found); i++ {
		part := found[i]
		if seen[part] {
			continue
		}
		seen[part] = true
		first, rest := itemSchemas(part)
		if rest != nil && rest.Always == nil && part.Contains == nil {
			return true
		}
		found = append(found, part.Ref, part.Then, part.Else, part.Contains, additionalOf(part))
		found = append(found, slices.Concat(first, part.AllOf, part.AnyOf, part.OneOf)...)
		for _, inner := range part.Properties {
			found = append(found, inner)
		}
		for _, inner := range extensionOf(part).properties {
			found = append(found, inner)
		}
		for _, inner := range part.PatternProperties {
			found = append(found, inner)
		}
	}
	return false
}
