package spec

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/yamltree"
)

const maxFiles = 100 // a spec and its includes

// file is what a spec's file may hold.
type file struct {
	Schema  string   `json:"$schema" doc:"For editors: where this JSON Schema is."`
	Version int      `json:"version" doc:"The version of the spec format: 1."`
	Include []string `json:"include" oneOrMany:"true" doc:"Files whose inputs, layers, limits and not_secret this one takes over. A local layer of the same name replaces one whole."`
	Spec
}

// origin is what a loaded spec remembers of its files.
type origin struct {
	findings
	options  *options
	files    []string
	attempts int // to read a file, the failed ones too
	root     place
	places   map[string]place // of the values that may come from an included file, by their dotted keys
}

// Load reads the spec at path, with its includes.
//
// It fails, with [Problems], only if the file cannot be read as YAML or JSON.
// Other mistakes are kept for the compositor, which reports them together with
// its own.
func Load(path string, opts ...Option) (*Spec, error) {
	return load(path, newOptions(opts))
}

// LoadFS is [Load] for a file in fsys, from which includes and the other files
// that the spec names are read too. Programs still run from the working directory.
func LoadFS(fsys fs.FS, path string, opts ...Option) (*Spec, error) {
	o := newOptions(opts)
	o.fsys = fsys
	return load(path, o)
}

func load(path string, o *options) (*Spec, error) {
	from := &origin{options: o, places: map[string]place{}}
	s := &Spec{Inputs: map[string]Schema{}, origin: from}
	root, err := s.include(path, nil)
	if err != nil {
		return nil, problemsOf(path, err)
	}
	s.Name = cmp.Or(root.Name, strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)))
	s.Description = root.Description
	s.OnExit = root.OnExit
	if err := o.edit(s); err != nil {
		return nil, problemsOf(path, err)
	}
	return s, nil
}

// include merges one file into s, after the files that it includes itself. The
// chain holds the files that led to it.
func (s *Spec) include(path string, chain []string) (*file, error) {
	s.origin.attempts++
	node, err := s.origin.options.readTree(path)
	if err != nil {
		return nil, err
	}
	if node.Kind != yamltree.Map {
		return nil, &yamltree.Error{Pos: node.Pos, Message: fmt.Sprintf(`a spec is a mapping with the key "layers"; this file holds %s`, node.Kind)}
	}
	root := place{pos: node.Pos, node: node}
	s.origin.files = append(s.origin.files, path)
	if chain == nil {
		s.origin.root = root
	}
	d := newDecoder(&s.origin.findings, s.origin.options, nil)
	f := new(file)
	d.decode(root, reflect.ValueOf(f).Elem(), rules{})
	if f.Version > 1 || f.Version < 0 {
		d.errorf(root.at("version"), "this program reads version 1, not %d; upgrade it", f.Version)
	}
	if at := root.at("on_exit"); at.node != nil && chain != nil {
		d.warnf(at, "has no effect here: an include gives only its inputs, layers, limits and not_secret")
	}
	chain = append(slices.Clip(chain), path)
	if err := s.includeAll(d, f.Include, chain); err != nil {
		return nil, err
	}
	s.merge(f, root, len(chain)-1)
	return f, nil
}

// includeAll merges the files that the last file of the chain names, each once.
// It fails only on one that is not YAML or JSON.
func (s *Spec) includeAll(d *decoder, names, chain []string) error {
	o := s.origin.options
	for i, name := range names {
		at := d.places[&names[i]]
		path := o.join(chain[len(chain)-1], name)
		isNew := !o.among(s.origin.files, path)
		switch {
		case i >= maxFiles, isNew && s.origin.attempts >= maxFiles:
			d.errorf(at, "a spec may consist of at most %d files", maxFiles)
			return nil
		case o.among(chain, path):
			d.errorf(at, "the includes form a cycle: %s -> %s", strings.Join(chain, " -> "), path)
		case isNew:
			_, err := s.include(path, chain)
			if _, isSyntax := errors.AsType[*yamltree.Error](err); isSyntax {
				return err
			}
			if err != nil {
				d.errorf(at, "%v", err)
			}
		}
	}
	return nil
}

func (s *Spec) merge(f *file, root place, depth int) {
	for _, layer := range f.Layers {
		layer.depth = depth
		s.Layers = append(s.Layers, layer)
	}
	maps.Copy(s.Inputs, f.Inputs)
	for name := range f.Inputs {
		s.origin.places["inputs."+name] = root.at("inputs", name)
	}
	s.NotSecret = append(s.NotSecret, f.NotSecret...)
	for i, name := range f.NotSecret {
		s.origin.places["not_secret."+name] = root.at("not_secret", strconv.Itoa(i))
	}
	s.mergeLimits(root.at("limits"), reflect.ValueOf(&s.Limits).Elem(), reflect.ValueOf(f.Limits))
}

// mergeLimits copies each limit that a file writes, and keeps the others. It
// does the same within a budget.
func (s *Spec) mergeLimits(written place, merged, own reflect.Value) {
	for _, limit := range fieldsOf(merged.Type()) {
		at := written.at(limit.key)
		if at.node == nil {
			continue
		}
		s.origin.places[at.path] = at
		target := merged.FieldByIndex(limit.index)
		value := own.FieldByIndex(limit.index)
		if limit.typ == reflect.TypeFor[Budget]() && at.node.Kind == yamltree.Map {
			s.mergeLimits(at, target, value)
		} else {
			target.Set(value)
		}
	}
}

func problemsOf(path string, err error) Problems {
	if syntax, ok := errors.AsType[*yamltree.Error](err); ok {
		return Problems{{Place: place{pos: syntax.Pos}.public(), Message: syntax.Message}}
	}
	return Problems{{Place: Place{File: path}, Message: err.Error()}}
}
