package yamltree

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/compose/compose/internal/text"
)

// The limits of a document.
const (
	maxDepth      = 100
	maxAliasBytes = 4 << 20 // what all aliases together may add, as [Node.Size] counts
)

// An Error is a mistake that keeps a file from being read.
type Error struct {
	Pos     Pos
	Message string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", e.Pos.File, e.Pos.Line, e.Pos.Column, e.Message)
}

// Parse reads one YAML or JSON document. Its error is an [*Error].
func Parse(file string, data []byte) (*Node, error) { return ParseLevels(file, data, AllLevels) }

// AllLevels is more levels than a document can have.
const AllLevels = maxDepth + 1

// ParseLevels is [Parse] for a reader that looks only so many levels deep; the
// root is the first. In JSON, a list or a mapping on the last level is checked but
// kept as text: it has no Items or Fields, and [Node.AppendJSON] writes it whole.
func ParseLevels(file string, data []byte, levels int) (*Node, error) {
	source, err := text.Decode(data)
	if bad, ok := errors.AsType[*text.EncodingError](err); ok {
		return nil, &Error{Pos{file, bad.Line, bad.Column}, "the file " + bad.Error()}
	}
	if json.Valid([]byte(source)) { // yaml.v3 refuses some JSON, such as surrogate pairs
		return parseJSON(file, source, levels)
	}
	roots, err := documents(source)
	switch {
	case err != nil:
		return nil, syntaxError(file, source, err)
	case len(roots) == 0:
		return &Node{Pos: Pos{file, 1, 1}}, nil
	case len(roots) > 1:
		return nil, &Error{Pos{file, roots[1].Line, roots[1].Column}, `a second document starts here; a file holds one, so remove the "---" above`}
	}
	w := walker{file: file, source: &source, anchors: map[*yaml.Node]anchored{}}
	return w.walk(roots[0], 1)
}

// documents returns the first two documents that are not empty.
func documents(source string) ([]*yaml.Node, error) {
	var roots []*yaml.Node
	source, isHidden := hideIndicators(source)
	decoder := yaml.NewDecoder(strings.NewReader(source))
	for len(roots) < 2 {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return nil, err
		}
		if isHidden {
			revealIndicators(&document)
		}
		if root := document.Content[0]; root.Tag != "!!null" || root.Value != "" {
			roots = append(roots, root)
		}
	}
	return roots, nil
}

// A walker converts yaml.v3's nodes, and enforces the limits on depth and aliases.
type walker struct {
	file    string
	source  *string
	anchors map[*yaml.Node]anchored
	size    int // of the tree so far, with aliases expanded
	aliased int // the part of size that aliases added
	deepest int
}

// anchored is a node with an anchor, and the size and depth that each alias of it adds.
type anchored struct {
	node         *Node
	size, height int
}

func (w *walker) errorf(at *yaml.Node, format string, args ...any) error {
	return &Error{Pos{w.file, at.Line, at.Column}, fmt.Sprintf(format, args...)}
}

func (w *walker) walk(y *yaml.Node, depth int) (*Node, error) {
	if y.Kind == yaml.AliasNode {
		return w.alias(y, depth)
	}
	levels := depth // of lists and mappings, down to this node
	if y.Kind == yaml.ScalarNode {
		levels--
	}
	if levels > maxDepth {
		return nil, w.errorf(y, "nested more than %d levels deep", maxDepth)
	}
	tagged := y.Style&yaml.TaggedStyle != 0
	if tagged && !slices.Contains([]string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!seq", "!!map"}, y.Tag) {
		return nil, w.errorf(y, "unknown tag %s; put text that starts with ! in quotes", y.Tag)
	}
	n := &Node{Pos: Pos{w.file, y.Line, y.Column}}
	sizeBefore := w.size
	deepestBefore := w.deepest
	w.size += nodeSize + len(y.Value)
	w.deepest = levels
	var err error
	switch {
	case y.Kind == yaml.SequenceNode:
		n.Kind = List
		n.Items = make([]*Node, len(y.Content))
		for i := 0; i < len(y.Content) && err == nil; i++ {
			n.Items[i], err = w.walk(y.Content[i], depth+1)
		}
	case y.Kind == yaml.MappingNode:
		n.Kind = Map
		n.Fields, err = w.fields(y, depth+1)
		n.indexFields()
	case y.Tag != "!!null":
		n.Kind = Scalar
		n.Text = y.Value
		n.source = w.source
		n.Plain = y.Style == 0 || tagged && y.Tag != "!!str"
	}
	if y.Anchor != "" {
		w.anchors[y] = anchored{n, w.size - sizeBefore, w.deepest - depth}
	}
	w.deepest = max(w.deepest, deepestBefore)
	return n, err
}

func (w *walker) alias(y *yaml.Node, depth int) (*Node, error) {
	target, ok := w.anchors[y.Alias]
	if !ok {
		return nil, w.errorf(y, "the alias *%s is inside its own anchor", y.Value)
	}
	w.size += target.size
	w.aliased += target.size
	w.deepest = max(w.deepest, depth+target.height)
	if w.aliased > maxAliasBytes {
		return nil, w.errorf(y, "aliases expand to more than %d MiB", maxAliasBytes>>20)
	}
	if w.deepest > maxDepth {
		return nil, w.errorf(y, "nested more than %d levels deep", maxDepth)
	}
	return target.node, nil
}

// fields reads a mapping. Its own keys beat those that "<<" merges in.
func (w *walker) fields(y *yaml.Node, depth int) ([]Field, error) {
	var own, merged []Field
	lines := map[string]int{}
	for pair := range slices.Chunk(y.Content, 2) {
		key := pair[0]
		if key.Kind != yaml.ScalarNode {
			return nil, w.errorf(key, "a key must be text; put a value that starts with { or [ in quotes")
		}
		w.size += len(key.Value)
		value, err := w.walk(pair[1], depth)
		if err != nil {
			return nil, err
		}
		if key.Tag == "!!merge" {
			sources := value.Items
			if value.Kind != List {
				sources = []*Node{value}
			}
			for _, source := range sources {
				if source.Kind != Map {
					return nil, w.errorf(key, "<< merges mappings, not %s", source.Kind)
				}
				merged = append(merged, source.Fields...)
			}
			continue
		}
		if first, ok := lines[key.Value]; ok {
			return nil, w.errorf(key, duplicateKey, key.Value, first)
		}
		lines[key.Value] = key.Line
		own = append(own, Field{key.Value, Pos{w.file, key.Line, key.Column}, value})
	}
	for _, f := range merged {
		if _, ok := lines[f.Key]; !ok {
			lines[f.Key] = f.Pos.Line
			own = append(own, f)
		}
	}
	return own, nil
}

const duplicateKey = "the key %q is given twice; the first is on line %d"
