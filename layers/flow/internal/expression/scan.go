package expression

import (
	"strings"

	"github.com/expr-lang/expr/ast"
)

// A piece is a part of a string: plain text, or one expression.
type piece struct {
	text         string // for an expression, what stands between its braces
	isExpression bool

	// The rest is only for an expression.
	offset   int // of text in the string, in bytes
	unclosed bool
	tree     ast.Node
	err      error // why it cannot be evaluated
}

// scan splits a string into text and expressions. An expression that is not
// closed takes the rest of the string.
func scan(source string) []piece {
	var pieces []piece
	var plain strings.Builder
	endText := func() {
		if plain.Len() > 0 {
			pieces = append(pieces, piece{text: plain.String()})
			plain.Reset()
		}
	}

	for i := 0; i < len(source); {
		switch {
		case strings.HasPrefix(source[i:], "$${"):
			plain.WriteString("${")
			i += len("$${")
		case strings.HasPrefix(source[i:], "${"):
			endText()
			start := i + len("${")
			end := start + expressionLength(source[start:min(start+maxLength+1, len(source))])
			if end-start > maxLength {
				end = len(source)
			}
			pieces = append(pieces, piece{
				text:         source[start:end],
				isExpression: true,
				offset:       start,
				unclosed:     end == len(source),
			})
			i = end + 1
		default:
			plain.WriteByte(source[i])
			i++
		}
	}
	endText()
	return pieces
}

// expressionLength returns the index of the brace that closes the expression
// with which s starts, or len(s) if there is none.
func expressionLength(s string) int {
	if defaultedVariable().MatchString(s) { // the default is plain text, in which a quote opens nothing
		return lengthBefore(s, "}")
	}
	depth := 0
	for i := 0; i < len(s); i += tokenLength(s[i:]) {
		switch s[i] {
		case '{':
			depth++
		case '}':
			if depth == 0 {
				return i
			}
			depth--
		}
	}
	return len(s)
}

// tokenLength returns the length of the string literal, comment or ${env.NAME}
// with which s starts. For anything else it is 1.
func tokenLength(s string) int {
	switch {
	case s[0] == '"' || s[0] == '\'':
		return quotedLength(s)
	case s[0] == '`':
		return min(lengthBefore(s[1:], "`")+2, len(s))
	case strings.HasPrefix(s, "/*"):
		return min(lengthBefore(s[2:], "*/")+4, len(s))
	case strings.HasPrefix(s, "//"): // it ends with its line, or with the expression
		line := s[:lengthBefore(s, "\n")]
		if len(line) == len(s) || strings.Count(line, "}") > strings.Count(line, "{") {
			return lengthBefore(line, "}")
		}
		return len(line)
	case s[0] == '$':
		return max(len(leadingVariable().FindString(s)), 1)
	}
	return 1
}

func quotedLength(s string) int {
	for i := 1; i < len(s); i++ {
		switch s[i] {
		case '\\':
			i++
		case s[0]:
			return i + 1
		}
	}
	return len(s)
}

// lengthBefore returns the index of end in s, or len(s) if it is not there.
func lengthBefore(s, end string) int {
	before, _, _ := strings.Cut(s, end)
	return len(before)
}
