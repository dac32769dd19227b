package dialect

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/layers/openapi/internal/tree"
)

// maxSample is the size past which a default or an example is not worth its tokens.
const maxSample = 300

var (
	types  = []string{"object", "array", "string", "number", "integer", "boolean", "null"}
	counts = []string{"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"}
	// These formats say only how the service stores a number.
	numberFormats = []string{"int32", "int64", "float", "double"}
)

func (c conversion) addTypeAndValues(s *converted, node *yamltree.Node) {
	kinds := typesOf(node)
	if len(kinds) == 1 {
		c.addValue(s, "type", kinds[0])
	} else if len(kinds) > 1 {
		c.addValue(s, "type", kinds)
	}

	listed := tree.Items(node, "enum")
	if constant := tree.Field(node, "const"); constant != nil {
		listed = []*yamltree.Node{constant}
	}
	var values []any
	seen := map[string]bool{}
	for _, item := range listed {
		value, fits := valueOf(item, kinds)
		if !fits && item.Kind != yamltree.Null {
			return // the document contradicts itself, so the list cannot be relied on
		}
		if key := schema.KindOf(value) + schema.Text(value); fits && !seen[key] {
			seen[key] = true
			values = append(values, value)
		}
	}
	if values != nil && tree.IsTrue(node, "nullable") && !seen["null"] {
		values = append(values, nil)
	}
	if values != nil {
		c.addValue(s, "enum", values)
	}
}

// typesOf returns the types that a schema takes, or nil for any.
func typesOf(node *yamltree.Node) []string {
	written := tree.Field(node, "type")
	if written == nil {
		return nil
	}
	listed := written.Items
	if written.Kind != yamltree.List {
		listed = []*yamltree.Node{written}
	}
	var kinds []string
	for _, item := range listed {
		kind := item.Text
		if item.Kind == yamltree.Null { // YAML's reading of a null without quotes
			kind = "null"
		}
		if !slices.Contains(types, kind) {
			return nil
		}
		if !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	if kinds != nil && tree.IsTrue(node, "nullable") && !slices.Contains(kinds, "null") {
		kinds = append(kinds, "null")
	}
	return kinds
}

// valueOf reads a value as one of the types, and reports whether it is one. Documents
// often lack the quotes around a text such as 1.0, or have them around a number.
func valueOf(node *yamltree.Node, kinds []string) (value any, fits bool) {
	readings := []*yamltree.Node{node}
	if node.Kind == yamltree.Scalar {
		readings = append(readings, &yamltree.Node{Kind: yamltree.Scalar, Text: node.Text, Plain: !node.Plain})
	}
	for _, reading := range readings {
		value, err := schema.Decode(reading.JSON())
		kind := schema.KindOf(value)
		isOfType := kinds == nil || slices.Contains(kinds, kind) || kind == "number" && slices.Contains(kinds, "integer")
		if err == nil && isOfType {
			return value, true
		}
	}
	return nil, false
}

func (c conversion) addBounds(s *converted, node *yamltree.Node) {
	c.addBound(s, node, "minimum", "exclusiveMinimum")
	c.addBound(s, node, "maximum", "exclusiveMaximum")
	for _, name := range counts {
		if count, err := strconv.ParseUint(tree.Text(node, name), 10, 31); err == nil {
			c.addValue(s, name, count)
		}
	}
	if tree.IsTrue(node, "uniqueItems") {
		c.addValue(s, "uniqueItems", true)
	}
	if step := tree.Text(node, "multipleOf"); schema.LeftToOwner("multipleOf", step) {
		c.addNote(s, "A multiple of", step)
	} else {
		c.addValue(s, "multipleOf", json.Number(strings.TrimLeft(step, "0")))
	}
	if pattern := tree.Text(node, "pattern"); schema.LeftToOwner("pattern", pattern) {
		c.addNote(s, "Pattern:", pattern)
	} else if pattern != "" {
		c.addValue(s, "pattern", pattern)
	}
}

// addBound adds a lower or an upper bound. In 3.0 the exclusive keyword is a flag beside
// the inclusive one, and in 3.1 it is a number.
func (c conversion) addBound(s *converted, node *yamltree.Node, inclusive, exclusive string) {
	bound := numberOf(node, inclusive)
	exclusiveBound := numberOf(node, exclusive)
	if tree.IsTrue(node, exclusive) {
		exclusiveBound = bound
		bound = ""
	}
	if bound != "" {
		c.addValue(s, inclusive, bound)
	}
	if exclusiveBound != "" {
		c.addValue(s, exclusive, exclusiveBound)
	}
}

func numberOf(node *yamltree.Node, key string) json.Number {
	if tree.Field(node, key) == nil {
		return ""
	}
	value, _ := valueOf(tree.Field(node, key), []string{"number"})
	number, _ := value.(json.Number)
	return number
}

// addHints adds what helps a model and checks nothing.
func (c conversion) addHints(s *converted, node *yamltree.Node) {
	if format := tree.Text(node, "format"); !slices.Contains(numberFormats, format) {
		c.addNote(s, "Format:", format)
	}
	if tree.IsTrue(node, "deprecated") {
		c.addNote(s, "This is", "deprecated.")
	}
	if value, isUsable := sampleOf(tree.Field(node, "default"), node); isUsable {
		c.addValue(s, "default", value)
	}
	example := tree.Field(node, "example")
	if examples := tree.Items(node, "examples"); len(examples) > 0 {
		example = examples[0]
	}
	if value, isUsable := sampleOf(example, node); isUsable {
		c.addValue(s, "examples", []any{value})
	}
}

func sampleOf(sample, owner *yamltree.Node) (value any, isUsable bool) {
	if sample == nil || sample.Size() > maxSample {
		return nil, false
	}
	return valueOf(sample, typesOf(owner))
}

// addNote adds a line to what a schema tells the model, unless the value is empty.
func (c conversion) addNote(s *converted, label, value string) {
	if value != "" {
		s.notes += "\n" + label + " " + value
		c.definition.size += len(label) + len(value)
	}
}

func isFalse(node *yamltree.Node) bool { return strings.EqualFold(node.Text, "false") }
