package spec

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/compose/compose/internal/bounded"
	"github.com/compose/compose/internal/yamltree"
)

const maxFileSize = 1 << 20 // of a spec, and of each prompt or schema file that it names

// An Option changes how a spec is loaded. The specs that it names, such as
// those of sub-agents, are loaded with the same options.
type Option func(*options)

// Env takes variables from lookup instead of the process's environment.
func Env(lookup func(name string) (string, bool)) Option {
	return func(o *options) { o.lookupEnv = lookup }
}

// AllowUnsetEnv makes an unset variable no error, for checking a spec away from
// where it runs.
func AllowUnsetEnv() Option { return func(o *options) { o.allowUnset = true } }

// Edit changes each spec after it is loaded and before it is checked.
func Edit(edit func(*Spec) error) Option {
	return func(o *options) { o.edits = append(o.edits, edit) }
}

type options struct {
	fsys       fs.FS // nil for the operating system's files
	lookupEnv  func(string) (string, bool)
	allowUnset bool
	edits      []func(*Spec) error
	parents    []string // the specs that led to this one
	parent     *Spec    // the last of them
	tally      *tally   // shared by all that one load or one check reads
}

func newOptions(opts []Option) *options {
	o := &options{lookupEnv: os.LookupEnv, tally: new(tally)}
	for _, opt := range opts {
		opt(o)
	}
	return o
}

func (o *options) edit(s *Spec) error {
	for _, edit := range o.edits {
		if err := edit(s); err != nil {
			return err
		}
	}
	return nil
}

// join returns the path of name as written in the file from.
func (o *options) join(from, name string) string {
	switch {
	case o.fsys != nil:
		return path.Join(path.Dir(from), name)
	case filepath.IsAbs(name):
		return name
	}
	return filepath.Join(filepath.Dir(from), name)
}

// among reports whether one of paths is the same file as name.
func (o *options) among(paths []string, name string) bool {
	return slices.ContainsFunc(paths, func(other string) bool {
		return other == name || o.fsys == nil && os.SameFile(o.tally.stat(name), o.tally.stat(other))
	})
}

// readText reads a file that is used as it is.
func (o *options) readText(name string) ([]byte, error) {
	data, err := o.read(name)
	if err != nil {
		return nil, err
	}
	return data, o.tally.addFile(data, len(data))
}

// readTree reads a file of YAML or JSON. A mistake in it is a [*yamltree.Error].
func (o *options) readTree(name string) (*yamltree.Node, error) {
	data, err := o.read(name)
	if err != nil {
		return nil, err
	}
	node, err := yamltree.Parse(name, data)
	size := len(data)
	if err == nil {
		size = max(size, node.Size())
	}
	return node, cmp.Or(o.tally.addFile(data, size), err)
}

func (o *options) read(name string) ([]byte, error) { return o.readUpTo(name, maxFileSize) }

func (o *options) readUpTo(name string, limit int) (data []byte, err error) {
	if o.tally.exceeded != nil {
		return nil, o.tally.exceeded
	}
	var f fs.File
	if o.fsys != nil {
		f, err = o.fsys.Open(name)
	} else {
		f, err = os.Open(name)
	}
	if err == nil {
		defer f.Close()
		data, err = bounded.ReadAll(f, name, limit)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", name, failure.Err)
	}
	return data, err
}
