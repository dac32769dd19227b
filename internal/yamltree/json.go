package yamltree

import (
	"encoding/json"
	"fmt"
	"strings"
)

// FromGo returns the tree of a Go value's JSON form. It has no positions.
func FromGo(v any) (*Node, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return parseJSON("", string(data))
}

// parseJSON reads a document that is known to be valid.
func parseJSON(file, source string) (*Node, error) {
	r := jsonReader{source: source, decoder: json.NewDecoder(strings.NewReader(source)), pos: Pos{file, 1, 1}}
	r.decoder.UseNumber()
	return r.value(1)
}

type jsonReader struct {
	source  string
	decoder *json.Decoder
	offset  int // of pos
	pos     Pos
}

func (r *jsonReader) next() (json.Token, Pos) {
	start := len(r.source) - len(strings.TrimLeft(r.source[r.decoder.InputOffset():], " \t\n,:"))
	for _, c := range r.source[r.offset:start] {
		if r.pos.Column++; c == '\n' {
			r.pos.Line, r.pos.Column = r.pos.Line+1, 1
		}
	}
	r.offset = start
	token, _ := r.decoder.Token() // the document is valid
	if r.pos.File == "" {
		return token, Pos{}
	}
	return token, r.pos
}

func (r *jsonReader) value(depth int) (*Node, error) {
	token, pos := r.next()
	if depth > maxDepth {
		return nil, &Error{pos, fmt.Sprintf("nested more than %d levels deep", maxDepth)}
	}
	n := &Node{Pos: pos}
	switch token := token.(type) {
	case string:
		n.Kind, n.Text = Scalar, token
	case bool, json.Number:
		n.Kind, n.Text, n.Plain = Scalar, fmt.Sprint(token), true
	case json.Delim:
		if n.Kind = List; token == '{' {
			n.Kind = Map
		}
		return n, r.members(n, depth+1)
	}
	return n, nil
}

func (r *jsonReader) members(n *Node, depth int) error {
	lines := map[string]int{}
	for r.decoder.More() {
		var f Field
		if n.Kind == Map {
			var key json.Token
			key, f.Pos = r.next()
			f.Key, _ = key.(string)
			if first, ok := lines[f.Key]; ok {
				return &Error{f.Pos, fmt.Sprintf(duplicateKey, f.Key, first)}
			}
			lines[f.Key] = f.Pos.Line
		}
		var err error
		if f.Value, err = r.value(depth); err != nil {
			return err
		}
		if n.Kind == Map {
			n.Fields = append(n.Fields, f)
		} else {
			n.Items = append(n.Items, f.Value)
		}
	}
	r.next()
	n.indexFields()
	return nil
}
