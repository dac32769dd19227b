package expression

import (
	"maps"
	"slices"

	"github.com/expr-lang/expr/ast"
)

// UsesWhole reports whether the value may use a variable other than by reading a named
// field of it. Only then can the value's type hold that variable's.
func (v *Value) UsesWhole(variable string) bool {
	uses := &useCounter{variable: variable}
	for _, p := range v.pieces {
		if p.tree != nil {
			ast.Walk(&p.tree, uses)
		}
	}
	usesWhole := func(part *Value) bool { return part.UsesWhole(variable) }
	return uses.all > uses.ofField ||
		slices.ContainsFunc(v.items, usesWhole) ||
		slices.ContainsFunc(slices.Collect(maps.Values(v.members)), usesWhole)
}

// A useCounter counts the uses of a variable, and those of them that read a named field.
type useCounter struct {
	variable     string
	all, ofField int
}

func (u *useCounter) Visit(node *ast.Node) {
	if isName(*node, u.variable) || isName(*node, "$env") { // $env holds every variable
		u.all++
	}
	if member, ok := (*node).(*ast.MemberNode); ok && isName(member.Node, u.variable) {
		if _, isNamed := stringConstant(member.Property); isNamed {
			u.ofField++
		}
	}
}

func isName(node ast.Node, name string) bool {
	identifier, ok := node.(*ast.IdentifierNode)
	return ok && identifier.Value == name
}
