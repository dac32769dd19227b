package sandbox

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/compose/compose/internal/atomicfile"
)

const maxPath = 4096

var (
	errOutside   = errors.New("it is outside the workspace")
	errProtected = errors.New("it is protected: tools can neither read nor change it, since it may hold secrets or sessions")
	errReadOnly  = errors.New("it is protected: the spec, the files that it loads and some folders are read-only for tools; ask the user to make the change")
	errSpecial   = errors.New("it is neither a regular file nor a folder")
	errFolder    = errors.New("it is a folder")
	errNotFolder = errors.New("a part of the path is not a folder")
	errReplaced  = errors.New("it was replaced while it was being opened")
)

// An entry is a name in an open folder. Links are resolved before one is looked
// for and none is followed on the way, so a script that swaps a folder for a
// link at the right moment cannot steer a tool to a protected file.
type entry struct {
	folder *os.Root
	path   string // real
	access access
	info   fs.FileInfo // nil if there is no such file
	guard  *guard
}

// A guard knows the restricted files by identity too, since a hard link or a
// file system that ignores case gives them other names.
type guard struct {
	view  *View
	known map[string]fs.FileInfo
}

func (v *View) guard() *guard {
	g := &guard{v, map[string]fs.FileInfo{}}
	for path, allowed := range v.rules {
		if info, err := os.Lstat(path); err == nil && allowed != writable {
			g.known[path] = info
		}
	}
	return g
}

// entry looks at a name in a folder that has the given access.
func (g *guard) entry(folder *os.Root, path string, inherited access) entry {
	e := entry{folder: folder, path: path, access: inherited, guard: g}
	e.info, _ = folder.Lstat(e.name())
	if own, ok := g.view.rules[path]; ok {
		e.access = own
	}
	for known, info := range g.known {
		if os.SameFile(info, e.info) {
			e.access = min(e.access, g.view.rules[known])
		}
	}
	return e
}

func (e entry) name() string { return cmp.Or(strings.Trim(filepath.Base(e.path), `/\`), ".") }

// find returns the entry for a path, whose folder the caller must close. To
// write, it makes the folders on the way.
func (v *View) find(name string, want access) (entry, error) {
	if len(name) > maxPath {
		return entry{}, syscall.ENAMETOOLONG
	}
	if !filepath.IsAbs(name) {
		name = filepath.Join(v.dir, name)
	}
	path, _ := resolve(name)
	start := v.nearest(path)
	if start == "" {
		return entry{}, errOutside
	}
	for above := start; above != "" && v.rules[above] != hidden && start != filepath.Dir(start); above = v.nearest(filepath.Dir(above)) {
		start = above // the outermost, since no tool can move that
	}
	folder, err := os.OpenRoot(filepath.Dir(start))
	if err != nil {
		return entry{}, err
	}
	e := v.guard().entry(folder, start, hidden)
	for part := range strings.FieldsFuncSeq(path[len(start):], func(r rune) bool { return r == filepath.Separator }) {
		if e.info == nil && want == writable && v.access(path) == writable && e.access == writable {
			_ = e.folder.Mkdir(e.name(), 0o777) // a failure shows in the next step
			e.info, _ = e.folder.Lstat(e.name())
		}
		folder, err = e.enter()
		e.folder.Close()
		if err != nil {
			return entry{}, err
		}
		e = e.guard.entry(folder, filepath.Join(e.path, part), e.access)
	}
	if e.access < want {
		e.folder.Close()
		if e.access == readOnly {
			return entry{}, errReadOnly
		}
		return entry{}, errProtected
	}
	return e, nil
}

func (e entry) enter() (*os.Root, error) {
	if e.info != nil && !e.info.IsDir() {
		return nil, errNotFolder
	}
	folder, err := e.folder.OpenRoot(e.name())
	if err != nil {
		return nil, err
	}
	if info, _ := folder.Stat("."); !os.SameFile(info, e.info) {
		folder.Close()
		return nil, errReplaced
	}
	return folder, nil
}

func (e entry) open() (*os.File, error) {
	if e.info != nil && !e.info.IsDir() && !e.info.Mode().IsRegular() {
		return nil, errSpecial
	}
	file, err := e.folder.OpenFile(e.name(), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, _ := file.Stat(); !os.SameFile(info, e.info) {
		file.Close()
		return nil, errReplaced
	}
	return file, nil
}

// named words an error with the path as the caller gave it.
func named(op, name string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// Open opens a regular file or a folder for reading. A relative name starts at
// the writable folder.
func (v *View) Open(name string) (*os.File, error) {
	e, err := v.find(name, readOnly)
	if err != nil {
		return nil, named("cannot read", name, err)
	}
	defer e.folder.Close()
	file, err := e.open()
	return file, named("cannot read", name, err)
}

// WriteFile makes or replaces a file in one step. It keeps the file's mode.
// It never writes in place, which would reach a hard link outside the workspace.
func (v *View) WriteFile(name string, data []byte) error {
	e, err := v.find(name, writable)
	if err == nil {
		defer e.folder.Close()
		err = e.write(data)
	}
	return named("cannot write", name, err)
}

// checkReplaceable refuses to write over anything but a writable regular file.
func (e entry) checkReplaceable() error {
	switch {
	case e.info == nil:
		return nil // it does not exist yet
	case e.info.IsDir():
		return errFolder
	case !e.info.Mode().IsRegular():
		return errSpecial
	case e.info.Mode()&0o200 == 0:
		return fs.ErrPermission
	}
	return nil
}

func (e entry) write(data []byte) error {
	if err := e.checkReplaceable(); err != nil {
		return err
	}
	temp := ".compose-" + rand.Text()
	file, err := e.folder.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	err = atomicfile.Fill(file, func(w io.Writer) error {
		if e.info != nil {
			if err := file.Chmod(e.info.Mode().Perm()); err != nil {
				return err
			}
		}
		_, err := w.Write(data)
		return err
	})
	if err == nil {
		err = e.folder.Rename(temp, e.name())
	}
	if err != nil {
		_ = e.folder.Remove(temp) // the first error is the one to tell
	}
	return err
}

// A Visit is given each file that a walk finds, under its name relative to the
// writable folder, or else its absolute one. It may return [fs.SkipDir] for a
// folder, or [fs.SkipAll].
type Visit = func(name string, info fs.FileInfo, open func() (*os.File, error)) error

// Walk visits a file, or a folder and all below it, in order of name. It follows
// no link below the start, and leaves out what it may not read.
func (v *View) Walk(name string, visit Visit) error {
	e, err := v.find(name, readOnly)
	if err != nil {
		return named("cannot read", name, err)
	}
	defer e.folder.Close()
	if e.info == nil {
		return named("cannot read", name, fs.ErrNotExist)
	}
	err = e.walk(visit)
	if errors.Is(err, fs.SkipAll) {
		return nil
	}
	return err
}

func (e entry) walk(visit Visit) error {
	if e.info == nil || e.access == hidden {
		return nil
	}
	name := e.path
	if rel, err := filepath.Rel(e.guard.view.dir, name); err == nil && filepath.IsLocal(rel) {
		name = rel
	}
	err := visit(filepath.ToSlash(name), e.info, e.open)
	switch {
	case errors.Is(err, fs.SkipDir):
		return nil
	case err != nil || !e.info.IsDir():
		return err
	}
	folder, err := e.enter()
	if err != nil {
		return nil
	}
	defer folder.Close()
	for _, child := range names(folder) {
		if err := e.guard.entry(folder, filepath.Join(e.path, child), e.access).walk(visit); err != nil {
			return err
		}
	}
	return nil
}

func names(folder *os.Root) []string {
	file, err := folder.Open(".")
	if err != nil {
		return nil
	}
	defer file.Close()
	all, _ := file.Readdirnames(-1) // what was read before an error is still of use
	slices.Sort(all)
	return all
}
