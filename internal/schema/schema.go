// Package schema compiles JSON Schemas and checks values against them, with
// stable, readable reasons and no access to files or the network.
package schema

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"

	"github.com/compose/compose/internal/text"
)

const (
	baseURL    = "schema:///root.json"
	maxReasons = 10
	maxIdle    = 8 // copies of a schema
)

// A Schema is compiled, and safe for concurrent use.
type Schema struct {
	compiled *jsonschema.Schema
	flat     *flat // may be nil
	// The rest is nil unless the schema has ECMA-262 patterns. The library gives those no
	// state for one check, so each check borrows a copy that has a budget of its own.
	budget *budget
	source []byte
	idle   chan *Schema
}

// A Flaw is something wrong in a schema, at the given keys.
type Flaw struct {
	Keys    []string
	Message string
}

func (f *Flaw) Error() string {
	if len(f.Keys) == 0 {
		return f.Message
	}
	return strings.Join(f.Keys, ".") + ": " + f.Message
}

// Compile reads a schema. A pattern is RE2 or, if RE2 refuses it, ECMA-262.
// Its error is a [*Flaw].
func Compile(raw []byte) (*Schema, error) {
	s, err := compile(raw, (*document).extend)
	if err == nil && s.budget != nil {
		s.source = bytes.Clone(raw)
		s.idle = make(chan *Schema, maxIdle)
	}
	return s, err
}

// CompileForeign reads someone else's schema. The result does not enforce what is
// [LeftToOwner], so it refuses only what the owner is sure to refuse too.
func CompileForeign(raw []byte) (*Schema, error) { return compile(raw, (*document).loosen) }

// compile reads a schema, after prepare has seen each schema in it.
func compile(raw []byte, prepare func(*document, node)) (s *Schema, err error) {
	defer func() {
		if r := recover(); r != nil { // the library panics on some patterns in older drafts
			s = nil
			err = &Flaw{Message: fmt.Sprint(r)}
		}
	}()
	root, err := Decode(raw)
	if err != nil {
		return nil, &Flaw{Message: err.Error()}
	}
	d := &document{}
	visit(root, node{}, func(n node) { prepare(d, n) })
	if d.flaw != nil {
		return nil, d.flaw
	}
	if len(d.amendments) > 0 {
		raw, _ = Encode(root) // a decoded value always encodes
	}

	compiler := jsonschema.NewCompiler()
	compiler.Draft = draftOf(raw)
	compiler.AssertFormat = true
	compiler.Formats["regex"] = isPattern
	compiler.LoadURL = func(url string) (io.ReadCloser, error) {
		return nil, fmt.Errorf("%s is outside this schema; only references that start with # are followed", strings.TrimPrefix(url, "schema:///"))
	}
	if err := compiler.AddResource(baseURL, bytes.NewReader(raw)); err != nil {
		return nil, flawOf(err)
	}
	compiled, err := compiler.Compile(baseURL)
	if err != nil {
		return nil, flawOf(err)
	}
	d.finish(compiler)
	s = &Schema{compiled: compiled, budget: d.budget}
	if len(d.amendments) == 0 { // else root no longer has all the rules
		s.flat = flatOf(root)
	}
	return s, nil
}

// borrow returns the schema to use for one check, until it is given to release.
func (s *Schema) borrow() *Schema {
	if s.budget == nil {
		return s
	}
	select {
	case own := <-s.idle:
		*own.budget = budget{}
		return own
	default:
		own, _ := compile(s.source, (*document).extend) // it has compiled before
		return own
	}
}

func (s *Schema) release(own *Schema) {
	select {
	case s.idle <- own:
	default:
	}
}

// undecided returns an error if a pattern of a borrowed schema ran out of time.
func (s *Schema) undecided() error {
	if s.budget == nil || s.budget.late == nil {
		return nil
	}
	return fmt.Errorf("it is undecided whether the pattern '%s' matches, since the check took more than %v",
		text.Line(s.budget.late.source, 200), maxPatternTime)
}

func flawOf(err error) *Flaw {
	if invalid, ok := errors.AsType[*jsonschema.ValidationError](err); ok {
		first := leaves(invalid)[0]
		return &Flaw{keysOf(first.InstanceLocation), first.Message}
	}
	if wrapper, ok := errors.AsType[*jsonschema.SchemaError](err); ok && wrapper.Err != nil {
		err = wrapper.Err
	}
	return &Flaw{Message: strings.NewReplacer("jsonschema: ", "", baseURL, "").Replace(err.Error())}
}

// Validate checks a value that came from [Decode]. Its error lists the reasons.
// A value for which a pattern cannot be decided in time is refused.
func (s *Schema) Validate(v any) error {
	if s.flat.accepts(v) {
		return nil
	}
	own := s.borrow()
	defer s.release(own)
	return own.validate(v)
}

func (s *Schema) validate(v any) error {
	err := s.compiled.Validate(v)
	if late := s.undecided(); late != nil {
		return late
	}
	invalid, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	var reasons []string
	for _, leaf := range leaves(invalid) {
		reasons = append(reasons, (&Flaw{keysOf(leaf.InstanceLocation), text.Line(leaf.Message, 300)}).Error())
	}
	reasons = slices.Compact(reasons)
	if len(reasons) > maxReasons {
		reasons = append(reasons[:maxReasons], fmt.Sprintf("and %d more", len(reasons)-maxReasons))
	}
	return errors.New(strings.Join(reasons, "; "))
}

// leaves returns the root causes of an error, in a stable order.
func leaves(root *jsonschema.ValidationError) []*jsonschema.ValidationError {
	var found []*jsonschema.ValidationError
	var visit func(*jsonschema.ValidationError)
	visit = func(e *jsonschema.ValidationError) {
		if len(e.Causes) == 0 {
			e.Message = sortNames(e.Message)
			found = append(found, e)
		}
		for _, cause := range e.Causes {
			visit(cause)
		}
	}
	visit(root)
	slices.SortFunc(found, func(a, b *jsonschema.ValidationError) int {
		order := strings.Compare(a.InstanceLocation, b.InstanceLocation)
		if order != 0 {
			return order
		}
		return strings.Compare(b.Message, a.Message)
	})
	return found
}

// sortNames orders the one list that the library takes from a map.
func sortNames(message string) string {
	list, ok := strings.CutPrefix(message, "additionalProperties ")
	if !ok {
		return message
	}
	names := strings.Split(strings.TrimSuffix(list, " not allowed"), ", ")
	slices.Sort(names)
	return "unknown properties: " + strings.Join(names, ", ")
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

func keysOf(pointer string) []string {
	keys := strings.Split(pointer, "/")[1:]
	for i, key := range keys {
		keys[i] = unescapePointer.Replace(key)
	}
	return keys
}
