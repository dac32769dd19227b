package expression

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"
)

func (c *checker) callMethod(n *ast.CallNode, local localTypes) *Type {
	callee := n.Callee.(*ast.MemberNode) // Compile refuses any other
	nodes := append([]ast.Node{callee.Node}, n.Arguments...)
	args := c.checkEach(nodes, local)
	name, _ := stringConstant(callee.Property)
	f, err := findMethod(name, args[0].kinds())
	if err != nil {
		return c.report(n, err)
	}
	return c.call(n, name, f, nodes, args, 1)
}

func (c *checker) callFunction(n *ast.BuiltinNode, local localTypes) *Type {
	args := make([]*Type, len(n.Arguments))
	for i, node := range n.Arguments {
		p, isPredicate := node.(*ast.PredicateNode)
		if !isPredicate {
			args[i] = c.check(node, local)
			continue
		}
		inner := local.with("#index", Number).with("#", args[0].Element())
		if n.Name == "reduce" {
			inner = inner.with("#acc", Any)
		}
		args[i] = c.check(p.Node, inner)
	}

	if dateFunctions[n.Name] != nil {
		c.usesTime = true
		c.tryLiterals(n)
	}
	return c.call(n, n.Name, functions[n.Name], n.Arguments, args, 0)
}

// tryLiterals makes a call whose arguments are all string literals, such as
// duration("3 days"), and reports its error.
func (c *checker) tryLiterals(n *ast.BuiltinNode) {
	for _, node := range n.Arguments {
		if _, ok := stringConstant(node); !ok {
			return
		}
	}
	if _, err := new(evaluator).eval(n, nil); err != nil {
		c.report(n, err)
	}
}

func (c *checker) call(at ast.Node, name string, f *function, nodes []ast.Node, args []*Type, receivers int) *Type {
	kinds := make([]kind, len(args))
	for i, arg := range args {
		kinds[i] = arg.kinds()
	}
	if i, err := f.checkArguments(name, kinds, receivers); err != nil {
		if i >= 0 {
			at = leftmost(nodes[i])
		}
		return c.report(at, err)
	}
	if f.items != 0 {
		c.checkItems(name, f, nodes, args)
	}
	return f.result(args)
}

// checkItems holds a predicate's result, or else the items of the lists, to
// what the function works on.
func (c *checker) checkItems(name string, f *function, nodes []ast.Node, args []*Type) {
	hasPredicate := len(args) > 1 && slices.Contains(f.params, predicateKind)
	for i, node := range nodes {
		_, isPredicate := node.(*ast.PredicateNode)
		got := args[i].Element().kinds()
		if isPredicate {
			got = args[i].kinds()
		}
		if isPredicate == hasPredicate && got&f.items == 0 {
			c.report(leftmost(node), fmt.Errorf("%s: %w", name, wrongKind(itemsName(hasPredicate), f.items, got)))
		}
	}
}
