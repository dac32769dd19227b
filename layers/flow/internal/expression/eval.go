package expression

import (
	"fmt"

	"github.com/expr-lang/expr/ast"

	"github.com/compose/compose/internal/text"
)

// An evaluator is the state of one call of Eval.
type evaluator struct {
	budget
	vars     map[string]any
	patterns map[string]*pattern // those that have been compiled
}

// A binding is a name from a let or a predicate, in a chain from the innermost
// outwards. The evaluator binds values and the checker binds types.
type binding[T any] struct {
	name  string
	value T
	outer *binding[T]
}

func (b *binding[T]) with(name string, value T) *binding[T] {
	return &binding[T]{name: name, value: value, outer: b}
}

func (b *binding[T]) lookup(name string) (value T, ok bool) {
	for ; b != nil; b = b.outer {
		if b.name == name {
			return b.value, true
		}
	}
	return value, false
}

type locals = *binding[any]

func (e *evaluator) eval(node ast.Node, local locals) (any, error) {
	if err := e.spend(1); err != nil {
		return nil, err
	}

	switch n := node.(type) {
	case *ast.ConstantNode:
		return constantValue(n), nil
	case *ast.IdentifierNode:
		return e.variable(n.Value, local)
	case *ast.PointerNode:
		return e.variable("#"+n.Name, local)
	case *ast.ChainNode, *ast.MemberNode, *ast.SliceNode, *ast.CallNode:
		value, _, err := e.access(node, local)
		return value, err
	case *ast.UnaryNode:
		return e.unary(n, local)
	case *ast.BinaryNode:
		return e.binary(n, local)
	case *ast.BuiltinNode:
		return e.callFunction(n.Name, n.Arguments, local)
	case *ast.PredicateNode:
		return predicate{evaluator: e, body: n.Node, local: local}, nil
	case *ast.ConditionalNode:
		holds, err := e.condition(n.Cond, local)
		if err != nil {
			return nil, err
		}
		if holds {
			return e.eval(n.Exp1, local)
		}
		return e.eval(n.Exp2, local)
	case *ast.VariableDeclaratorNode:
		value, err := e.eval(n.Value, local)
		if err != nil {
			return nil, err
		}
		return e.eval(n.Expr, local.with(n.Name, value))
	case *ast.SequenceNode:
		values, err := e.evalEach(n.Nodes, local)
		if err != nil {
			return nil, err
		}
		return values[len(values)-1], nil
	case *ast.ArrayNode:
		list, err := e.evalEach(n.Nodes, local)
		if err != nil {
			return nil, err
		}
		return list, e.made(list)
	case *ast.MapNode:
		return e.object(n, local)
	}
	return nil, fmt.Errorf("%s is not supported", node)
}

func constantValue(n *ast.ConstantNode) any {
	switch value := n.Value.(type) {
	case envText:
		return string(value)
	case unsetVariable:
		return nil
	}
	return n.Value
}

func (e *evaluator) evalEach(nodes []ast.Node, local locals) ([]any, error) {
	values := make([]any, len(nodes))
	for i, node := range nodes {
		value, err := e.eval(node, local)
		if err != nil {
			return nil, err
		}
		values[i] = value
	}
	return values, nil
}

func (e *evaluator) variable(name string, local locals) (any, error) {
	if value, ok := local.lookup(name); ok {
		return value, nil
	}
	if value, ok := e.vars[name]; ok {
		return value, nil
	}
	if name == "$env" {
		return e.vars, nil
	}
	return nil, typeErrorf("unknown variable %q%s", name, keyHint(name, e.vars))
}

// keyHint suggests a key of an object, unless the object is large.
func keyHint(key string, object map[string]any) string {
	if len(object) > 50 {
		return ""
	}
	keys := sortedKeys(object)
	if closest := text.Closest(key, keys); closest != "" {
		return fmt.Sprintf("; did you mean %s?", show(closest))
	}
	return ""
}

func (e *evaluator) condition(node ast.Node, local locals) (bool, error) {
	value, err := e.eval(node, local)
	if err != nil {
		return false, err
	}
	holds, ok := value.(bool)
	if !ok {
		return false, wrongKind(conditionName(node), boolKind, kindOf(value))
	}
	return holds, nil
}

func conditionName(node ast.Node) string {
	if path := pathOf(node); path != "" {
		return "the condition " + path
	}
	return "a condition"
}

func (e *evaluator) object(n *ast.MapNode, local locals) (any, error) {
	object := make(map[string]any, len(n.Pairs))
	for _, node := range n.Pairs {
		pair := node.(*ast.PairNode)
		parts, err := e.evalEach([]ast.Node{pair.Key, pair.Value}, local)
		if err != nil {
			return nil, err
		}
		key, err := e.toKey(parts[0])
		if err != nil {
			return nil, err
		}
		object[key] = parts[1]
	}
	return object, e.made(object)
}

// keyKinds are the values that become text when they are used as an object's key.
const keyKinds = stringKind | numberKind | boolKind

func (e *evaluator) toKey(value any) (string, error) {
	if kindOf(value)&keyKinds == 0 {
		return "", wrongKind("a key", keyKinds, kindOf(value))
	}
	if err := e.read(value); err != nil {
		return "", err
	}
	return e.toText(value)
}

func (e *evaluator) unary(n *ast.UnaryNode, local locals) (any, error) {
	if n.Operator == "!" || n.Operator == "not" {
		holds, err := e.condition(n.Node, local)
		return !holds, err
	}
	value, err := e.eval(n.Node, local)
	if err != nil {
		return nil, err
	}
	if kindOf(value)&signedKinds == 0 {
		return nil, wrongKind("what follows "+n.Operator, signedKinds, kindOf(value))
	}
	if n.Operator == "+" {
		return value, nil
	}
	return e.operate("*", value, fromInt(-1))
}

// signedKinds are the values that can follow a sign.
const signedKinds = numberKind | durationKind

func (e *evaluator) binary(n *ast.BinaryNode, local locals) (any, error) {
	switch n.Operator {
	case "&&", "and", "||", "or":
		decisive := n.Operator == "||" || n.Operator == "or"
		holds, err := e.condition(n.Left, local)
		if err != nil || holds == decisive {
			return holds, err
		}
		return e.condition(n.Right, local)
	}

	left, err := e.eval(n.Left, local)
	if err != nil {
		return nil, err
	}
	if n.Operator == "??" && left != nil {
		return left, nil
	}
	right, err := e.eval(n.Right, local)
	if err != nil || n.Operator == "??" {
		return right, err
	}
	return e.operate(n.Operator, left, right)
}
