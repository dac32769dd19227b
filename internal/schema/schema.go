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
)

// A Schema is compiled, and safe for concurrent use.
type Schema struct{ compiled *jsonschema.Schema }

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

// Compile reads a schema. Its error is a [*Flaw].
func Compile(raw []byte) (s *Schema, err error) {
	defer func() {
		if r := recover(); r != nil { // the library panics on some patterns in older drafts
			s = nil
			err = &Flaw{Message: fmt.Sprint(r)}
		}
	}()
	if _, err := Decode(raw); err != nil {
		return nil, &Flaw{Message: err.Error()}
	}
	compiler := jsonschema.NewCompiler()
	compiler.Draft = draftOf(raw)
	compiler.AssertFormat = true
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
	return &Schema{compiled}, nil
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
func (s *Schema) Validate(v any) error {
	err := s.compiled.Validate(v)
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
