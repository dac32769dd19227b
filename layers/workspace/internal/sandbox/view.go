// Package sandbox confines tools to a part of the file system. A [View] says
// which part. It is enforced on this process's own reads and writes through
// [os.Root], and on child processes through bubblewrap.
package sandbox

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

type access int

const (
	hidden access = iota
	readOnly
	writable
)

// sideFiles are the suffixes of what SQLite keeps beside a database. Whoever
// can write one of them can change the database.
var sideFiles = []string{"-wal", "-shm", "-journal"}

// Paths describes a [View].
type Paths struct {
	Dir      string   // the writable folder in which tools work
	Writable []string // further folders
	Readable []string // files and folders, anywhere
	// Protected files cannot be changed, moved or made. A database among them
	// cannot be read either.
	Protected []string
	Hidden    []string // folders of which only what is named above shows
}

// CheckLinks refuses a path that leads through a link in Dir or in a writable folder. Such a
// link may come from a script or from a cloned repository, and could lead anywhere.
func (p Paths) CheckLinks(path string) error {
	_, links := resolve(path)
	for _, link := range links {
		holdsLink := func(folder string) bool { return folder != "" && Within(folder, filepath.Dir(link)) }
		if holdsLink(p.Dir) || slices.ContainsFunc(p.Writable, holdsLink) {
			return fmt.Errorf("%s is a link in a folder that tools can change, so it could lead anywhere; remove the link, or name the folder that you mean by its real path", link)
		}
	}
	return nil
}

// A View is what tools see of the file system. It is immutable.
type View struct {
	dir string
	// rules are by real path. The nearest one holds, and where none does, nothing
	// can be seen.
	rules   map[string]access
	aliases map[string]string // named paths that lead through links
	loose   error             // why a child process could get round a rule
}

// NewView works out a view as the file system is now.
func NewView(p Paths) *View {
	v := &View{rules: map[string]access{}, aliases: map[string]string{}}
	if p.Dir != "" {
		v.dir, _ = resolve(p.Dir)
		v.rules[v.dir] = writable
	}
	for _, path := range p.Writable {
		v.allowWriting(path, p)
	}
	for _, path := range p.Readable {
		actual := v.hold(path)
		v.rules[actual] = readOnly
		if actual != path {
			v.aliases[path] = actual
		}
	}
	for _, path := range p.Hidden {
		if actual, _ := resolve(path); actual != v.dir {
			v.restrict(actual, hidden)
		}
	}
	for _, path := range p.Protected {
		v.protect(v.hold(path))
	}
	for _, path := range slices.Collect(maps.Keys(v.rules)) {
		v.pin(path)
	}
	return v
}

// allowWriting makes a folder writable, unless it is in one that is protected, or a tool may
// have chosen where its path leads.
func (v *View) allowWriting(path string, p Paths) {
	isProtected := slices.ContainsFunc(p.Protected, func(above string) bool { return Within(above, path) })
	if isProtected || p.CheckLinks(path) != nil {
		return
	}
	actual, _ := resolve(path)
	v.rules[actual] = writable
	if actual != path {
		v.aliases[path] = actual
	}
}

// Dir returns the real path of the writable folder.
func (v *View) Dir() string { return v.dir }

// hold returns the real path of a file, and sees to it that the links that lead
// there stay as they are. A link cannot be mounted on, but its folder can.
func (v *View) hold(path string) string {
	actual, links := resolve(path)
	for _, link := range links {
		folder := filepath.Dir(link)
		if v.access(folder) != writable {
			continue // no script can replace this link
		}
		if folder == v.dir {
			v.loose = fmt.Errorf("a script could replace the link %s, and so the protected %s; name that by its real path, %s", link, path, actual)
		} else {
			v.rules[folder] = readOnly
		}
	}
	return actual
}

func (v *View) protect(path string) {
	switch {
	case exists(path + sideFiles[0]):
		v.restrict(path, hidden)
		for _, suffix := range sideFiles {
			v.restrict(path+suffix, hidden)
		}
	case slices.ContainsFunc(sideFiles, func(suffix string) bool { return strings.HasSuffix(path, suffix) }):
		v.restrict(path, hidden)
	case exists(path + ".lock"):
		v.restrict(path+".lock", readOnly)
		fallthrough
	default:
		v.restrict(path, readOnly)
	}
}

// restrict lowers the access to a path. It never shows what was unseen.
func (v *View) restrict(path string, to access) {
	if v.access(path) > to || to == hidden && inSystem(path) {
		v.rules[path] = to
	}
}

// pin gives each writable folder above a restricted path a rule of its own. As
// a mount point it cannot be renamed, which would free the path for another file.
func (v *View) pin(path string) {
	for filepath.Dir(path) != path {
		path = filepath.Dir(path)
		if v.access(path) == writable {
			v.rules[path] = writable
		}
	}
}

// nearest returns the path whose rule holds for a real path, or "".
func (v *View) nearest(path string) string {
	for {
		if _, ok := v.rules[path]; ok {
			return path
		}
		parent := filepath.Dir(path)
		if parent == path {
			return ""
		}
		path = parent
	}
}

func (v *View) access(path string) access { return v.rules[v.nearest(path)] }

const maxLinks = 40

// resolve is [filepath.EvalSymlinks] for a path that need not exist. It also
// returns the links that it followed. In a loop it stops at a link.
func resolve(path string) (actual string, links []string) {
	path, _ = filepath.Abs(path) // fails only if the working folder is gone
	var follow func(path string) string
	follow = func(path string) string {
		if filepath.Dir(path) == path {
			return path
		}
		path = filepath.Join(follow(filepath.Dir(path)), filepath.Base(path))
		target, err := os.Readlink(path)
		if err != nil || len(links) == maxLinks {
			return path
		}
		links = append(links, path)
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		return follow(filepath.Clean(target))
	}
	return follow(path), links
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, os.ErrNotExist)
}

// within reports whether path is folder or lies below it.
func within(folder, path string) bool {
	rel, err := filepath.Rel(folder, path)
	return err == nil && filepath.IsLocal(rel)
}
