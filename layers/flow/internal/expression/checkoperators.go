package expression

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"
)

func (c *checker) unary(n *ast.UnaryNode, local localTypes) *Type {
	if n.Operator == "!" || n.Operator == "not" {
		c.condition(n.Node, local)
		return Bool
	}
	operand := c.expect(n.Node, "what follows "+n.Operator, signedKinds, local)
	if number, ok := operand.value.(json.Number); ok && n.Operator == "-" {
		if negated, err := arithmetic(subtract).apply("0", number); err == nil {
			return literal(negated)
		}
	}
	return c.operation(n, "*", operand, Number)
}

func (c *checker) binary(n *ast.BinaryNode, local localTypes) *Type {
	switch n.Operator {
	case "&&", "and", "||", "or":
		c.condition(n.Left, local)
		c.condition(n.Right, local)
		return Bool
	}

	left := c.check(n.Left, local)
	right := c.check(n.Right, local)
	switch n.Operator {
	case "??":
		return Union(left.only(anyKind&^nullKind), right)
	case "==", "!=":
		c.checkComparable(n, left, right)
		c.checkEnum(n.Left, left, nameOf(n.Right), right)
		c.checkEnum(n.Right, right, nameOf(n.Left), left)
	case "in":
		c.checkMembership(n, left, right)
	case "matches":
		if source, ok := stringConstant(n.Right); ok {
			if _, err := compilePattern(source); err != nil {
				c.report(n.Right, err)
			}
		}
	}
	return c.operation(n, n.Operator, left, right)
}

// operation returns the results of the overloads that the operands allow.
func (c *checker) operation(at ast.Node, operator string, left, right *Type) *Type {
	leftKinds := left.kinds()
	rightKinds := right.kinds()
	var results []*Type
	for _, o := range operators[operator] {
		// Data is never a date or a duration, so those count only once one has been made.
		needsTime := o.left&^timeKinds == 0 || o.right&^timeKinds == 0
		if o.left&leftKinds != 0 && o.right&rightKinds != 0 && (c.usesTime || !needsTime) {
			results = append(results, o.result)
		}
	}
	if len(results) == 0 {
		return c.report(at, wrongOperands(operator, leftKinds, rightKinds))
	}
	return Union(slices.Compact(results)...)
}

// checkComparable reports two types whose values are never equal. Anything may
// be compared with null.
func (c *checker) checkComparable(at ast.Node, left, right *Type) {
	leftKinds := left.kinds() &^ nullKind
	rightKinds := right.kinds() &^ nullKind
	if leftKinds != 0 && rightKinds != 0 && leftKinds&rightKinds == 0 {
		c.report(at, fmt.Errorf("%s never equals %s%s", leftKinds, rightKinds, conversionHint(leftKinds, rightKinds)))
	}
}

func (c *checker) checkMembership(n *ast.BinaryNode, item, container *Type) {
	if container.kinds()&^nullKind != listKind {
		return
	}
	c.checkComparable(n, item, container.Element())
	c.checkEnum(n.Left, item, "an item", container.Element())
	if list, ok := n.Right.(*ast.ArrayNode); ok {
		for i, node := range list.Nodes {
			c.checkEnum(node, container.items[i], nameOf(n.Left), item)
		}
	}
}

// checkEnum reports a node of type t whose value is known, if what it is compared
// with is an enum that lacks that value.
func (c *checker) checkEnum(node ast.Node, t *Type, otherName string, other *Type) {
	if t.value == nil {
		return
	}
	options := other.only(t.kind).alternatives()
	if outsideEnum(t.value, options) {
		c.report(leftmost(node), fmt.Errorf("%s is never %s%s", otherName, show(t.value), enumHint(t.value, options)))
	}
}
