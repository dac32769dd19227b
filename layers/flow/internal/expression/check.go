package expression

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
)

// Check returns the type of the value, and the mistakes in its expressions. The
// scope is an [Object] with a field for each variable.
//
// It reports only what is sure to be wrong, and a field that no schema lists.
// Reading what may be absent or null is no mistake here, and can fail in Eval.
func (v *Value) Check(scope *Type) (*Type, []Problem) {
	c := &checker{root: v, scope: scope, reported: map[ast.Node]bool{}}
	t := c.value(v)
	if c.usesTime {
		t = t.exported(map[*Type]*Type{})
	}
	return t, c.problems
}

// A checker is the state of one call of Check. After a mistake it takes the
// node for Any, so that one mistake gives one problem.
type checker struct {
	root     *Value
	scope    *Type
	usesTime bool // there is a date, a duration or a time zone somewhere
	problems []Problem
	reported map[ast.Node]bool

	// The expression that is being checked, and the keys of its string.
	piece *piece
	keys  []string
}

type localTypes = *binding[*Type]

// report notes a node's first mistake, and returns the type to go on with.
func (c *checker) report(at ast.Node, err error) *Type {
	// The parser uses one node twice in a < b < c.
	if !c.reported[at] {
		c.reported[at] = true
		c.problems = append(c.problems, Problem{Keys: c.keys, Offset: c.piece.offsetOf(at.Location().From), Message: err.Error()})
	}
	return Any
}

// leftmost returns the node with which the text of a node starts.
func leftmost(node ast.Node) ast.Node {
	switch n := node.(type) {
	case *ast.BinaryNode:
		return leftmost(n.Left)
	case *ast.ChainNode:
		return leftmost(n.Node)
	case *ast.MemberNode:
		return leftmost(n.Node)
	case *ast.SliceNode:
		return leftmost(n.Node)
	case *ast.CallNode:
		return leftmost(n.Callee)
	case *ast.ConditionalNode:
		return leftmost(n.Cond)
	}
	return node
}

func (c *checker) value(v *Value) *Type {
	switch v.source.(type) {
	case string:
		return c.stringValue(v)
	case []any:
		items := make([]*Type, len(v.items))
		for i, item := range v.items {
			items[i] = c.value(item)
		}
		return listOfItems(items)
	case map[string]any:
		object := c.writtenObject()
		for _, key := range sortedKeys(v.members) {
			object.fields[key] = Field{Type: c.value(v.members[key])}
		}
		return object
	}
	return literal(v.source)
}

func (c *checker) writtenObject() *Type {
	object := Object("", map[string]Field{})
	object.writtenIn = c.root
	return object
}

// otherTemplate matches {{ name… }}, as other tools write an expression. After a $
// it was escaped on purpose.
var otherTemplate = lazy.Regexp(`(?:^|[^$])(\{\{\s*(\w+)[^{}]*\}\})`)

// warnOfTemplates reports plain text that seems meant to read a variable.
func (c *checker) warnOfTemplates(v *Value) {
	for _, p := range v.pieces {
		if p.isExpression {
			continue
		}
		for _, match := range otherTemplate().FindAllStringSubmatch(p.text, -1) {
			written := match[1]
			name := match[2]
			if name == "env" || len(c.scope.member(literal(name))) > 0 {
				message := fmt.Sprintf("%s is plain text; an expression stands inside ${…}", text.Line(written, 80))
				offset := max(strings.Index(v.source.(string), written), 0)
				c.problems = append(c.problems, Problem{Keys: v.keys, Offset: offset, Message: message, Warning: true})
				return
			}
		}
	}
}

func (c *checker) stringValue(v *Value) *Type {
	c.warnOfTemplates(v)
	if len(v.pieces) == 0 {
		return literal("")
	}
	if len(v.pieces) == 1 && !v.pieces[0].isExpression {
		return literal(v.pieces[0].text)
	}
	last := Any
	for i, p := range v.pieces {
		if p.isExpression && p.err == nil {
			c.piece = &v.pieces[i]
			c.keys = v.keys
			last = c.check(p.tree, nil)
		}
	}
	if v.soleExpression() != nil {
		return last
	}
	return String
}

func (c *checker) check(node ast.Node, local localTypes) *Type {
	switch n := node.(type) {
	case *ast.ConstantNode:
		return constantType(n)
	case *ast.IdentifierNode:
		return c.variable(n, local)
	case *ast.PointerNode:
		if t, ok := local.lookup("#" + n.Name); ok {
			return t
		}
		return c.report(n, fmt.Errorf("unknown name #%s; a predicate has # and #index, and that of reduce also #acc", n.Name))
	case *ast.ChainNode:
		return Nullable(c.check(n.Node, local))
	case *ast.MemberNode:
		return c.member(n, local)
	case *ast.SliceNode:
		return c.slice(n, local)
	case *ast.CallNode:
		return c.callMethod(n, local)
	case *ast.BuiltinNode:
		return c.callFunction(n, local)
	case *ast.UnaryNode:
		return c.unary(n, local)
	case *ast.BinaryNode:
		return c.binary(n, local)
	case *ast.ConditionalNode:
		c.condition(n.Cond, local)
		return Union(c.check(n.Exp1, local), c.check(n.Exp2, local))
	case *ast.VariableDeclaratorNode:
		return c.check(n.Expr, local.with(n.Name, c.check(n.Value, local)))
	case *ast.SequenceNode:
		return c.checkEach(n.Nodes, local)[len(n.Nodes)-1]
	case *ast.ArrayNode:
		return listOfItems(c.checkEach(n.Nodes, local))
	case *ast.MapNode:
		return c.object(n, local)
	}
	return Any
}

func constantType(n *ast.ConstantNode) *Type {
	switch n.Value.(type) {
	case envText:
		return String
	case unsetVariable:
		return Nullable(String)
	}
	return literal(n.Value)
}

func (c *checker) checkEach(nodes []ast.Node, local localTypes) []*Type {
	types := make([]*Type, len(nodes))
	for i, node := range nodes {
		types[i] = c.check(node, local)
	}
	return types
}

// expect checks a node that must be of one of the wanted kinds.
func (c *checker) expect(node ast.Node, what string, want kind, local localTypes) *Type {
	t := c.check(node, local)
	if t.kinds()&want == 0 {
		return c.report(leftmost(node), fmt.Errorf("%w%s", wrongKind(what, want, t.kinds()), nilHint(t.kinds(), want)))
	}
	return t.only(want)
}

// nilHint ends the message about a value that may be null and is used as a condition.
func nilHint(got, want kind) string {
	if want == boolKind && got&nullKind != 0 && got != nullKind {
		return "; to test whether it is there, write != nil after it"
	}
	return ""
}

func (c *checker) condition(node ast.Node, local localTypes) {
	c.expect(node, conditionName(node), boolKind, local)
}

func (c *checker) variable(n *ast.IdentifierNode, local localTypes) *Type {
	if t, ok := local.lookup(n.Value); ok {
		return t
	}
	if found := c.scope.member(literal(n.Value)); len(found) > 0 {
		return Union(found...)
	}
	if n.Value == "$env" {
		return orAny(c.scope)
	}

	var names []string
	for b := local; b != nil; b = b.outer {
		if !strings.HasPrefix(b.name, "#") {
			names = append(names, b.name)
		}
	}
	return c.report(n, missingField(c.scope, n.Value, "variable", "", names))
}

func (c *checker) member(n *ast.MemberNode, local localTypes) *Type {
	target := c.check(n.Node, local)
	key := c.check(n.Property, local)
	if found := target.member(key); len(found) > 0 {
		return Union(found...)
	}

	kinds := target.kinds()
	switch {
	case kinds == anyKind && canIndex(kinds, key.kinds()), kinds == nullKind && n.Optional:
		return Any
	case kinds&objectKind != 0 && key.value != nil:
		return c.report(n.Property, missingField(target, fmt.Sprint(key.value), "field", pathOf(n.Node), nil))
	case kindOf(key.value) == stringKind:
		hint := noFieldsHint(kinds, key.value.(string))
		return c.report(n.Property, fmt.Errorf("%s is %s, so it has no field %q%s", nameOf(n.Node), kinds, key.value, hint))
	}
	return c.report(leftmost(n.Property), fmt.Errorf("%s is %s, which cannot be indexed with %s", nameOf(n.Node), kinds, key))
}

func noFieldsHint(target kind, name string) string {
	switch {
	case name == "length" && target&(listKind|stringKind) != 0:
		return "; write len(…)"
	case target&listKind != 0:
		return "; pick an item first, or use map()"
	case target&stringKind != 0:
		return "; if it holds JSON, give it a schema or read it with fromJSON()"
	}
	return ""
}

// missingField explains why no alternative of t gives the named field. The
// suggestion comes from their fields and from others.
func missingField(t *Type, name, defaultNoun, path string, others []string) error {
	noun := ""
	for _, object := range t.only(objectKind).alternatives() {
		if reason := object.fields[name].Unreadable; reason != "" {
			return errors.New(reason)
		}
		noun = cmp.Or(noun, object.noun)
		others = append(others, object.readableFields()...)
	}
	place := ""
	if noun == "" && path != "" {
		place = " in " + path
	}
	slices.Sort(others)
	return fmt.Errorf("unknown %s %q%s%s", cmp.Or(noun, defaultNoun), name, place, text.Hint(name, slices.Compact(others)))
}

func (c *checker) slice(n *ast.SliceNode, local localTypes) *Type {
	target := c.check(n.Node, local)
	for _, bound := range []ast.Node{n.From, n.To} {
		if bound != nil {
			c.expect(bound, "a slice's bound", numberKind, local)
		}
	}

	var results []*Type
	kinds := target.kinds()
	if kinds&stringKind != 0 {
		results = append(results, String)
	}
	if kinds&listKind != 0 {
		results = append(results, ListOf(target.Element()))
	}
	switch {
	case len(results) > 0:
		return Union(results...)
	case kinds == nullKind && n.Optional:
		return Any
	}
	return c.report(n, wrongKind("what is sliced", listKind|stringKind, kinds))
}

func (c *checker) object(n *ast.MapNode, local localTypes) *Type {
	object := c.writtenObject()
	allKnown := true
	for _, node := range n.Pairs {
		pair := node.(*ast.PairNode)
		key := c.expect(pair.Key, "a key", keyKinds, local)
		object.fields[fmt.Sprint(key.value)] = Field{Type: c.check(pair.Value, local)}
		allKnown = allKnown && key.value != nil
	}
	if !allKnown {
		return MapOf(Any)
	}
	return object
}
