package schema

import (
	"regexp"
	"regexp/syntax"
	"strings"
	"unicode"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// An indexed is an object whose keys can be looked up whatever their case.
type indexed struct {
	members map[string]any
	keys    map[string][]string // by foldKey
}

func (m *matcher) index(object map[string]any) indexed {
	keys := make(map[string][]string, len(object))
	for key := range object {
		folded := foldKey(key)
		keys[folded] = append(keys[folded], key)
	}
	m.steps += len(object)
	return indexed{members: object, keys: keys}
}

// foldKey gives the same text for keys that a parser which ignores case takes
// for one. The detour through upper case catches letters such as "ſ" and "ı".
func foldKey(key string) string {
	return strings.Map(func(r rune) rune { return unicode.ToLower(unicode.ToUpper(r)) }, key)
}

// lookalikes lists the other keys of an object that a tool may take for name.
func (m *matcher) lookalikes(o indexed, name string) []string {
	var found []string
	for _, key := range o.keys[foldKey(name)] {
		m.steps++
		if m.steps > maxSteps {
			break
		}
		if key != name && !m.distinct(key, name) {
			found = append(found, key)
		}
	}
	return found
}

// has says whether a tool finds a value under name.
func (m *matcher) has(o indexed, name string) Outcome {
	member, given := o.members[name]
	switch {
	case member != nil:
		return Holds
	case given || len(m.lookalikes(o, name)) > 0:
		return Undecided
	}
	return Fails
}

// property applies a schema to whatever a tool may find under name.
func (m *matcher) property(s *jsonschema.Schema, o indexed, name string, c context) Outcome {
	var outcome Outcome
	member, given := o.members[name]
	switch {
	case given:
		outcome = m.match(s, member, c.inner())
	case s.Always != nil: // true and false ask nothing of the value
		outcome = Holds
	default: // the tool's default is unknown
		return Undecided
	}
	for _, key := range m.lookalikes(o, name) {
		outcome = either(outcome, m.match(s, o.members[key], c.inner()))
	}
	return outcome
}

// object applies the keywords that are about objects.
func (m *matcher) object(s *jsonschema.Schema, o indexed, c context) Outcome {
	outcome := m.required(s, s.Required, o)
	for name, inner := range s.Properties {
		outcome = min(outcome, m.property(inner, o, name, c))
	}
	outcome = min(outcome, m.dependencies(s, o, c))

	keyContext := c.inner()
	keyContext.isKey = true
	additional := additionalOf(s)
	for key := range o.members {
		outcome = min(outcome, m.match(s.PropertyNames, key, keyContext))
		for pattern, inner := range s.PatternProperties {
			outcome = min(outcome, m.propertyIf(m.pattern(pattern, key, true), inner, o, key, c))
		}
		for pattern, inner := range extensionOf(s).properties {
			outcome = min(outcome, m.propertyIf(pattern.matchKey(key), inner, o, key, c))
		}
		if additional != nil {
			outcome = min(outcome, m.propertyIf(not(m.describes(s, key)), additional, o, key, c))
		}
	}
	if s.UnevaluatedProperties != nil {
		outcome = min(outcome, m.unevaluatedProperties(s, o, c))
	}
	return outcome
}

// propertyIf applies a schema to a property as far as a premise holds.
func (m *matcher) propertyIf(premise Outcome, s *jsonschema.Schema, o indexed, name string, c context) Outcome {
	if premise == Fails {
		return Holds
	}
	return max(not(premise), m.property(s, o, name, c))
}

// matchIf applies a schema to a value as far as a premise holds.
func (m *matcher) matchIf(premise Outcome, s *jsonschema.Schema, v any, c context) Outcome {
	if premise == Fails {
		return Holds
	}
	return max(not(premise), m.match(s, v, c))
}

func (m *matcher) required(s *jsonschema.Schema, names []string, o indexed) Outcome {
	outcome := Holds
	for _, name := range names {
		// The property's own schema says whether a null will do.
		if _, given := o.members[name]; given && s.Properties[name] != nil {
			continue
		}
		outcome = min(outcome, m.has(o, name))
	}
	return outcome
}

func (m *matcher) dependencies(s *jsonschema.Schema, o indexed, c context) Outcome {
	outcome := Holds
	for name, inner := range dependentSchemas(s) {
		outcome = min(outcome, m.matchIf(m.has(o, name), inner, o.members, c))
	}
	for name, others := range dependentNames(s) {
		outcome = min(outcome, max(not(m.has(o, name)), m.required(s, others, o)))
	}
	return outcome
}

// describes says whether properties or patternProperties covers a key.
func (m *matcher) describes(s *jsonschema.Schema, key string) Outcome {
	if s.Properties[key] != nil {
		return Holds
	}
	outcome := Fails
	folded := foldKey(key)
	for name := range s.Properties {
		if foldKey(name) == folded && !m.distinct(key, name) {
			outcome = Undecided
		}
	}
	for pattern := range s.PatternProperties {
		outcome = max(outcome, m.pattern(pattern, key, true))
	}
	for pattern := range extensionOf(s).properties {
		outcome = max(outcome, pattern.matchKey(key))
	}
	return outcome
}

// pattern matches a text. A key that would match in another case is undecided.
func (m *matcher) pattern(pattern *regexp.Regexp, text string, isKey bool) Outcome {
	if pattern.MatchString(text) {
		return Holds
	}
	if !isKey {
		return Fails
	}
	if m.folded[pattern] == nil {
		m.folded[pattern] = ignoringCase(pattern)
	}
	if m.folded[pattern].MatchString(text) || m.folded[pattern].MatchString(foldKey(text)) {
		return Undecided
	}
	return Fails
}

// ignoringCase returns a pattern whose literal letters match in either case. A
// class such as [A-Z] is a question about case, and stays as it is.
func ignoringCase(pattern *regexp.Regexp) *regexp.Regexp {
	tree, _ := syntax.Parse(pattern.String(), syntax.Perl) // it has been compiled
	nodes := []*syntax.Regexp{tree}
	for i := 0; i < len(nodes); i++ {
		if nodes[i].Op == syntax.OpLiteral {
			nodes[i].Flags |= syntax.FoldCase
		}
		nodes = append(nodes, nodes[i].Sub...)
	}
	folded, err := regexp.Compile(tree.String())
	if err != nil { // it has grown too large, so any key may match
		return regexp.MustCompile("")
	}
	return folded
}
