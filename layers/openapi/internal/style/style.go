// Package style writes the values of parameters in OpenAPI's styles. Each name and value
// is escaped by itself, so only the style's own separators have a meaning in the result.
package style

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/schema"
)

// The names of the styles.
const (
	Simple         = "simple"
	Label          = "label"
	Matrix         = "matrix"
	Form           = "form"
	SpaceDelimited = "spaceDelimited"
	PipeDelimited  = "pipeDelimited"
	DeepObject     = "deepObject"
)

// A Style says how a value is written.
type Style struct {
	Name string
	// Explode gives each item of a list, or member of an object, a place of its own.
	Explode bool
	// JSON writes the whole value as one JSON text.
	JSON bool
}

// A Pair is one entry of a query, a form or the cookies. Only its Value is escaped.
type Pair struct{ Name, Value string }

// Text writes a value in the style Simple, Label or Matrix.
func (s Style) Text(name string, value any, escape func(string) string) string {
	if s.Name == Matrix {
		var out strings.Builder
		for _, pair := range s.Pairs(name, value, escape) {
			out.WriteString(";" + escape(pair.Name))
			if pair.Value != "" {
				out.WriteString("=" + pair.Value)
			}
		}
		return out.String()
	}

	value = s.encoded(value)
	words := wordsOf(value, escape)
	if _, isObject := value.(map[string]any); isObject && s.Explode {
		var members []string
		for member := range slices.Chunk(words, 2) {
			members = append(members, member[0]+"="+member[1])
		}
		words = members
	}
	switch {
	case s.Name == Simple:
		return strings.Join(words, ",")
	case s.Explode:
		return "." + strings.Join(words, ".")
	}
	return "." + strings.Join(words, ",")
}

// Pairs writes a value in any style but Simple and Label. A null gives none.
func (s Style) Pairs(name string, value any, escape func(string) string) []Pair {
	if value == nil {
		return nil
	}
	value = s.encoded(value)
	if s.Name == DeepObject {
		return appendNested(nil, name, value, escape)
	}
	if !s.Explode {
		return []Pair{{name, strings.Join(wordsOf(value, escape), s.separator())}}
	}

	var pairs []Pair
	object, isObject := value.(map[string]any)
	if !isObject {
		return appendRepeated(nil, name, value, escape)
	}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		pairs = appendRepeated(pairs, key, object[key], escape)
	}
	return pairs
}

func (s Style) encoded(value any) any {
	if !s.JSON {
		return value
	}
	encoded, _ := schema.Encode(value) // it came from JSON
	return string(encoded)
}

func (s Style) separator() string {
	switch s.Name {
	case SpaceDelimited:
		return "%20"
	case PipeDelimited:
		return "%7C"
	}
	return ","
}

// wordsOf lists a list's items, an object's keys and values in turn, or a single value.
// No style says how to write what is nested further, so that is written as JSON.
func wordsOf(value any, escape func(string) string) []string {
	var values []any
	switch value := value.(type) {
	case []any:
		values = value
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if value[key] != nil {
				values = append(values, key, value[key])
			}
		}
	default:
		values = []any{value}
	}
	var words []string
	for _, one := range values {
		if one != nil {
			words = append(words, escape(schema.Text(one)))
		}
	}
	return words
}

// appendRepeated appends a pair for each item of a list, or one for any other value.
func appendRepeated(pairs []Pair, name string, value any, escape func(string) string) []Pair {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	for _, word := range wordsOf(items, escape) {
		pairs = append(pairs, Pair{name, word})
	}
	return pairs
}

// appendNested appends the pairs of the style DeepObject. OpenAPI defines only a[b]. Below
// that it follows the servers that use the style: a[b][c], a[] and a[0][b].
func appendNested(pairs []Pair, name string, value any, escape func(string) string) []Pair {
	switch value := value.(type) {
	case nil:
		return pairs
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			pairs = appendNested(pairs, name+"["+key+"]", value[key], escape)
		}
		return pairs
	case []any:
		for i, item := range value {
			index := ""
			if kind := schema.KindOf(item); kind == "object" || kind == "array" {
				index = strconv.Itoa(i)
			}
			pairs = appendNested(pairs, name+"["+index+"]", item, escape)
		}
		return pairs
	}
	return append(pairs, Pair{name, escape(schema.Text(value))})
}
