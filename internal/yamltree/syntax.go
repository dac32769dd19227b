package yamltree

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/compose/compose/internal/lazy"
)

var (
	errorPrefix = lazy.Regexp(`^yaml: (line \d+: )?`)
	likeJSON    = lazy.Regexp(`^\s*\{\s*"`)

	// quotedOrReference matches a value in quotes, a comment, or a ${ outside both.
	quotedOrReference = lazy.Regexp(`(^|[:,\[{-])\s*("(\\.|[^"\\])*"?|'(''|[^'])*'?)|\s#.*|\$\{`)
	colonInReference  = lazy.Regexp(`^[^}]*: `)
)

// advice translates yaml.v3's wording into what a person should change.
var advice = []struct{ wording, advice string }{
	{"mapping values are not allowed", `check the indentation, and put text that contains ": " in quotes`},
	{"cannot start any token", "put text that starts with @, ` or % in quotes"},
	{"unknown escape character", `in double quotes a backslash starts an escape; use single quotes`},
	{"hexdecimal number", `in double quotes a backslash starts an escape; use single quotes`},
	{"unexpected end of stream", "a quote is not closed"},
	{"expected ',' or", "a bracket is not closed, or a comma is missing"},
	{"expected alphabetic or numeric", "put text that starts with * or & in quotes"},
	{"did not find expected", "check the indentation and the quotes"},
	{"could not find expected ':'", `a key needs ": " after it`},
	{"unknown anchor", "put text that starts with * in quotes"},
}

// pasted lists what comes along with text that is copied from a page or a chat.
var pasted = []struct {
	pattern func() *regexp.Regexp
	message string
}{
	{lazy.Regexp("^```"), "this line is a Markdown fence; remove it"},
	{lazy.Regexp(`^ *//`), "this line is a // comment; YAML's start with #, and JSON has none"},
	{lazy.Regexp(`^[ -]*[\w-]+:\x{a0}`), "a no-break space follows the key on this line; YAML needs an ordinary space"},
}

// maxSearched is the size of the largest text in which the true line of an error
// is searched for. The search parses the text many times.
const maxSearched = 1 << 20

// syntaxError places and explains an error of yaml.v3, whose own line is often
// that of the enclosing block. The true line is the first at which the text so
// far fails in the same way.
func syntaxError(file, source string, err error) *Error {
	if bad := jsonSyntaxError(file, source); bad != nil {
		return bad
	}
	message := errorPrefix().ReplaceAllString(err.Error(), "")
	if len(source) > maxSearched {
		line := 1
		_, _ = fmt.Sscanf(err.Error(), "yaml: line %d:", &line) // some errors name no line
		return &Error{Pos{file, line, 1}, message + adviceFor(message)}
	}
	lines := strings.SplitAfter(source, "\n")
	// yaml.v3 gives no line for a block that starts on the first, so a blank one is added.
	_, whole := documents("\n" + source)
	index := sort.Search(len(lines)-1, func(i int) bool {
		_, failure := documents("\n" + strings.Join(lines[:i+1], ""))
		return failure != nil && failure.Error() == fmt.Sprint(whole)
	})
	line := lines[index]
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t\u00a0"))]
	bad := &Error{Pos{file, index + 1, utf8.RuneCountInString(indent) + 1}, message}
	if i := strings.IndexAny(indent, "\t\u00a0"); i >= 0 {
		bad.Pos.Column = i + 1
		if indent[i] == '\t' {
			bad.Message = "this line is indented with a tab; YAML needs spaces"
		} else {
			bad.Message = "this line is indented with no-break spaces; YAML needs ordinary spaces"
		}
		return bad
	}
	for i := max(index-1, 0); i <= index; i++ { // the library notices these up to a line late
		for _, p := range pasted {
			if p.pattern().MatchString(lines[i]) {
				return &Error{Pos{file, i + 1, 1}, p.message}
			}
		}
	}
	if at := unquotedReference(line, message); at >= 0 {
		bad.Pos.Column = utf8.RuneCountInString(line[:at]) + 1
		bad.Message = "YAML reads a part of this ${…} as its own syntax; put the whole value in quotes"
		return bad
	}
	suspects := []int{index}
	if index > 0 && strings.Contains(lines[index-1], " #") { // a comment may hide a closing bracket
		suspects = append(suspects, index-1)
	}
	for _, i := range suspects {
		if at, explanation := culprit(lines[i], message); at >= 0 {
			return &Error{Pos{file, i + 1, utf8.RuneCountInString(lines[i][:at]) + 1}, explanation}
		}
	}
	bad.Message += adviceFor(message)
	return bad
}

// unquotedReference returns the offset in a line of a ${ that is outside quotes
// and explains yaml.v3's message, or else -1.
func unquotedReference(line, message string) int {
	for _, match := range quotedOrReference().FindAllStringIndex(line, -1) {
		rest, isReference := strings.CutPrefix(line[match[0]:], "${")
		if !isReference {
			continue
		}
		inBrackets := strings.Contains(message, "expected ',' or")
		hasColon := strings.Contains(message, "mapping values are not allowed") && colonInReference().MatchString(rest)
		if inBrackets || hasColon {
			return match[0]
		}
	}
	return -1
}

func adviceFor(message string) string {
	for _, a := range advice {
		if strings.Contains(message, a.wording) {
			return "; " + a.advice
		}
	}
	return ""
}

// jsonSyntaxError places the mistake in a text that was meant to be JSON. For
// any other text it returns nil.
func jsonSyntaxError(file, source string) *Error {
	if !likeJSON().MatchString(source) {
		return nil
	}
	flaw, isFlawed := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(source), new(json.RawMessage)))
	if !isFlawed {
		return nil
	}
	before := source[:flaw.Offset-1]
	column := utf8.RuneCountInString(before[strings.LastIndexByte(before, '\n')+1:]) + 1
	return &Error{Pos{file, strings.Count(before, "\n") + 1, column}, flaw.Error()}
}
