package expression

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
)

// stringFunctions are the built-in functions on text. The kinds of the arguments are checked
// against params before run is called, so run may assert their types. A function whose work or
// result can be much larger than its arguments charges the budget before it does the work.
var stringFunctions = map[string]*function{
	"upper":       ofString(strings.ToUpper),
	"lower":       ofString(strings.ToLower),
	"trimPrefix":  ofTwoStrings(String, strings.TrimPrefix),
	"trimSuffix":  ofTwoStrings(String, strings.TrimSuffix),
	"hasPrefix":   ofTwoStrings(Bool, strings.HasPrefix),
	"hasSuffix":   ofTwoStrings(Bool, strings.HasSuffix),
	"indexOf":     ofTwoStrings(Number, inCharacters(strings.Index)),
	"lastIndexOf": ofTwoStrings(Number, inCharacters(strings.LastIndex)),
	"split":       splitter(strings.SplitN),
	"splitAfter":  splitter(strings.SplitAfterN),
	"trim":        {params: []kind{stringKind, stringKind}, optional: 1, result: always(String), run: trim},
	"repeat":      {params: []kind{stringKind, numberKind}, shallow: true, result: always(String), run: repeat},
	"replace":     {params: []kind{stringKind, stringKind, stringKind, numberKind}, optional: 1, result: always(String), run: replace},
	"join":        {params: []kind{listKind, stringKind}, optional: 1, items: keyKinds, result: always(String), run: join},

	"string":     {params: []kind{anyKind}, shallow: true, result: always(String), run: toString},
	"toJSON":     {params: []kind{anyKind}, shallow: true, result: always(String), run: toIndentedJSON},
	"fromJSON":   {params: []kind{stringKind}, result: always(Any), run: fromJSON},
	"toBase64":   ofString(func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }),
	"fromBase64": {params: []kind{stringKind}, result: always(String), run: fromBase64},
}

// ofString makes a built-in function of a Go function from one string to another.
func ofString(f func(string) string) *function {
	return &function{params: []kind{stringKind}, result: always(String), run: func(_ *evaluator, args []any) (any, error) {
		return f(args[0].(string)), nil
	}}
}

func ofTwoStrings[R any](result *Type, f func(a, b string) R) *function {
	return &function{params: []kind{stringKind, stringKind}, result: always(result), run: func(_ *evaluator, args []any) (any, error) {
		return f(args[0].(string), args[1].(string)), nil
	}}
}

// inCharacters makes a search count characters, as len and slices do.
func inCharacters(search func(s, part string) int) func(s, part string) json.Number {
	return func(s, part string) json.Number {
		i := search(s, part)
		if i > 0 {
			i = utf8.RuneCountInString(s[:i])
		}
		return fromInt(i)
	}
}

// substring returns the characters of s from one index up to another.
func substring(s string, from, to int) string {
	head := text.Head(s, to)
	return head[len(text.Head(head, from)):]
}

// splitter makes split or splitAfter. An optional third argument limits the number of parts.
func splitter(split func(s, separator string, n int) []string) *function {
	run := func(e *evaluator, args []any) (any, error) {
		s := args[0].(string)
		separator := args[1].(string)
		limit, err := toInt(optional(args, 2, json.Number("-1")))
		if err != nil {
			return nil, err
		}
		if err := e.spend(strings.Count(s, separator)); err != nil {
			return nil, err
		}
		return toList(split(s, separator, limit)), nil
	}
	return &function{params: []kind{stringKind, stringKind, numberKind}, optional: 1, result: always(ListOf(String)), run: run}
}

func toList(items []string) []any {
	list := make([]any, len(items))
	for i, item := range items {
		list[i] = item
	}
	return list
}

func trim(e *evaluator, args []any) (any, error) {
	s := args[0].(string)
	if len(args) == 1 {
		return strings.TrimSpace(s), nil
	}
	characters := args[1].(string)
	// Trim may search all the characters for each one that it removes.
	if err := e.spend(len(s) / bytesPerStep * len(characters)); err != nil {
		return nil, err
	}
	return strings.Trim(s, characters), nil
}

func repeat(e *evaluator, args []any) (any, error) {
	s := args[0].(string)
	n, err := toCount(args[1].(json.Number))
	if err != nil {
		return nil, err
	}
	if err := e.allocateEach(n, len(s)); err != nil {
		return nil, err
	}
	return strings.Repeat(s, n), nil
}

// replace replaces every occurrence, or as many as a fourth argument says.
func replace(e *evaluator, args []any) (any, error) {
	s := args[0].(string)
	old := args[1].(string)
	replacement := args[2].(string)
	limit, err := toInt(optional(args, 3, json.Number("-1")))
	if err != nil {
		return nil, err
	}
	n := strings.Count(s, old)
	if limit >= 0 {
		n = min(n, limit)
	}
	if err := e.allocateEach(n, len(replacement)); err != nil {
		return nil, err
	}
	return strings.Replace(s, old, replacement, n), nil
}

func join(e *evaluator, args []any) (any, error) {
	separator := optional(args, 1, "")
	var parts []string
	for _, item := range args[0].([]any) {
		if kindOf(item)&keyKinds == 0 {
			return nil, wrongKind("each item", keyKinds, kindOf(item))
		}
		part, err := e.toText(item)
		if err != nil {
			return nil, err
		}
		if err := e.allocate(len(part) + len(separator)); err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, separator), nil
}

func toString(e *evaluator, args []any) (any, error) { return e.toText(args[0]) }

func toIndentedJSON(e *evaluator, args []any) (any, error) {
	compact, err := e.toJSON(args[0])
	if err != nil {
		return nil, err
	}
	var indented bytes.Buffer
	err = json.Indent(&indented, []byte(compact), "", indent)
	return indented.String(), err
}

func fromJSON(e *evaluator, args []any) (any, error) {
	const expansion = 8 // decoded JSON is taken to need this many times its text
	source := args[0].(string)
	if err := e.allocateEach(len(source), expansion); err != nil {
		return nil, err
	}
	return schema.Decode([]byte(source))
}

// fromBase64 refuses bytes that are not text, since a flow's values are stored as JSON.
func fromBase64(_ *evaluator, args []any) (any, error) {
	decoded, err := base64.StdEncoding.DecodeString(args[0].(string))
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(decoded) {
		return nil, errors.New("the result is not UTF-8 text")
	}
	return string(decoded), nil
}
