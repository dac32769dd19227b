package openapi

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/layers/internal/endpoint"
)

var placeholder = lazy.Regexp(`\{([^{}/]+)\}`)

// A pathTemplate is an operation's path.
type pathTemplate struct {
	written  string
	template string // without a query or a fragment
	// Some documents tell the operations of one path apart by a query, as in /files?versions.
	rawQuery string
	query    url.Values
}

func parsePath(written string) (*pathTemplate, error) {
	p := &pathTemplate{written: written}
	withoutFragment, _, _ := strings.Cut(written, "#")
	p.template, p.rawQuery, _ = strings.Cut(withoutFragment, "?")
	if !strings.HasPrefix(p.template, "/") {
		return nil, errors.New("its path does not start with a slash")
	}
	plain := placeholder().ReplaceAllString(p.template, "x") + "?" + p.rawQuery
	if _, err := url.PathUnescape(plain); err != nil || strings.ContainsAny(plain, "{}") {
		return nil, errors.New("its path is malformed")
	}
	p.query, _ = url.ParseQuery(p.rawQuery) // what cannot be read is sent as it is
	return p, nil
}

func (p *pathTemplate) names() []string {
	var names []string
	for _, match := range placeholder().FindAllStringSubmatch(p.template, -1) {
		names = append(names, match[1])
	}
	return names
}

// fill returns the escaped path with values, which are escaped already, in its placeholders.
// It refuses those that would make a segment lead elsewhere.
func (p *pathTemplate) fill(values map[string]string) (string, error) {
	segments := strings.Split(p.template, "/")
	for i, written := range segments {
		filled := placeholder().ReplaceAllStringFunc(written, func(match string) string { return values[match[1:len(match)-1]] })
		if placeholder().MatchString(written) && leavesSegment(filled) {
			return "", fmt.Errorf("the value %q cannot be a part of the URL's path", unescape(filled))
		}
		segments[i] = endpoint.EscapeRest(filled)
	}
	return strings.Join(segments, "/"), nil
}

// leavesSegment reports whether a server could read a segment as a step up, or as none.
// Many servers unescape a path before they split it, and some drop what follows a semicolon.
func leavesSegment(segment string) bool {
	for _, part := range splitUnescaped(segment) {
		if part, _, _ = strings.Cut(part, ";"); part == "." || part == ".." {
			return true
		}
	}
	return segment == "" || strings.HasSuffix(unescape(segment), "/")
}

func splitUnescaped(path string) []string {
	return strings.FieldsFunc(unescape(path), func(r rune) bool { return r == '/' || r == '\\' })
}

func unescape(path string) string {
	unescaped, _ := url.PathUnescape(path) // parsePath has checked what is not a value
	return unescaped
}
