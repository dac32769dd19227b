package schema

import (
	"regexp"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// A match that takes more work than this is undecided. Branches that refer back
// to their schema can take exponential time, or never end.
const (
	maxSteps   = 1_000_000
	maxNesting = 2_000
)

// Match uses the schema as a condition on one member of an object, such as an
// argument of a call.
//
// Validation reads a value in one way, but a tool may take "9999" for a number,
// "Amount" for "amount", or put a default in place of what is absent. Match is
// [Undecided] where such a reading could change the answer, or where a pattern
// takes too long. Any other outcome agrees with validation.
//
// distinct reports whether the reader of the object is known to tell apart two
// keys that differ only in case.
func (s *Schema) Match(object map[string]any, name string, distinct func(a, b string) bool) Outcome {
	m := &matcher{
		distinct: distinct,
		bounds:   map[*jsonschema.Schema]*jsonschema.Schema{},
		folded:   map[*regexp.Regexp]*regexp.Regexp{},
	}
	own := s.borrow()
	defer s.release(own)
	outcome := m.property(own.compiled, m.index(object), name, context{})
	if m.steps > maxSteps {
		return Undecided
	}
	return outcome
}

// A matcher holds the state of one call of Match.
type matcher struct {
	distinct func(a, b string) bool
	steps    int
	bounds   map[*jsonschema.Schema]*jsonschema.Schema // cache of boundsOf
	folded   map[*regexp.Regexp]*regexp.Regexp         // cache of ignoringCase
}

// A context says how the value that is being matched came about.
type context struct {
	nesting int
	isKey   bool // it is the key of an object, so its case may not matter
	reread  bool // it is already another reading of a value
	wrapped bool // it is, or is inside, a single value that was read as a list
}

// inner is the context of a member of the value.
func (c context) inner() context { return context{nesting: c.nesting, wrapped: c.wrapped} }

// match applies a schema, which may be nil, to a value and its other readings.
func (m *matcher) match(s *jsonschema.Schema, v any, c context) Outcome {
	if s == nil {
		return Holds
	}
	if s.Always != nil {
		return outcomeOf(*s.Always)
	}
	c.nesting++
	m.steps++
	if c.nesting > maxNesting {
		m.steps += maxSteps
	}
	if m.steps > maxSteps {
		return Undecided
	}
	outcome := m.keywords(s, v, c)
	if outcome == Undecided {
		return outcome
	}
	for _, other := range readingsFor(s, v, c.reread) {
		if other.wrapped && c.wrapped { // a recursive schema would wrap without end
			continue
		}
		m.steps++
		next := c
		next.reread = true
		next.wrapped = c.wrapped || other.wrapped
		if m.keywords(s, other.value, next) != outcome {
			return Undecided
		}
	}
	return outcome
}

// keywords applies each keyword of a schema to one reading of a value.
func (m *matcher) keywords(s *jsonschema.Schema, v any, c context) Outcome {
	outcome := m.assertions(s, v, c)
	if outcome == Fails {
		return Fails
	}
	switch v := v.(type) {
	case map[string]any:
		outcome = min(outcome, m.object(s, m.index(v), c))
	case []any:
		outcome = min(outcome, m.array(s, v, c))
	}
	if outcome == Fails {
		return Fails
	}
	return min(outcome, m.logic(s, v, c))
}

// assertions applies the keywords that hold no schema.
func (m *matcher) assertions(s *jsonschema.Schema, v any, c context) Outcome {
	outcome := outcomeOf(accepts(m.boundsOf(s), v))
	// An empty enum lists no value, but its author may take it for no restriction.
	if extensionOf(s).isEmptyEnum {
		outcome = min(outcome, Undecided)
	}
	if s.Constant != nil {
		outcome = min(outcome, m.among(s.Constant, v, c))
	}
	if s.Enum != nil {
		outcome = min(outcome, m.among(s.Enum, v, c))
	}
	if text, ok := v.(string); ok && s.Pattern != nil {
		outcome = min(outcome, m.pattern(s.Pattern, text, c.isKey))
	}
	if text, ok := v.(string); ok && extensionOf(s).pattern != nil {
		if c.isKey {
			outcome = min(outcome, extensionOf(s).pattern.matchKey(text))
		} else {
			outcome = min(outcome, extensionOf(s).pattern.match(text))
		}
	}
	// Models send null for what they leave out, and the tool then has its default.
	if v == nil && outcome == Fails {
		return Undecided
	}
	// JSON Schema lets a value of any other type pass: "9999" satisfies {maximum: 50}.
	if len(s.Types) == 0 && slices.ContainsFunc(kindsOfKeywords(s), func(kind string) bool { return kind != KindOf(v) }) {
		return min(outcome, Undecided)
	}
	return outcome
}

// among applies const or enum.
func (m *matcher) among(listed []any, v any, c context) Outcome {
	if slices.ContainsFunc(listed, func(want any) bool { return equal(v, want) }) {
		return Holds
	}
	sameKey := func(want any) bool { return foldKey(Text(want)) == foldKey(Text(v)) }
	if c.isKey && slices.ContainsFunc(listed, sameKey) || m.resemblesAny(v, listed) {
		return Undecided
	}
	return Fails
}

// logic applies the keywords whose schemas are about the very same value.
func (m *matcher) logic(s *jsonschema.Schema, v any, c context) Outcome {
	outcome := m.match(s.Ref, v, c)
	if s.DynamicRef != nil || s.RecursiveRef != nil { // the library does not tell where they lead
		outcome = min(outcome, Undecided)
	}
	for _, part := range s.AllOf {
		outcome = min(outcome, m.match(part, v, c))
	}
	if len(s.AnyOf) > 0 {
		best := Fails
		for _, branch := range s.AnyOf {
			best = max(best, m.match(branch, v, c))
		}
		outcome = min(outcome, best)
	}
	if len(s.OneOf) > 0 {
		outcome = min(outcome, m.oneOf(s.OneOf, v, c))
	}
	if s.Not != nil {
		outcome = min(outcome, not(m.match(s.Not, v, c)))
	}
	if s.If != nil {
		outcome = min(outcome, m.conditional(s, v, c))
	}
	return outcome
}

func (m *matcher) oneOf(branches []*jsonschema.Schema, v any, c context) Outcome {
	var count tally
	var holding *jsonschema.Schema
	var doubtful []*jsonschema.Schema
	for _, branch := range branches {
		outcome := m.match(branch, v, c)
		count[outcome]++
		switch outcome {
		case Holds:
			holding = branch
		case Undecided:
			doubtful = append(doubtful, branch)
		}
	}
	// No reading has two types, so a branch for another type is no rival.
	for _, branch := range doubtful {
		if holding != nil && exclusive(holding, branch) {
			count[Undecided]--
		}
	}
	return count.within(1, 1)
}

// exclusive reports whether two schemas state types that no value has at once.
func exclusive(a, b *jsonschema.Schema) bool {
	first := statedKinds(a)
	second := statedKinds(b)
	shared := slices.ContainsFunc(first, func(kind string) bool { return slices.Contains(second, kind) })
	return len(first) > 0 && len(second) > 0 && !shared
}

func (m *matcher) conditional(s *jsonschema.Schema, v any, c context) Outcome {
	switch m.match(s.If, v, c) {
	case Holds:
		return m.match(s.Then, v, c)
	case Fails:
		return m.match(s.Else, v, c)
	}
	return either(m.match(s.Then, v, c), m.match(s.Else, v, c))
}

// boundsOf returns s with only the keywords that are left to the library: type,
// format, and the bounds on numbers, lengths and sizes.
func (m *matcher) boundsOf(s *jsonschema.Schema) *jsonschema.Schema {
	if bounds, ok := m.bounds[s]; ok {
		return bounds
	}
	bounds := *s // a copy, since the library keeps the format's check unexported
	bounds.Constant = nil
	bounds.Enum = nil
	bounds.Pattern = nil
	bounds.Extensions = nil

	bounds.Ref = nil
	bounds.DynamicRef = nil
	bounds.RecursiveRef = nil
	bounds.AllOf = nil
	bounds.AnyOf = nil
	bounds.OneOf = nil
	bounds.Not = nil
	bounds.If = nil

	bounds.Required = nil
	bounds.Properties = nil
	bounds.PatternProperties = nil
	bounds.AdditionalProperties = nil
	bounds.UnevaluatedProperties = nil
	bounds.PropertyNames = nil
	bounds.Dependencies = nil
	bounds.DependentRequired = nil
	bounds.DependentSchemas = nil

	bounds.Items = nil
	bounds.Items2020 = nil
	bounds.PrefixItems = nil
	bounds.UnevaluatedItems = nil
	bounds.Contains = nil

	m.bounds[s] = &bounds
	return &bounds
}
