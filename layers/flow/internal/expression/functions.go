package expression

import (
	"fmt"
	"maps"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"

	"github.com/compose/compose/internal/text"
)

// A function is a builtin. The evaluator and the checker both hold its
// arguments to params, so run may take their kinds for granted.
type function struct {
	params   []kind
	optional int  // how many of the last params may be left out
	variadic bool // the last param may be repeated

	// items is what the function works on, if not any value: the results of its
	// predicate if it is given one, or else the items of its first argument.
	items kind
	// shallow says that it neither goes through its arguments nor makes anything
	// large, or that it counts its own cost.
	shallow bool

	// result is given the types of the arguments. A predicate's is that of its result.
	result func(args []*Type) *Type
	run    func(e *evaluator, args []any) (any, error)
}

// predicateKind is the parameter that takes a predicate. The parser sees to it
// that one stands there, and nowhere else.
const predicateKind = anyKind + 1

var functions = map[string]*function{}

// The tables refer to the evaluator, which refers to functions, so they cannot
// be joined in its declaration.
func init() {
	maps.Copy(functions, dateFunctions)
	maps.Copy(functions, listFunctions)
	maps.Copy(functions, numberFunctions)
	maps.Copy(functions, objectFunctions)
	maps.Copy(functions, predicateFunctions)
	maps.Copy(functions, stringFunctions)
}

func always(t *Type) func([]*Type) *Type {
	return func([]*Type) *Type { return t }
}

// optional returns the argument at i, or fallback if it was left out.
func optional[T any](args []any, i int, fallback T) T {
	if i < len(args) {
		return args[i].(T)
	}
	return fallback
}

// unknownFunction says why a name cannot be called.
func unknownFunction(name string) string {
	if name == "now" {
		return "there is no now(): an expression has no clock; get the time from an input or a tool"
	}
	if closest := text.Closest(name, sortedKeys(functions)); closest != "" {
		return fmt.Sprintf("unknown function %q; did you mean %q?", name, closest)
	}
	return fmt.Sprintf("unknown function %q", name)
}

func findMethod(name string, receiver kind) (*function, error) {
	if f := methods[name]; f != nil && f.params[0]&receiver != 0 {
		return f, nil
	}
	if functions[name] != nil {
		return nil, typeErrorf("%s is a function, not a method; write %[1]s(x) or x | %[1]s()", name)
	}
	var known []string
	for other, f := range methods {
		if f.params[0]&receiver != 0 {
			known = append(known, other)
		}
	}
	return nil, typeErrorf("%s has no method %q%s", receiver, name, text.Hint(name, known))
}

// checkArguments holds the kinds of a call's arguments to the parameters. With
// an error it returns the index of the argument, or -1 if their number is wrong.
// For a method, receivers is 1: a message does not count what stands before the dot.
func (f *function) checkArguments(name string, args []kind, receivers int) (int, error) {
	least := len(f.params) - f.optional
	if len(args) < least || len(args) > len(f.params) && !f.variadic {
		return -1, typeErrorf("%s takes %s, not %d", name, f.arity(receivers), len(args)-receivers)
	}
	for i, got := range args {
		want := f.params[min(i, len(f.params)-1)]
		if want != predicateKind && want&got == 0 {
			return i, wrongKind(fmt.Sprintf("argument %d of %s", i+1-receivers, name), want, got)
		}
	}
	return 0, nil
}

func (f *function) arity(receivers int) string {
	most := len(f.params) - receivers
	switch {
	case f.variadic:
		return fmt.Sprintf("%d or more arguments", most-f.optional)
	case f.optional > 0:
		return fmt.Sprintf("%d to %d arguments", most-f.optional, most)
	case most == 1:
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", most)
}

func (e *evaluator) callFunction(name string, nodes []ast.Node, local locals) (any, error) {
	args, err := e.evalEach(nodes, local)
	if err != nil {
		return nil, err
	}
	return e.call(name, functions[name], args, 0)
}

func (e *evaluator) callMethod(name string, receiver any, nodes []ast.Node, local locals) (any, error) {
	f, err := findMethod(name, kindOf(receiver))
	if err != nil {
		return nil, err
	}
	args, err := e.evalEach(nodes, local)
	if err != nil {
		return nil, err
	}
	return e.call(name, f, append([]any{receiver}, args...), 1)
}

func (e *evaluator) call(name string, f *function, args []any, receivers int) (any, error) {
	kinds := make([]kind, len(args))
	for i, arg := range args {
		kinds[i] = kindOf(arg)
	}
	if _, err := f.checkArguments(name, kinds, receivers); err != nil {
		return nil, err
	}

	if !f.shallow {
		for _, arg := range args {
			if err := e.read(arg); err != nil {
				return nil, err
			}
		}
	}
	result, err := f.run(e, args)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if f.shallow {
		return result, nil
	}
	return result, e.made(result)
}

// A predicate is an argument that is evaluated once for each item of a list.
type predicate struct {
	evaluator *evaluator
	body      ast.Node
	local     locals
}

func (p predicate) bind(i int, item any) locals {
	return p.local.with("#index", fromInt(i)).with("#", item)
}

func (p predicate) value(i int, item any) (any, error) {
	return p.evaluator.eval(p.body, p.bind(i, item))
}

func (p predicate) holds(i int, item any) (bool, error) {
	return p.evaluator.condition(p.body, p.bind(i, item))
}

// length counts a string's characters, a list's items or an object's members.
func length(value any) int {
	switch value := value.(type) {
	case string:
		return utf8.RuneCountInString(value)
	case []any:
		return len(value)
	}
	return len(value.(map[string]any))
}

// readIfString counts the cost of [length], which goes only through a string.
func (e *evaluator) readIfString(value any) error {
	if kindOf(value) != stringKind {
		return nil
	}
	return e.read(value)
}
