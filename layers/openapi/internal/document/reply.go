package document

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/layers/openapi/internal/tree"
)

// MissingInReply returns the first key of a path that the schemas of the successful replies
// do not list, and the keys that they list in its place. A path goes through lists. The key
// is "" if the path is there, or if the document does not tell.
func (o *Operation) MissingInReply(path []string) (key string, listed []string) {
	schemas := o.replySchemas()
	for _, key := range path {
		if _, err := strconv.Atoi(key); err == nil { // an index of a list
			continue
		}
		found := &fields{document: o.document, byName: map[string][]*yamltree.Node{}, seen: map[*yamltree.Node]bool{}}
		for _, schema := range schemas {
			found.add(schema)
		}
		if key == "*" || found.isOpen || len(found.byName) == 0 {
			break
		}
		schemas = found.byName[key]
		if schemas == nil {
			return key, slices.Sorted(maps.Keys(found.byName))
		}
	}
	return "", nil
}

func (o *Operation) replySchemas() (schemas []*yamltree.Node) {
	for _, status := range tree.Entries(o.node, "responses") {
		if !strings.HasPrefix(status.Key, "2") {
			continue
		}
		response, _ := o.document.follow(status.Value) // a broken one only says nothing
		for _, content := range tree.Entries(response, "content") {
			if isJSON(mediaType(content.Key)) {
				schemas = append(schemas, tree.Field(content.Value, "schema"))
			}
		}
	}
	return schemas
}

// fields collects the properties that some schemas list, with those of their alternatives and items.
type fields struct {
	document *Document
	byName   map[string][]*yamltree.Node
	isOpen   bool // a schema allows for fields that it does not list
	seen     map[*yamltree.Node]bool
}

func (f *fields) add(schema *yamltree.Node) {
	if f.seen[schema] {
		return
	}
	f.seen[schema] = true

	parts := slices.Concat(tree.Items(schema, "allOf"), tree.Items(schema, "anyOf"), tree.Items(schema, "oneOf"))
	if items := tree.Field(schema, "items"); items != nil {
		parts = append(parts, items)
	}
	if ref := tree.Text(schema, "$ref"); ref != "" {
		target, _ := f.document.Target(ref) // nil counts as open
		parts = append(parts, target)
	}
	for _, part := range parts {
		f.add(part)
	}
	properties := tree.Entries(schema, "properties")
	for _, property := range properties {
		f.byName[property.Key] = append(f.byName[property.Key], property.Value)
	}

	canHaveFields := slices.Contains([]string{"", "object", "array"}, tree.Text(schema, "type"))
	listsNothing := canHaveFields && len(parts) == 0 && len(properties) == 0
	allowsMore := tree.Field(schema, "additionalProperties") != nil && tree.Text(schema, "additionalProperties") != "false"
	hasOtherFields := tree.Field(schema, "patternProperties") != nil || tree.Field(schema, "discriminator") != nil && len(parts) == 0
	f.isOpen = f.isOpen || listsNothing || allowsMore || hasOtherFields
}
