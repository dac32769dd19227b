package dialect

import (
	"cmp"
	"slices"

	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/layers/openapi/internal/tree"
)

// maxParts bounds the search through allOf and $ref, which may go in circles.
const maxParts = 32

// branchUse returns the use of a schema's properties and branches, given its own.
func branchUse(node *yamltree.Node, as use) use {
	sources := len(tree.Items(node, "allOf"))
	for _, name := range []string{"properties", "anyOf", "oneOf"} {
		if tree.Field(node, name) != nil {
			sources++
		}
	}
	as.isMerged = as.isMerged || sources > 1
	as.whole = cmp.Or(as.whole, node)
	return as
}

// addProperties leaves out those that are readOnly, which a request should not have.
func (c conversion) addProperties(s *converted, node *yamltree.Node, as use) {
	var properties []keyword
	for _, property := range tree.Entries(node, "properties") {
		if !c.isReadOnly(property.Value) {
			properties = append(properties, keyword{property.Key, c.schema(property.Value, inner)})
			c.definition.size += len(property.Key)
		}
	}
	if properties != nil {
		s.add("properties", properties)
	}
	if required := c.required(node, as); required != nil {
		c.addValue(s, "required", required)
	}

	// What counts as additional depends on patterns, which are left to the service.
	additional := tree.Field(node, "additionalProperties")
	if additional == nil || tree.Field(node, "patternProperties") != nil {
		return
	}
	// Services merge the branches of an object. A validator applies each by itself, so one
	// that limits the other properties would refuse those of the rest.
	hasBranches := tree.Field(node, "allOf") != nil || tree.Field(node, "anyOf") != nil || tree.Field(node, "oneOf") != nil
	if as.isMerged || hasBranches {
		return
	}
	if additional.Kind == yamltree.Map {
		s.additional = c.schema(additional, inner)
	}
	s.isClosed = isFalse(additional)
}

// required lists the required properties that are not readOnly, here or in a merged schema.
func (c conversion) required(node *yamltree.Node, as use) []string {
	listed := tree.Items(node, "required")
	if len(listed) == 0 {
		return nil
	}
	parts := slices.Concat(c.partsOf(node), c.partsOf(as.whole))
	var names []string
	seen := map[string]bool{}
	for _, name := range listed {
		hasAsReadOnly := func(part *yamltree.Node) bool {
			property := tree.Field(tree.Field(part, "properties"), name.Text)
			return property != nil && c.isReadOnly(property)
		}
		if name.Kind == yamltree.Scalar && !seen[name.Text] && !slices.ContainsFunc(parts, hasAsReadOnly) {
			names = append(names, name.Text)
		}
		seen[name.Text] = true
	}
	return names
}

func (c conversion) isReadOnly(property *yamltree.Node) bool {
	return slices.ContainsFunc(c.partsOf(property), func(part *yamltree.Node) bool { return tree.IsTrue(part, "readOnly") })
}

// partsOf lists a schema and those that it takes in through $ref and allOf.
func (c conversion) partsOf(node *yamltree.Node) []*yamltree.Node {
	parts := []*yamltree.Node{node}
	for i := 0; i < len(parts) && len(parts) < maxParts; i++ {
		branches := tree.Items(parts[i], "allOf")
		parts = append(parts, branches[:min(len(branches), maxParts)]...)
		if ref := tree.Text(parts[i], "$ref"); ref != "" {
			target, _ := c.target(ref) // a broken one is reported where it is converted
			parts = append(parts, target)
		}
	}
	return parts
}
