package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/compose/compose/internal/bounded"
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
}

func newOptions(opts []Option) *options {
	o := &options{lookupEnv: os.LookupEnv}
	for _, opt := range opts {
		opt(o)
	}
	return o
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
	info, _ := os.Stat(name)
	return slices.ContainsFunc(paths, func(other string) bool {
		otherInfo, _ := os.Stat(other)
		return other == name || o.fsys == nil && os.SameFile(info, otherInfo)
	})
}

func (o *options) read(name string) (data []byte, err error) {
	var f fs.File
	if o.fsys != nil {
		f, err = o.fsys.Open(name)
	} else {
		f, err = os.Open(name)
	}
	if err == nil {
		defer f.Close()
		data, err = bounded.ReadAll(f, name, maxFileSize)
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read %s: %w", name, failure.Err)
	}
	return data, err
}
