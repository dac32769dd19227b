package openapi

import (
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/layers/openapi/internal/document"
)

// routes has the paths of all of a document's operations, also of those that are not
// offered, by their method.
type routes map[string][]route

// A route is an operation's path as a server matches it.
type route struct {
	written  string
	segments []segmentPattern
}

func routesOf(operations []*document.Operation) routes {
	all := routes{}
	for _, o := range operations {
		if parsed, err := parsePath(o.Path); err == nil {
			all[o.Method] = append(all[o.Method], route{written: o.Path, segments: patternsOf(parsed.template)})
		}
	}
	return all
}

// check refuses a path that its values have made another operation's. A server that unescapes
// a slash finds more segments. One that has both /orders/{id} and /orders/export prefers the second.
func (r routes) check(method, template, filled string) error {
	own := patternsOf(template)
	segments := lowerSegments(filled)
	for _, other := range r[method] {
		if !slices.EqualFunc(other.segments, segments, segmentPattern.fits) {
			continue
		}
		if len(segments) != len(own) {
			return fmt.Errorf("a value has a slash, with which the path could be read as %s", other.written)
		}
		for i, pattern := range other.segments {
			if pattern.isNarrowerThan(own[i]) {
				return fmt.Errorf("a value would make the path that of another operation, %s", other.written)
			}
		}
	}
	return nil
}

// A segmentPattern is a segment of a path, in lower case, since some servers ignore case.
// One with no placeholder has only a prefix.
type segmentPattern struct {
	prefix, suffix string // around its placeholders
	hasPlaceholder bool
}

func patternsOf(template string) []segmentPattern {
	var patterns []segmentPattern
	for _, segment := range lowerSegments(template) {
		prefix, rest, hasPlaceholder := strings.Cut(segment, "{")
		suffix := rest[strings.LastIndex(rest, "}")+1:]
		patterns = append(patterns, segmentPattern{prefix: prefix, suffix: suffix, hasPlaceholder: hasPlaceholder})
	}
	return patterns
}

func lowerSegments(path string) []string {
	segments := splitUnescaped(path)
	for i, segment := range segments {
		segments[i] = strings.ToLower(segment)
	}
	return segments
}

func (p segmentPattern) fits(segment string) bool {
	if !p.hasPlaceholder {
		return segment == p.prefix
	}
	return strings.HasPrefix(segment, p.prefix) && strings.HasSuffix(segment, p.suffix)
}

// isNarrowerThan reports whether p spells out a part of a segment that the other leaves to a value.
func (p segmentPattern) isNarrowerThan(other segmentPattern) bool {
	if !other.hasPlaceholder {
		return false
	}
	return !p.hasPlaceholder || len(p.prefix) > len(other.prefix) || len(p.suffix) > len(other.suffix)
}
