package yamltree

import (
	"regexp"
	"sort"
	"strings"
	"unicode/utf8"
)

var errorPrefix = regexp.MustCompile(`^yaml: (line \d+: )?`)

// advice translates yaml.v3's wording into what a person should change.
var advice = []struct{ wording, advice string }{
	{"mapping values are not allowed", `check the indentation, and put text that contains ": " in quotes`},
	{"cannot start any token", "put text that starts with @, ` or % in quotes"},
	{"unknown escape character", `in double quotes a backslash starts an escape; use single quotes`},
	{"hexdecimal number", `in double quotes a backslash starts an escape; use single quotes`},
	{"unexpected end of stream", "a quote is not closed"},
	{"expected ',' or", `close the bracket, and inside [ ] or { } put values such as "${args.name}" in quotes`},
	{"did not find expected", "check the indentation and the quotes"},
	{"could not find expected ':'", `a key needs ": " after it`},
	{"unknown anchor", "put text that starts with * in quotes"},
}

// syntaxError places and explains an error of yaml.v3, whose own line is often
// that of the enclosing block. The true line is the first at which the text so
// far fails in the same way.
func syntaxError(file, source string, err error) *Error {
	message := errorPrefix.ReplaceAllString(err.Error(), "")
	lines := strings.SplitAfter(source, "\n")
	index := sort.Search(len(lines)-1, func(i int) bool {
		_, failure := documents(strings.Join(lines[:i+1], ""))
		return failure != nil && failure.Error() == err.Error()
	})
	line := lines[index]
	indent := line[:len(line)-len(strings.TrimLeft(line, " \t\u00a0"))]
	bad := &Error{Pos{file, index + 1, utf8.RuneCountInString(indent) + 1}, message}
	forbidden := "\t\u00a0"
	if strings.HasPrefix(strings.TrimSpace(source), "{") { // JSON may be indented with tabs
		forbidden = "\u00a0"
	}
	if i := strings.IndexAny(indent, forbidden); i >= 0 {
		bad.Pos.Column = i + 1
		if bad.Message = "this line is indented with a tab; YAML needs spaces"; indent[i] != '\t' {
			bad.Message = "this line is indented with no-break spaces; YAML needs ordinary spaces"
		}
		return bad
	}
	for _, a := range advice {
		if strings.Contains(message, a.wording) {
			bad.Message += "; " + a.advice
			break
		}
	}
	return bad
}
