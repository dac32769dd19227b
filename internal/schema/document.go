package schema

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

// A node is one schema in a decoded document.
type node struct {
	keywords map[string]any
	keys     []string // that lead to it
	// isGuess is set under an unknown keyword. What stands there is a schema only
	// if a reference leads to it.
	isGuess bool
}

// Keywords whose value is data, whatever it looks like.
var literal = []string{"const", "enum", "default", "examples", "dependentRequired"}

// visit calls f for a schema and then for each schema inside it. f may change the keywords.
func visit(v any, at node, f func(node)) {
	if list, ok := v.([]any); ok {
		for i, item := range list {
			visit(item, at.below(strconv.Itoa(i)), f)
		}
		return
	}
	keywords, ok := v.(map[string]any)
	if !ok {
		return
	}
	at.keywords = keywords
	f(at)
	for _, keyword := range slices.Sorted(maps.Keys(keywords)) {
		value := keywords[keyword]
		kind := KindOf(value)
		if kind != "object" && kind != "array" || slices.Contains(literal, keyword) {
			continue
		}
		inner := at.below(keyword)
		if !slices.Contains(naming, keyword) && keyword != "dependencies" {
			inner.isGuess = at.isGuess || !slices.Contains(nesting, keyword)
			visit(value, inner, f)
			continue
		}
		named, _ := value.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(named)) {
			visit(named[name], inner.below(name), f)
		}
	}
}

func (n node) below(key string) node {
	return node{keys: append(slices.Clip(n.keys), key), isGuess: n.isGuess}
}

// location is the address under which the compiler knows the schema.
func (n node) location() string {
	var address strings.Builder
	address.WriteString(baseURL + "#")
	for _, key := range n.keys {
		address.WriteString("/" + url.PathEscape(pointerEscaper.Replace(key)))
	}
	return address.String()
}

// A document collects what comes of changing a decoded schema before the library compiles it.
type document struct {
	// amendments finish each change on the compiled schemas. A document that has
	// not been changed has none.
	amendments []amendment
	budget     *budget // nil unless it has an ECMA-262 pattern
	flaw       *Flaw   // the first that was found
}

type amendment struct {
	location string
	apply    func(*jsonschema.Schema)
}

func (d *document) amend(n node, apply func(*jsonschema.Schema)) {
	d.amendments = append(d.amendments, amendment{n.location(), apply})
}

// finish applies the amendments, once the compiler has compiled the root.
func (d *document) finish(compiler *jsonschema.Compiler) {
	for _, a := range d.amendments {
		// The root has compiled, so a part that does not is one that nothing refers to.
		if part, err := compiler.Compile(a.location); err == nil {
			a.apply(part)
		}
	}
}
