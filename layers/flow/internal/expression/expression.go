// Package expression evaluates and checks the "${…}" expressions of a flow.
//
// The syntax is that of expr (https://expr-lang.org), whose parser it uses. It
// walks the parsed tree itself, because expr's machine has binary numbers, reads
// a missing key as nil and knows the clock.
//
// [Compile] parses a value from a config, [Value.Check] finds what is sure to be
// wrong with it given the [Type] of each variable, and [Value.Eval] computes it.
package expression

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/text"
)

// A Value is a JSON value from a flow's config, whose strings may hold
// expressions. It is safe for concurrent use.
type Value struct {
	keys []string // lead from the outermost value to this one

	// source is the value as it was given. For a string, a list or an object,
	// one of the fields below has its compiled parts.
	source  any
	pieces  []piece
	items   []*Value
	members map[string]*Value
}

// A Problem is a mistake in a [Value].
type Problem struct {
	// Keys lead to the member that is wrong, with a list's indexes in decimal.
	// They are empty for the value as a whole.
	Keys []string
	// Offset counts bytes from the start of that member, if it is a string.
	Offset int
	// InKey says that the last of Keys is itself the mistake, as for an unknown argument.
	InKey   bool
	Message string
	// Warning says that the value is allowed, but probably not meant.
	Warning bool
}

// Compile parses the expressions in a JSON value: nil, bool, string,
// json.Number, []any or map[string]any. An object's keys are never expressions.
//
// It calls env, which may be nil, for each variable of the environment that is
// named, and does not keep it. The Value is never nil: an expression that has a
// problem is of any type for Check, and an error for Eval.
func Compile(value any, env func(name string) (string, bool)) (*Value, []Problem) {
	if env == nil {
		env = func(string) (string, bool) { return "", false }
	}
	c := &compiler{env: env}
	compiled := c.compile(value, nil)
	return compiled, c.problems
}

type compiler struct {
	env      func(name string) (string, bool)
	problems []Problem
}

func (c *compiler) compile(source any, keys []string) *Value {
	v := &Value{keys: keys, source: source}
	switch source := source.(type) {
	case string:
		v.pieces = c.compileString(source, keys)
	case []any:
		for i, item := range source {
			v.items = append(v.items, c.compile(item, withKey(keys, strconv.Itoa(i))))
		}
	case map[string]any:
		v.members = map[string]*Value{}
		for _, key := range sortedKeys(source) {
			v.members[key] = c.compile(source[key], withKey(keys, key))
		}
	}
	return v
}

func (c *compiler) compileString(source string, keys []string) []piece {
	pieces := scan(source)
	for i := range pieces {
		p := &pieces[i]
		if !p.isExpression {
			continue
		}
		for _, problem := range p.parse(c.env) {
			problem.Keys = keys
			c.problems = append(c.problems, problem)
			p.err = errors.New(problem.Message)
		}
	}
	return pieces
}

// Eval returns the value for the given variables. They and the result are JSON
// values: nil, bool, string, json.Number, []any and map[string]any.
//
// It does not change vars, and reads only what the expressions name. The result
// may share lists and objects with vars.
func (v *Value) Eval(vars map[string]any) (any, error) {
	return v.eval(&evaluator{vars: vars})
}

func (v *Value) eval(e *evaluator) (any, error) {
	switch v.source.(type) {
	case string:
		return v.evalString(e)
	case []any:
		list := make([]any, len(v.items))
		for i, item := range v.items {
			value, err := item.eval(e)
			if err != nil {
				return nil, err
			}
			list[i] = value
		}
		return list, nil
	case map[string]any:
		object := make(map[string]any, len(v.members))
		for _, key := range sortedKeys(v.members) {
			value, err := v.members[key].eval(e)
			if err != nil {
				return nil, err
			}
			object[key] = value
		}
		return object, nil
	}
	return v.source, nil
}

func (v *Value) evalString(e *evaluator) (any, error) {
	if p := v.soleExpression(); p != nil {
		value, err := p.value(e)
		if err != nil {
			return nil, p.quote(err)
		}
		return value, nil
	}

	var joined strings.Builder
	for _, p := range v.pieces {
		part, err := p.asText(e)
		if err != nil {
			return nil, p.quote(err)
		}
		joined.WriteString(part)
	}
	return joined.String(), nil
}

// LiteralMembers returns a value that is written as an object, with null in place
// of each member that has an expression in it. For any other value it returns nil.
func (v *Value) LiteralMembers() map[string]any {
	if v.members == nil {
		return nil
	}
	object := map[string]any{}
	for key, member := range v.members {
		object[key] = nil
		if member.isLiteral() {
			object[key], _ = member.Eval(nil) // only an expression can fail
		}
	}
	return object
}

func (v *Value) isLiteral() bool {
	for _, part := range slices.AppendSeq(slices.Clone(v.items), maps.Values(v.members)) {
		if !part.isLiteral() {
			return false
		}
	}
	return !slices.ContainsFunc(v.pieces, func(p piece) bool { return p.isExpression })
}

// soleExpression returns the expression that is all of a string, or nil.
func (v *Value) soleExpression() *piece {
	if len(v.pieces) == 1 && v.pieces[0].isExpression {
		return &v.pieces[0]
	}
	return nil
}

// value evaluates an expression to a JSON value.
func (p *piece) value(e *evaluator) (any, error) {
	if p.err != nil {
		return nil, p.err
	}
	value, err := e.eval(p.tree, nil)
	if err != nil || pathOf(p.tree) != "" { // what a path reads from the variables is JSON already
		return value, err
	}
	return e.export(value, 0)
}

// asText evaluates a piece as a part of a longer string.
func (p *piece) asText(e *evaluator) (string, error) {
	if !p.isExpression {
		return p.text, nil
	}
	value, err := p.value(e)
	if err != nil || value == nil {
		return "", err
	}
	part, err := e.toText(value)
	if err != nil {
		return "", err
	}
	return part, e.allocate(len(part))
}

// quote puts the expression before an error of its evaluation.
func (p *piece) quote(err error) error {
	return fmt.Errorf("${%s}: %w", text.Line(p.text, 200), err)
}

func withKey(keys []string, key string) []string {
	return append(slices.Clip(keys), key)
}

func sortedKeys[V any](m map[string]V) []string {
	return slices.Sorted(maps.Keys(m))
}
