package expression

import (
	"cmp"
	"encoding/json"
	"fmt"

	"github.com/expr-lang/expr/ast"
)

// access evaluates a chain of fields, indexes, slices and methods. Once a ?. meets
// null, the rest of the chain is skipped and its value is null.
func (e *evaluator) access(node ast.Node, local locals) (value any, skipped bool, err error) {
	switch n := node.(type) {
	case *ast.ChainNode:
		return e.access(n.Node, local)
	case *ast.MemberNode:
		target, skipped, err := e.target(n.Node, n.Optional, local)
		if err != nil || skipped {
			return nil, skipped, err
		}
		value, err = e.member(n, target, local)
		return value, false, err
	case *ast.SliceNode:
		target, skipped, err := e.target(n.Node, n.Optional, local)
		if err != nil || skipped {
			return nil, skipped, err
		}
		value, err = e.slice(n, target, local)
		return value, false, err
	case *ast.CallNode:
		callee := n.Callee.(*ast.MemberNode) // Compile refuses any other
		target, skipped, err := e.target(callee.Node, callee.Optional, local)
		if err != nil || skipped {
			return nil, skipped, err
		}
		name, _ := stringConstant(callee.Property)
		value, err = e.callMethod(name, target, n.Arguments, local)
		return value, false, err
	}
	value, err = e.eval(node, local)
	return value, false, err
}

// target evaluates what stands before a dot or a bracket.
func (e *evaluator) target(node ast.Node, optional bool, local locals) (value any, skipped bool, err error) {
	value, skipped, err = e.access(node, local)
	return value, skipped || optional && value == nil, err
}

func (e *evaluator) member(n *ast.MemberNode, target any, local locals) (any, error) {
	key, err := e.eval(n.Property, local)
	if err != nil {
		return nil, err
	}
	value, found, err := e.lookUp(target, key)
	switch {
	case target == nil:
		return nil, typeErrorf("%s is null, so it has no %s; read it with ?. if it may be null", nameOf(n.Node), show(key))
	case err != nil:
		return nil, fmt.Errorf("%s: %w", nameOf(n.Node), err)
	case found || n.Optional:
		return value, nil
	}

	object, isObject := target.(map[string]any)
	if !isObject {
		return nil, fmt.Errorf("%s has no index %s: its length is %d", nameOf(n.Node), show(key), length(target))
	}
	hint := cmp.Or(keyHint(fmt.Sprint(key), object), "; read it with ?. if it may be absent")
	return nil, typeErrorf("%s has no key %s%s", nameOf(n.Node), show(key), hint)
}

// lookUp reads an object's key, a list's item or a string's character. A
// negative index counts from the end.
func (e *evaluator) lookUp(target, key any) (value any, found bool, err error) {
	if !canIndex(kindOf(target), kindOf(key)) {
		return nil, false, typeErrorf("cannot read %s of %s", show(key), kindOf(target))
	}
	if object, ok := target.(map[string]any); ok {
		name, err := e.toKey(key)
		value, found = object[name]
		return value, found, err
	}

	i, err := toInt(key.(json.Number))
	if err != nil {
		return nil, false, err
	}
	size := length(target)
	if i < 0 {
		i += size
	}
	if i < 0 || i >= size {
		return nil, false, e.readIfString(target)
	}
	if list, ok := target.([]any); ok {
		return list[i], true, nil
	}
	return substring(target.(string), i, i+1), true, e.read(target)
}

// canIndex reports whether a value of one of the first kinds can be indexed with
// one of the second.
func canIndex(target, key kind) bool {
	return target&objectKind != 0 && key&keyKinds != 0 ||
		target&(listKind|stringKind) != 0 && key&numberKind != 0
}

func (e *evaluator) slice(n *ast.SliceNode, target any, local locals) (any, error) {
	if kindOf(target)&(listKind|stringKind) == 0 {
		return nil, wrongKind("what is sliced", listKind|stringKind, kindOf(target))
	}
	size := length(target)
	from, err := e.sliceBound(n.From, 0, size, local)
	if err != nil {
		return nil, err
	}
	to, err := e.sliceBound(n.To, size, size, local)
	if err != nil {
		return nil, err
	}
	from = min(from, to)

	if list, ok := target.([]any); ok {
		return list[from:to:to], nil
	}
	return substring(target.(string), from, to), e.read(target)
}

func (e *evaluator) sliceBound(node ast.Node, absent, size int, local locals) (int, error) {
	if node == nil {
		return absent, nil
	}
	value, err := e.eval(node, local)
	if err != nil {
		return 0, err
	}
	number, ok := value.(json.Number)
	if !ok {
		return 0, wrongKind("a slice's bound", numberKind, kindOf(value))
	}
	i, err := toInt(number)
	if i < 0 {
		i += size
	}
	return min(max(i, 0), size), err
}
