package schema

import (
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// unevaluatedProperties and unevaluatedItems apply to the members that no other
// keyword has looked at, in their schema or in a branch of it that holds. Where
// it is undecided whether a branch holds, so is whether it has looked.

// A branch is a schema that applies to a value as far as its outcome holds.
type branch struct {
	schema  *jsonschema.Schema
	outcome Outcome
}

// branches lists s and the schemas that it may apply to the same value.
func (m *matcher) branches(s *jsonschema.Schema, v any, c context) []branch {
	found := []branch{{s, Holds}}
	for i := 0; i < len(found) && m.steps <= maxSteps; i++ {
		parent := found[i].schema
		applies := found[i].outcome
		add := func(inner *jsonschema.Schema, premise Outcome) {
			if inner == nil {
				return
			}
			m.steps++
			outcome := min(applies, premise, m.match(inner, v, c))
			if outcome != Fails {
				found = append(found, branch{inner, outcome})
			}
		}
		if parent.DynamicRef != nil || parent.RecursiveRef != nil {
			found = append(found, branch{everyMember, min(applies, Undecided)})
		}
		add(parent.Ref, Holds)
		for _, inner := range slices.Concat(parent.AllOf, parent.AnyOf, parent.OneOf) {
			add(inner, Holds)
		}
		if parent.If != nil {
			premise := m.match(parent.If, v, c)
			add(parent.If, Holds)
			add(parent.Then, premise)
			add(parent.Else, not(premise))
		}
		if object, ok := v.(map[string]any); ok {
			for name, inner := range dependentSchemas(parent) {
				add(inner, m.has(m.index(object), name))
			}
		}
	}
	return found
}

// everyMember stands for a schema that is unknown, and may look at any member.
var everyMember = &jsonschema.Schema{UnevaluatedProperties: anything, UnevaluatedItems: anything}

func (m *matcher) unevaluatedProperties(s *jsonschema.Schema, o indexed, c context) Outcome {
	outcome := Holds
	branches := m.branches(s, o.members, c)
	for key := range o.members {
		evaluated := Fails
		for i, b := range branches {
			looks := m.describes(b.schema, key)
			if additionalOf(b.schema) != nil || i > 0 && b.schema.UnevaluatedProperties != nil {
				looks = Holds
			}
			evaluated = max(evaluated, min(b.outcome, looks))
		}
		outcome = min(outcome, m.propertyIf(not(evaluated), s.UnevaluatedProperties, o, key, c))
	}
	return outcome
}

func (m *matcher) unevaluatedItems(s *jsonschema.Schema, items []any, c context) Outcome {
	outcome := Holds
	branches := m.branches(s, items, c)
	for position, item := range items {
		evaluated := Fails
		for i, b := range branches {
			first, rest := itemSchemas(b.schema)
			looks := outcomeOf(position < len(first) || rest != nil || i > 0 && b.schema.UnevaluatedItems != nil)
			if b.schema.Contains != nil && b.schema.ContainsEval {
				looks = max(looks, m.match(b.schema.Contains, item, c.inner()))
			}
			evaluated = max(evaluated, min(b.outcome, looks))
		}
		outcome = min(outcome, m.matchIf(not(evaluated), s.UnevaluatedItems, item, c.inner()))
	}
	return outcome
}
