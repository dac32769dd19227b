package expression

import "github.com/expr-lang/expr/ast"

const secretMessage = "this variable is one of the spec's secrets, and a flow's values are stored; " +
	"give it to the tool in its env or headers, or list it under not_secret"

// CheckSecrets reports each variable of the environment that holds a secret and
// becomes a part of the value as it is. One that is only tested is no mistake.
func (v *Value) CheckSecrets(isSecret func(value string) bool) []Problem {
	var problems []Problem
	for _, p := range v.pieces {
		for _, constant := range constantsInResult(p.tree) {
			value, isVariable := constant.Value.(envText)
			if isVariable && isSecret(string(value)) {
				problems = append(problems, Problem{Keys: v.keys, Offset: p.offsetOf(constant.Location().From), Message: secretMessage})
			}
		}
	}
	for _, item := range v.items {
		problems = append(problems, item.CheckSecrets(isSecret)...)
	}
	for _, key := range sortedKeys(v.members) {
		problems = append(problems, v.members[key].CheckSecrets(isSecret)...)
	}
	return problems
}

// constantsInResult returns the constants that a node, which may be nil, gives as
// its result or joins into it.
func constantsInResult(node ast.Node) []*ast.ConstantNode {
	switch n := node.(type) {
	case *ast.ConstantNode:
		return []*ast.ConstantNode{n}
	case *ast.ChainNode:
		return constantsInResult(n.Node)
	case *ast.ConditionalNode:
		return append(constantsInResult(n.Exp1), constantsInResult(n.Exp2)...)
	case *ast.BinaryNode:
		if n.Operator == "+" || n.Operator == "??" {
			return append(constantsInResult(n.Left), constantsInResult(n.Right)...)
		}
	}
	return nil
}
