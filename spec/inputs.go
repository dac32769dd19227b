package spec

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
)

// Inputs are the values that a spec takes when a session starts.
type Inputs struct{ declared map[string]input }

type input struct {
	schema   *schema.Schema
	fallback json.RawMessage // nil if the input is required
}

func (in Inputs) declare(name string, raw Schema) error {
	if raw == nil {
		raw = Schema("{}")
	}
	compiled, err := schema.Compile(raw)
	if err != nil {
		return fmt.Errorf("invalid schema: %w", err)
	}
	declared := input{schema: compiled}
	if fallback := gjson.GetBytes(raw, "default"); fallback.Exists() {
		declared.fallback = json.RawMessage(fallback.Raw)
		_, err = declared.read(declared.fallback)
		if err != nil {
			err = fmt.Errorf("the default does not fit the schema: %w", err)
		}
	}
	in.declared[name] = declared
	return err
}

// read returns a private copy of value, converted to the schema's type.
func (in input) read(value any) (any, error) {
	if err := in.checkSize(value); err != nil {
		return nil, err
	}
	raw, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	value, err = schema.Decode(raw)
	if err != nil {
		return nil, err
	}
	value = in.schema.Coerce(value)
	return value, in.schema.Validate(value)
}

// checkSize refuses JSON text that would be decoded into too many values. A value
// that is decoded already, as those of a stored session are, has no limit.
func (in input) checkSize(value any) error {
	switch value := value.(type) {
	case json.RawMessage:
		if written := gjson.ParseBytes(value); written.Type == gjson.String {
			return in.checkSize(written.Str)
		}
		return yamltree.CheckValues(value, yamltree.AllLevels)
	case string:
		if json.Valid([]byte(value)) && in.schema.Validate(value) != nil { // so it would be converted
			return yamltree.CheckValues([]byte(value), yamltree.AllLevels)
		}
	}
	return nil
}

// Names lists the inputs in alphabetical order.
func (in Inputs) Names() []string { return slices.Sorted(maps.Keys(in.declared)) }

// Required reports whether the named input has no default.
func (in Inputs) Required(name string) bool {
	declared, ok := in.declared[name]
	return ok && declared.fallback == nil
}

// Check returns the error that [Inputs.Bind] would have for one input's value.
func (in Inputs) Check(name string, value any) error {
	alone := Inputs{map[string]input{}}
	if declared, ok := in.declared[name]; ok {
		alone.declared[name] = declared
	}
	_, err := alone.Bind(map[string]any{name: value})
	return err
}

// undeclared returns errors for the given names that are no inputs. It names only the
// first few, since each suggestion takes a pass over all the inputs.
func (in Inputs) undeclared(given map[string]any) []error {
	const maxNamed = 10
	var unknown []string
	for name := range given {
		if _, ok := in.declared[name]; !ok {
			unknown = append(unknown, name)
		}
	}
	slices.Sort(unknown)

	var errs []error
	for _, name := range unknown[:min(len(unknown), maxNamed)] {
		errs = append(errs, fmt.Errorf("the spec has no input %q%s", name, text.Hint(name, in.Names())))
	}
	if len(unknown) > maxNamed {
		errs = append(errs, fmt.Errorf("the spec has no input for %d more of the given names", len(unknown)-maxNamed))
	}
	return errs
}

// Bind checks the given values and adds the defaults. Text is converted where a
// schema wants another type, so that "3" may stand for 3. Numbers in the result
// are [json.Number].
func (in Inputs) Bind(given map[string]any) (map[string]any, error) {
	errs := in.undeclared(given)
	bound := make(map[string]any, len(in.declared))
	for _, name := range in.Names() {
		value, ok := given[name]
		if !ok && in.Required(name) {
			errs = append(errs, fmt.Errorf("the input %q is required", name))
			continue
		} else if !ok {
			value = in.declared[name].fallback
		}
		var err error
		bound[name], err = in.declared[name].read(value)
		if err != nil {
			if typed, ok := bound[name].(string); ok { // "1,200" looks like a number to whoever wrote it
				err = fmt.Errorf("%w (%q)", err, text.Line(typed, 40))
			}
			errs = append(errs, fmt.Errorf("the input %q: %w", name, err))
		}
	}
	return bound, errors.Join(errs...)
}
