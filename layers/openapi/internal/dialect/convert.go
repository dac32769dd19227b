// Package dialect turns the schemas of an OpenAPI document into the JSON Schema of a tool.
//
// The service has the last word on a request. So the result never refuses a value that the
// service may take: a keyword that is malformed, or that validators read in different ways,
// is loosened, put into the description or left out.
package dialect

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/layers/openapi/internal/tree"
)

// A Converter converts the schemas of one document, each only once. It is for one goroutine.
type Converter struct {
	target      func(ref string) (*yamltree.Node, error)
	definitions map[*yamltree.Node]*definition
}

// New returns a converter that finds what a $ref points at with target.
func New(target func(ref string) (*yamltree.Node, error)) *Converter {
	return &Converter{target: target, definitions: map[*yamltree.Node]*definition{}}
}

// A definition is a schema that something refers to. It is converted when a tool first
// reaches it.
type definition struct {
	name   string // empty unless a $ref leads to it
	source *yamltree.Node

	root *converted
	refs []*converted // the schemas inside it that are references
	size int          // about the bytes of its JSON
	err  error        // of a reference that leads nowhere
}

// A converted is one schema in the dialect of 2020-12.
type converted struct {
	description string
	notes       string // lines that follow the description
	keywords    []keyword
	// These stand for additionalProperties: a schema, or false.
	additional *converted
	isClosed   bool

	// A schema with a ref has nothing else but a description.
	ref *definition
	use use
}

// A keyword's value is a json.RawMessage, a *converted, a list of those, or a []keyword.
type keyword struct {
	name  string
	value any
}

// A use says how a schema stands to the root of its definition.
type use struct {
	// isInner is set if it describes a property or an item, and not the root's own value.
	isInner bool
	// isMerged is set if other schemas add properties to the same object.
	isMerged bool
	// whole is the outermost schema of the same value, if this one is a branch of it.
	whole *yamltree.Node
}

var inner = use{isInner: true}

// schemaSize is what a schema, or a keyword, adds to a definition's size beside its text.
const schemaSize = 8

func (c *Converter) definitionOf(source *yamltree.Node, name string) *definition {
	d := c.definitions[source]
	if d == nil {
		d = &definition{source: source}
		c.definitions[source] = d
	}
	if d.name == "" {
		d.name = name
	}
	return d
}

func (c *Converter) convert(d *definition) {
	if d.root == nil {
		d.root = conversion{c, d}.schema(d.source, use{})
	}
}

// A conversion is that of one definition.
type conversion struct {
	*Converter
	definition *definition
}

func (c conversion) schema(node *yamltree.Node, as use) *converted {
	s := &converted{description: strings.TrimSpace(tree.Text(node, "description"))}
	c.definition.size += schemaSize + len(s.description)
	if ref := tree.Text(node, "$ref"); ref != "" {
		c.refer(s, ref, as)
	} else {
		c.addTypeAndValues(s, node)
		c.addBounds(s, node)
		c.addHints(s, node)
		c.addItems(s, node)
		as = branchUse(node, as)
		c.addProperties(s, node, as)
		c.addBranches(s, node, as)
	}

	// With a type, null has been added to that. But the branches would still refuse it.
	isComposed := s.ref != nil || s.has("allOf") || s.has("anyOf")
	if !tree.IsTrue(node, "nullable") || !isComposed {
		return s
	}
	null := &converted{keywords: []keyword{{"type", json.RawMessage(`"null"`)}}}
	if len(s.keywords) == 1 && s.has("anyOf") {
		s.keywords[0].value = append(s.keywords[0].value.([]*converted), null)
		return s
	}
	nullable := &converted{description: s.description, keywords: []keyword{{"anyOf", []*converted{s, null}}}}
	s.description = ""
	return nullable
}

// refer makes s a reference. Its other keywords are left out, as 3.0 demands.
func (c conversion) refer(s *converted, ref string, as use) {
	target, err := c.target(ref)
	if err != nil {
		c.definition.err = err
		return
	}
	lastKey := ref[strings.LastIndex(ref, "/")+1:]
	s.ref = c.definitionOf(target, cmp.Or(lastKey, "schema"))
	s.use = as
	c.definition.refs = append(c.definition.refs, s)
	c.definition.size += len(ref)
}

func (c conversion) addItems(s *converted, node *yamltree.Node) {
	first := tree.Items(node, "prefixItems")
	rest := tree.Field(node, "items")
	if rest != nil && rest.Kind == yamltree.List { // a tuple of the older drafts
		first = rest.Items
		rest = nil
	}
	if len(first) > 0 {
		s.add("prefixItems", c.schemas(first, inner))
	}
	if rest != nil && rest.Kind == yamltree.Map {
		s.add("items", c.schema(rest, inner))
	}
}

// addBranches makes oneOf an anyOf. Services tell its branches apart by a discriminator, or
// take the first that fits, and branches that have been loosened may overlap.
func (c conversion) addBranches(s *converted, node *yamltree.Node, as use) {
	all := c.schemas(tree.Items(node, "allOf"), as)
	for _, name := range []string{"anyOf", "oneOf"} {
		branches := c.schemas(tree.Items(node, name), as)
		if len(branches) > 0 && s.has("anyOf") {
			all = append(all, &converted{keywords: []keyword{{"anyOf", branches}}})
		} else if len(branches) > 0 {
			s.add("anyOf", branches)
		}
	}
	if len(all) > 0 {
		s.add("allOf", all)
	}
}

func (c conversion) schemas(nodes []*yamltree.Node, as use) []*converted {
	var all []*converted
	for _, node := range nodes {
		all = append(all, c.schema(node, as))
	}
	return all
}

// addValue adds a keyword that holds no schema.
func (c conversion) addValue(s *converted, name string, value any) {
	encoded, _ := schema.Encode(value) // it came from the document
	s.add(name, encoded)
	c.definition.size += schemaSize + len(name) + len(encoded)
}

func (s *converted) add(name string, value any) {
	s.keywords = append(s.keywords, keyword{name, value})
}

func (s *converted) has(name string) bool {
	return slices.ContainsFunc(s.keywords, func(k keyword) bool { return k.name == name })
}
