// Package tree reads the mappings of someone else's document. A mapping may be nil, and a
// value that is null or of the wrong kind counts as absent.
package tree

import (
	"strings"

	"github.com/compose/compose/internal/yamltree"
)

// Field returns the value of a key, or nil.
func Field(node *yamltree.Node, key string) *yamltree.Node {
	value := node.Field(key).Value
	if value == nil || value.Kind == yamltree.Null {
		return nil
	}
	return value
}

// Text returns the single value of a key.
func Text(node *yamltree.Node, key string) string {
	if value := Field(node, key); value != nil {
		return value.Text
	}
	return ""
}

// IsTrue reports whether the value of a key is true, with or without quotes.
func IsTrue(node *yamltree.Node, key string) bool {
	return strings.EqualFold(Text(node, key), "true")
}

// Items returns the list under a key.
func Items(node *yamltree.Node, key string) []*yamltree.Node {
	if value := Field(node, key); value != nil {
		return value.Items
	}
	return nil
}

// Entries returns the mapping under a key.
func Entries(node *yamltree.Node, key string) []yamltree.Field {
	if value := Field(node, key); value != nil {
		return value.Fields
	}
	return nil
}
