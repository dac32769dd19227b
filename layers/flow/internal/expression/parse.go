package expression

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/parser/lexer"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
)

const variablePattern = `\$\{env\.([A-Za-z_]\w*(?::-[^{}]*)?)\}`

var (
	defaultedVariable = lazy.Regexp(`^env\.[A-Za-z_]\w*:-`)
	leadingVariable   = lazy.Regexp(`^` + variablePattern)
	quotedVariable    = lazy.Regexp(`\$\$\{|` + variablePattern)
)

// envText is a constant that came from the environment. Unlike a literal it may
// differ from run to run, so the checker knows only that it is a string.
type envText string

// A rewriter parses one expression, and turns its numbers, null and the
// variables of the environment into constant nodes.
//
// What expr's parser cannot read is first replaced by a stand-in with as many
// characters, so that every node's position is right for the original.
type rewriter struct {
	piece     *piece
	env       func(name string) (string, bool)
	constants map[int]any // by their position, in characters
	bareEnv   []ast.Node  // the uses of env that name no variable
	visits    int
	problems  []Problem
}

// parse sets the piece's tree, or returns why it cannot.
func (p *piece) parse(env func(name string) (string, bool)) []Problem {
	start := p.offset - len("${")
	switch {
	case len(p.text) > maxLength:
		return []Problem{{Offset: start, Message: fmt.Sprintf("this ${ is not closed within %d KiB, the most for one expression", maxLength>>10)}}
	case p.unclosed:
		return []Problem{{Offset: start, Message: "this ${ is not closed: a } or a quote is missing; write $${ for the text itself"}}
	case strings.TrimSpace(p.text) == "":
		return []Problem{{Offset: start, Message: "the expression is empty; write $${ for the text itself"}}
	}

	r := &rewriter{piece: p, env: env, constants: map[int]any{}}
	if defaultedVariable().MatchString(p.text) {
		p.tree = &ast.ConstantNode{Value: r.variable(strings.TrimPrefix(p.text, "env."), 0)}
		return nil
	}

	tree, err := parser.Parse(r.replaceNumbers(r.replaceVariables(p.text)))
	if err != nil {
		r.reportSyntax(err)
		return r.problems
	}
	ast.Walk(&tree.Node, r)
	if r.visits > maxNodes {
		return []Problem{{Offset: start, Message: tooManyNodes}}
	}
	for _, node := range r.bareEnv {
		r.report(node.Location().From, "env is read one variable at a time, as env.NAME")
	}
	p.tree = tree.Node
	return r.problems
}

// offsetOf converts a position in the expression, in characters, to an offset
// in the whole string, in bytes.
func (p *piece) offsetOf(position int) int {
	for i := range p.text {
		if position <= 0 {
			return p.offset + i
		}
		position--
	}
	return p.offset + len(p.text)
}

func (r *rewriter) report(position int, format string, args ...any) {
	offset := r.piece.offsetOf(position)
	isRepeat := slices.ContainsFunc(r.problems, func(p Problem) bool { return p.Offset == offset })
	if !isRepeat { // the parser uses some nodes twice
		r.problems = append(r.problems, Problem{Offset: offset, Message: fmt.Sprintf(format, args...)})
	}
}

var (
	tokenName = lazy.Regexp(`token \w+\((".*")\)`)
	// The parser takes the brace in map(list, {a: 1}) for that of a block.
	objectAsPredicate = lazy.Regexp(`[,(]\s*\{[^{}:]+$`)
)

func (r *rewriter) reportSyntax(err error) {
	syntax, ok := errors.AsType[*file.Error](err)
	if !ok {
		r.report(0, "%v", err)
		return
	}
	if hasDoubleBraces(r.piece.text) {
		r.report(0, "one pair of braces is enough: write ${…}, not ${{…}}")
		return
	}
	message := tokenName().ReplaceAllString(syntax.Message, "$1")
	switch message {
	case "unexpected token EOF":
		message = "the expression ends too early"
	case "compilation failed: expression exceeds maximum allowed nodes":
		message = tooManyNodes
	case `unexpected "="`:
		message += "; write == to compare"
	case `unexpected ":"`:
		if objectAsPredicate().MatchString(text.Head(r.piece.text, syntax.From)) {
			message += "; to make an object in a predicate, put it in parentheses: ({…})"
		}
	case `unexpected "{"`:
		if strings.Contains(r.piece.text, "${") {
			message += "; inside an expression, write a name without ${ and }"
		}
	}
	r.report(syntax.From, "%s", message)
}

// hasDoubleBraces reports whether a source is an expression with braces around it.
func hasDoubleBraces(source string) bool {
	inner, opens := strings.CutPrefix(source, "{")
	inner, closes := strings.CutSuffix(inner, "}")
	if !opens || !closes {
		return false
	}
	_, err := parser.Parse(inner)
	return err == nil
}

// variable returns the value of NAME or NAME:-default.
func (r *rewriter) variable(reference string, position int) envText {
	name, fallback, hasFallback := strings.Cut(reference, ":-")
	value, isSet := r.env(name)
	if value == "" && hasFallback {
		return envText(fallback)
	}
	if !isSet {
		r.report(position, "the variable %s is not set; set it, or write ${env.%[1]s:-default}", name)
	}
	return envText(value)
}

// replaceVariables puts an identifier in the place of each ${env.NAME} that
// stands outside a string literal.
func (r *rewriter) replaceVariables(source string) string {
	var out strings.Builder
	position := 0
	for source != "" {
		token := source[:max(tokenLength(source), len(text.Head(source, 1)))]
		source = source[len(token):]
		characters := utf8.RuneCountInString(token)
		if match := leadingVariable().FindStringSubmatch(token); match != nil {
			r.constants[position+1] = r.variable(match[1], position+1)
			token = " " + strings.Repeat("_", characters-2) + " "
		}
		out.WriteString(token)
		position += characters
	}
	return out.String()
}

// replaceNumbers notes the exact value of each number, and puts zeros in the
// place of those that may not fit in 64 bits.
func (r *rewriter) replaceNumbers(source string) string {
	tokens, err := lexer.Lex(file.NewSource(source))
	if err != nil {
		return source // the parser reports it
	}
	characters := []rune(source)
	for _, token := range tokens {
		if token.Kind != lexer.Number {
			continue
		}
		number, err := numberLiteral(token.Value)
		if err != nil {
			r.report(token.From, "%v", err)
		}
		r.constants[token.From] = number
		if err != nil || len(number) > 18 {
			copy(characters[token.From:], []rune(strings.Repeat("0", len(token.Value))))
		}
	}
	return string(characters)
}

func numberLiteral(literal string) (json.Number, error) {
	literal = strings.ReplaceAll(literal, "_", "")
	if strings.ContainsAny(literal, "xXoObB") {
		if integer, ok := new(big.Int).SetString(literal, 0); ok {
			literal = integer.String()
		}
	}
	return normalize(json.Number(literal))
}

// Visit is called by [ast.Walk] for each node, after its children.
func (r *rewriter) Visit(node *ast.Node) {
	// The parser uses one node twice in a ?: b and in a < b < c, so nesting them
	// doubles the tree. Cutting off what lies past the limit ends the walk soon.
	r.visits++
	if r.visits > maxNodes {
		*node = &ast.NilNode{}
		return
	}

	position := (*node).Location().From
	replace := func(value any) { ast.Patch(node, &ast.ConstantNode{Value: value}) }

	switch n := (*node).(type) {
	case *ast.NilNode:
		replace(nil)
	case *ast.BoolNode:
		replace(n.Value)
	case *ast.IntegerNode, *ast.FloatNode:
		replace(r.constants[position])
	case *ast.StringNode:
		replace(r.stringLiteral(n.Value, position))
	case *ast.BytesNode:
		r.report(position, "JSON has no bytes; write a string, without the b")
	case *ast.BuiltinNode:
		if functions[n.Name] == nil {
			r.report(position, "%s", unknownFunction(n.Name))
		}
	case *ast.CallNode: // a method, or a function that is not built in
		if _, isMethod := n.Callee.(*ast.MemberNode); !isMethod {
			r.report(position, "%s", unknownFunction(r.nameAt(position)))
		}
	case *ast.VariableDeclaratorNode:
		if n.Name == "env" || n.Name == "null" {
			r.report(position, "%s cannot be the name of a variable", n.Name)
		}
	case *ast.IdentifierNode:
		value, isStandIn := r.constants[position]
		switch {
		case isStandIn:
			replace(value)
		case n.Value == "null":
			replace(nil)
		case n.Value == "env":
			r.bareEnv = append(r.bareEnv, n)
		}
	case *ast.MemberNode:
		name, isNamed := stringConstant(n.Property)
		if i := slices.Index(r.bareEnv, n.Node); i >= 0 && isNamed {
			r.bareEnv = slices.Delete(r.bareEnv, i, i+1)
			*node = r.envMember(n, name)
		}
	}
}

var leadingName = lazy.Regexp(`^[^\s(]*`)

// nameAt returns the name of a call as it is written.
func (r *rewriter) nameAt(position int) string {
	return leadingName().FindString(r.piece.text[r.piece.offsetOf(position)-r.piece.offset:])
}

// envMember returns the constant for env.NAME or env?.NAME.
func (r *rewriter) envMember(n *ast.MemberNode, name string) ast.Node {
	constant := &ast.ConstantNode{}
	constant.SetLocation(n.Node.Location())
	if _, isSet := r.env(name); !isSet && n.Optional {
		constant.Value = unsetVariable{}
		return constant
	}
	constant.Value = r.variable(name, n.Node.Location().From)
	return constant
}

// unsetVariable is the constant for env?.NAME when NAME is not set. It
// evaluates to null, and the checker takes it for a string or null.
type unsetVariable struct{}

// stringLiteral returns the constant for a string literal or a key, with the
// values of the variables that it names.
func (r *rewriter) stringLiteral(literal string, position int) any {
	if constant, ok := r.constants[position]; ok { // a number or a variable, as a key
		return fmt.Sprint(constant)
	}
	usesEnv := false
	literal = quotedVariable().ReplaceAllStringFunc(literal, func(match string) string {
		if match == "$${" {
			return "${"
		}
		usesEnv = true
		return string(r.variable(match[len("${env."):len(match)-1], position))
	})
	if usesEnv {
		return envText(literal)
	}
	return literal
}

// stringConstant returns the text of a string literal or of a field's name.
func stringConstant(node ast.Node) (string, bool) {
	constant, ok := node.(*ast.ConstantNode)
	if !ok {
		return "", false
	}
	s, ok := constant.Value.(string)
	return s, ok
}

// pathOf returns a node such as steps.triage.team or items[0] as text. For a
// node that does more than read a variable it returns "".
func pathOf(node ast.Node) string {
	switch n := node.(type) {
	case *ast.IdentifierNode:
		return n.Value
	case *ast.PointerNode:
		return "#" + n.Name
	case *ast.ChainNode:
		return pathOf(n.Node)
	case *ast.MemberNode:
		parent := pathOf(n.Node)
		if parent == "" {
			return ""
		}
		if name, ok := stringConstant(n.Property); ok {
			return parent + "." + name
		}
		if constant, ok := n.Property.(*ast.ConstantNode); ok && kindOf(constant.Value) == numberKind {
			return fmt.Sprintf("%s[%s]", parent, constant.Value)
		}
		return parent + "[…]"
	}
	return ""
}

// nameOf names a node's value in a message.
func nameOf(node ast.Node) string {
	if path := pathOf(node); path != "" {
		return path
	}
	return "the value"
}
