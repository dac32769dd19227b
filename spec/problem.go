package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/yamltree"
)

// A Place is where something stands in a spec. One written in Go has only a Path.
type Place struct {
	File   string `json:"file,omitempty"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	Path   string `json:"path,omitempty"` // such as layers[2].config.model

	// unset marks a value that rests on an unset variable. What else seems
	// wrong with it is not worth saying.
	unset bool
}

// A Problem is one mistake in a spec, or one warning about it.
type Problem struct {
	Place
	Message string `json:"message"`
	Warning bool   `json:"warning,omitempty"`
}

func (p Problem) String() string {
	var parts []string
	if p.Line > 0 {
		parts = append(parts, fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column))
	} else if p.File != "" {
		parts = append(parts, p.File)
	}
	if p.Warning {
		parts = append(parts, "warning")
	}
	if p.Path != "" {
		parts = append(parts, p.Path)
	}
	return text.Printable(strings.Join(append(parts, p.Message), ": "))
}

// Problems is the error of a wrong spec: all that was found, a line each.
type Problems []Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.String()
	}
	return strings.Join(lines, "\n")
}

// Err returns ps if it holds more than warnings, else nil.
func (ps Problems) Err() error {
	if slices.ContainsFunc(ps, func(p Problem) bool { return !p.Warning }) {
		return ps
	}
	return nil
}

// sorted returns ps in reading order, without repeats.
func (ps Problems) sorted() Problems {
	ps = slices.Clone(ps)
	slices.SortStableFunc(ps, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return slices.Compact(ps)
}

// A place is a [Place] together with what is written there, if anything is.
type place struct {
	pos  yamltree.Pos
	path string
	node *yamltree.Node

	absent bool // the key is not written, and node holds its default
}

// at descends by keys. Past the last key that is written, the position stays.
func (p place) at(keys ...string) place {
	for _, key := range keys {
		isList := p.node != nil && p.node.Kind == yamltree.List
		field := p.node.Field(key)
		field.Key = key
		p = p.child(field, isList)
	}
	return p
}

func (p place) child(f yamltree.Field, inList bool) place {
	switch {
	case inList:
		p.path += "[" + f.Key + "]"
	case p.path == "":
		p.path = f.Key
	default:
		p.path += "." + f.Key
	}
	p.node = f.Value
	if f.Value != nil && f.Pos.Line > 0 {
		p.pos = f.Pos
	}
	return p
}

func (p place) public() Place {
	return Place{File: p.pos.File, Line: p.pos.Line, Column: p.pos.Column, Path: p.path}
}

// At returns the place of the layer, or of the value under the given keys in it.
func (l *Layer) At(keys ...string) Place { return l.at(keys...).public() }
