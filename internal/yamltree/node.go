// Package yamltree parses YAML and JSON into a tree that keeps each value's
// position and each scalar's text, so that its reader decides what type a
// scalar has and can say where a mistake is.
package yamltree

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/lazy"
)

// Pos is a place in a file. It is zero for a value that came from Go.
type Pos struct {
	File         string
	Line, Column int
}

// Kind is the shape of a node.
type Kind int

// The shapes.
const (
	Null Kind = iota
	Scalar
	List
	Map
)

func (k Kind) String() string {
	return [...]string{"nothing", "a single value", "a list", "a mapping"}[k]
}

// A Node is one value. Aliases share nodes, so a tree is never changed in place.
type Node struct {
	Kind   Kind
	Pos    Pos
	Text   string
	Plain  bool // the scalar has no quotes, so it may be a number or a boolean
	Items  []*Node
	Fields []Field

	index    map[string]int // of Fields, if there are too many to search
	unparsed string         // the JSON of a list or a mapping that [ParseLevels] did not enter
	source   *string        // the text of a scalar's file, for [Node.PosOf]
}

// nodeSize is what a node counts for, in bytes, beside its text.
const nodeSize = 16

// Size measures a tree in bytes, with its aliases expanded.
func (n *Node) Size() int {
	size := nodeSize + len(n.Text) + len(n.unparsed)
	for _, item := range n.Items {
		size += item.Size()
	}
	for _, f := range n.Fields {
		size += len(f.Key) + f.Value.Size()
	}
	return size
}

func (n *Node) indexFields() {
	if len(n.Fields) > 32 {
		n.index = make(map[string]int, len(n.Fields))
		for i, f := range n.Fields {
			n.index[f.Key] = i
		}
	}
}

// A Field is one entry of a mapping.
type Field struct {
	Key   string
	Pos   Pos
	Value *Node
}

// Field returns the entry for a key, or an item by its index. Its Value is nil
// if there is none.
func (n *Node) Field(key string) Field {
	if n == nil {
		return Field{}
	}
	if i, ok := n.index[key]; ok {
		return n.Fields[i]
	}
	if n.index != nil {
		return Field{}
	}
	for _, f := range n.Fields {
		if f.Key == key {
			return f
		}
	}
	if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(n.Items) {
		return Field{Key: key, Pos: n.Items[i].Pos, Value: n.Items[i]}
	}
	return Field{}
}

var number = lazy.Regexp(`^-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?$`)

// Literal is the JSON value that a scalar's text stands for when no type is
// asked of it. Only what JSON would call a number is one: 0755 is text.
func Literal(text string, plain bool) any {
	switch {
	case !plain:
		return text
	case number().MatchString(text):
		return json.Number(text)
	case strings.HasPrefix(text, ".") && number().MatchString("0"+text):
		return json.Number("0" + text)
	case text == "true" || text == "True" || text == "TRUE":
		return true
	case text == "false" || text == "False" || text == "FALSE":
		return false
	}
	return text
}

// AppendJSON writes n as JSON, keeping the order of keys. The value of each
// scalar's node comes from the given function.
func (n *Node) AppendJSON(dst []byte, scalar func(*Node) any) []byte {
	if n.unparsed != "" {
		return appendCompact(slices.Grow(dst, len(n.unparsed)), n.unparsed)
	}
	switch n.Kind {
	case Scalar:
		return appendValue(dst, scalar(n))
	case List:
		dst = append(dst, '[')
		for i, item := range n.Items {
			dst = item.AppendJSON(appendComma(dst, i), scalar)
		}
		return append(dst, ']')
	case Map:
		dst = append(dst, '{')
		for i, f := range n.Fields {
			dst = append(appendValue(appendComma(dst, i), f.Key), ':')
			dst = f.Value.AppendJSON(dst, scalar)
		}
		return append(dst, '}')
	}
	return append(dst, "null"...)
}

// JSON returns n as it was written, in JSON.
func (n *Node) JSON() json.RawMessage {
	return n.AppendJSON(nil, func(n *Node) any { return Literal(n.Text, n.Plain) })
}

func appendComma(dst []byte, i int) []byte {
	if i > 0 {
		return append(dst, ',')
	}
	return dst
}

func appendValue(dst []byte, v any) []byte {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // a string, a boolean or a checked number
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}
