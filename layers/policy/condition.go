package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/spec"
)

// A condition is what a rule asks of one argument.
type condition struct {
	at       spec.Place
	argument string
	source   gjson.Result
	schema   *schema.Schema
}

func newCondition(at spec.Place, argument string, raw spec.Schema) (condition, error) {
	c := condition{at: at, argument: argument, source: gjson.ParseBytes(raw)}
	if len(c.source.Map()) == 0 { // true and {} are schemas, but they hold for anything
		return c, errors.New("this checks nothing; write a JSON Schema such as {const: true}")
	}
	var err error
	c.schema, err = schema.Compile(raw)
	return c, err
}

// evaluate says whether the arguments of a call meet the condition.
func (c condition) evaluate(args map[string]any, distinct func(a, b string) bool) schema.Outcome {
	// Match lets one part of a condition outweigh another that is undecided. An
	// argument of a shape that the author did not foresee gets no such benefit.
	if !addresses(c.source, args[c.argument]) {
		return schema.Undecided
	}
	return c.schema.Match(args, c.argument, distinct)
}

// typeOfKeyword gives the type that a keyword is about. JSON Schema lets a
// value of any other type pass: the string "9999" satisfies {maximum: 100}.
func typeOfKeyword(keyword string) string {
	switch keyword {
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		return "number"
	case "pattern", "format", "minLength", "maxLength":
		return "string"
	case "items", "prefixItems", "contains", "minItems", "maxItems", "uniqueItems":
		return "array"
	case "properties", "patternProperties", "additionalProperties", "propertyNames", "required", "minProperties", "maxProperties":
		return "object"
	}
	return ""
}

// typesOf lists the types that a schema declares.
func typesOf(s gjson.Result) []string {
	var types []string
	for _, t := range s.Get("type").Array() {
		types = append(types, strings.Replace(t.Str, "integer", "number", 1))
	}
	return types
}

// branches lists the schemas that a schema applies to the very same value.
func branches(s gjson.Result) []gjson.Result {
	return slices.Concat(s.Get("allOf").Array(), s.Get("anyOf").Array(), s.Get("oneOf").Array(), s.Get("not").Array())
}

// addresses reports whether all of a condition has something to say about a
// value: the value is of the type that the keywords are about, and has the
// properties that they name.
func addresses(when gjson.Result, value any) bool {
	kind := schema.KindOf(value)
	types := typesOf(when)
	if len(types) > 0 && !slices.Contains(types, kind) {
		return true // it speaks of the type itself
	}
	keywords := when.Map()
	for keyword := range keywords {
		about := typeOfKeyword(keyword)
		if about != "" && about != kind && len(types) == 0 {
			return false
		}
	}
	switch value := value.(type) {
	case nil: // models send null for an argument that they leave out
		constant, given := keywords["const"]
		return len(types) > 0 || given && constant.Type == gjson.Null
	case map[string]any:
		for name, inner := range keywords["properties"].Map() {
			member, given := value[name]
			if !given || !addresses(inner, member) {
				return false
			}
		}
	case []any:
		for _, inner := range slices.Concat(keywords["items"].Array(), keywords["contains"].Array()) {
			if slices.ContainsFunc(value, func(item any) bool { return !addresses(inner, item) }) {
				return false
			}
		}
	}
	return !slices.ContainsFunc(branches(when), func(branch gjson.Result) bool { return !addresses(branch, value) })
}

// misfit says why a condition cannot mean what it says of a parameter, or returns nil.
func misfit(when, parameter gjson.Result) error {
	keywords, types := when.Map(), typesOf(parameter)
	for _, keyword := range slices.Sorted(maps.Keys(keywords)) {
		about := strings.Fields(typeOfKeyword(keyword))
		if keyword == "type" {
			about = typesOf(when)
		}
		if len(about) > 0 && len(types) > 0 && !slices.ContainsFunc(about, func(t string) bool { return slices.Contains(types, t) }) {
			return fmt.Errorf("%q is about the type %s, and the argument is of type %s", keyword, strings.Join(about, " or "), strings.Join(types, " or "))
		}
	}
	if err := impossibleValue(keywords, parameter); err != nil {
		return err
	}
	known, asked := parameter.Get("properties").Map(), keywords["properties"].Map()
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		if inner, ok := known[name]; !ok && len(known) > 0 {
			return fmt.Errorf("the argument has no property %q%s", name, text.Hint(name, slices.Collect(maps.Keys(known))))
		} else if err := misfit(asked[name], inner); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	for _, inner := range slices.Concat(keywords["items"].Array(), keywords["contains"].Array()) {
		if err := misfit(inner, parameter.Get("items")); err != nil {
			return err
		}
	}
	for _, branch := range branches(when) {
		if err := misfit(branch, parameter); err != nil {
			return err
		}
	}
	return nil
}

// impossibleValue finds a const or enum value that the parameter never takes.
func impossibleValue(keywords map[string]gjson.Result, parameter gjson.Result) error {
	values := keywords["enum"].Array()
	if constant, ok := keywords["const"]; ok {
		values = append(values, constant)
	}
	if len(values) == 0 {
		return nil
	}
	takes, err := schema.Compile([]byte(parameter.Raw))
	if err != nil { // it is undeclared, or refers to the rest of the tool's schema
		return nil
	}
	for _, value := range values {
		decoded, _ := schema.Decode([]byte(value.Raw))
		if err := takes.Validate(decoded); err != nil {
			return fmt.Errorf("the argument is never %s: %w", text.Line(value.Raw, 80), err)
		}
	}
	return nil
}
