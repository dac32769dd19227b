// Package document reads the operations of an OpenAPI 3 document. It reads only what a
// client needs, and only of the operations that are asked for, so a flaw in one part of a
// document does not spoil the rest. It opens no file and no connection.
package document

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
	"github.com/compose/compose/layers/openapi/internal/tree"
)

// maxHops bounds a chain of references to references.
const maxHops = 32

// A Document is a parsed OpenAPI document.
type Document struct {
	// Operations are in the document's order.
	Operations []*Operation
	// Unread says why some paths have no operations.
	Unread []error

	root           *yamltree.Node
	statesSecurity bool // for the whole document or for some operation
}

// Parse reads a document in JSON or YAML. Its errors start with the file's name.
func Parse(file string, data []byte) (*Document, error) {
	root, err := yamltree.Parse(file, data)
	if err != nil {
		return nil, err
	}
	version := tree.Text(root, "openapi")
	switch {
	case tree.Field(root, "swagger") != nil:
		return nil, fmt.Errorf("%s is a Swagger 2 document; convert it to OpenAPI 3 first", file)
	case version == "":
		return nil, fmt.Errorf(`%s is not an OpenAPI document: it has no key "openapi"`, file)
	case version != "3" && !strings.HasPrefix(version, "3."):
		return nil, fmt.Errorf("%s has the version %q, and only OpenAPI 3 can be read", file, text.Line(version, 20))
	}
	d := &Document{root: root, statesSecurity: tree.Field(root, "security") != nil}
	d.listOperations()
	d.nameOperations()
	return d, nil
}

// Target returns what a $ref points at.
func (d *Document) Target(ref string) (*yamltree.Node, error) {
	shown := text.Line(ref, 120)
	pointer, isLocal := strings.CutPrefix(ref, "#")
	if !isLocal {
		return nil, fmt.Errorf("the $ref %q leads out of the document; bundle the document into one file", shown)
	}
	node := d.root
	keys := strings.Split(pointer, "/")
	for _, key := range keys[1:] {
		if decoded, err := url.PathUnescape(key); err == nil {
			key = decoded
		}
		key = strings.ReplaceAll(key, "~1", "/")
		key = strings.ReplaceAll(key, "~0", "~")
		node = node.Field(key).Value
	}
	if node == nil || keys[0] != "" {
		return nil, fmt.Errorf("the $ref %q points at nothing", shown)
	}
	return node, nil
}

// follow returns the object that a node is, or refers to.
func (d *Document) follow(node *yamltree.Node) (*yamltree.Node, error) {
	for range maxHops {
		ref := tree.Text(node, "$ref")
		if ref == "" {
			return node, nil
		}
		var err error
		node, err = d.Target(ref)
		if err != nil {
			return nil, err
		}
	}
	return nil, errors.New("a $ref leads back to itself")
}
