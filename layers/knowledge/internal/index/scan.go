package index

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/compose/compose/layers/internal/document"
)

// A file is one source as the file system describes it, unopened.
type file struct {
	path   string
	source string // its name in hits: the path from Base, with slashes
	within string // its path under the folder that it was found in, for scopes
	size   int64
	stamp  string // changes with its content, and with the way in which files are read
}

// A listing is what the paths hold now.
type listing struct {
	base     string
	files    []file
	seen     map[string]bool // by source
	warnings []Warning
}

// Check reports why a file, folder or glob cannot be indexed at all.
func Check(path string) error {
	_, _, err := locate(path)
	return err
}

// locate splits a path into the folder or file that it starts from, and the
// pattern that names below it must match, if any.
func locate(path string) (root, pattern string, err error) {
	root = path
	// Peeling from the end lets a real folder have a name such as "[old]".
	for _, err = os.Stat(root); err != nil && strings.ContainsAny(root, "*?[{"); _, err = os.Stat(root) {
		pattern = strings.TrimSuffix(filepath.Base(root)+"/"+pattern, "/")
		root = filepath.Dir(root)
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "", "", fmt.Errorf("%s does not exist", root)
	case err != nil:
		return "", "", err
	case !doublestar.ValidatePattern(pattern):
		return "", "", fmt.Errorf("%q is not a valid glob", pattern)
	}
	return root, pattern, nil
}

// List returns the paths of the files that an index with these options would hold now.
func List(ctx context.Context, options Options) ([]string, error) {
	found, err := scan(ctx, options.Base, options.Paths)
	if err != nil {
		return nil, err
	}
	paths := make([]string, len(found.files))
	for i, f := range found.files {
		paths[i] = f.path
	}
	return paths, nil
}

func scan(ctx context.Context, base string, paths []string) (*listing, error) {
	l := &listing{base: base, seen: map[string]bool{}}
	for _, path := range paths {
		if !filepath.IsAbs(path) {
			path = filepath.Join(base, path)
		}
		root, pattern, err := locate(path)
		if err != nil {
			return nil, err
		}
		found := 0
		if info, err := os.Stat(root); err == nil && !info.IsDir() {
			l.add(root, filepath.Base(root))
			continue
		}
		err = l.walk(ctx, root, pattern, func(within string) {
			l.add(filepath.Join(root, within), within)
			found++
		})
		if err != nil {
			return nil, err
		}
		if found == 0 {
			l.warn(path, "", "it holds no documents")
		}
	}
	return l, nil
}

// walk visits the documents under root that match the pattern, or lie in a
// folder that does.
func (l *listing) walk(ctx context.Context, root, pattern string, visit func(within string)) error {
	depth := strings.Count(pattern, "/")
	bounded := strings.Contains(pattern[strings.LastIndex(pattern, "/")+1:], ".") && !strings.Contains(pattern, "**")
	// The separator makes the walk enter a root that is a link.
	top := strings.TrimSuffix(root, string(filepath.Separator)) + string(filepath.Separator)
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		within := filepath.ToSlash(strings.TrimPrefix(path, top))
		switch {
		case within == "":
			return err
		case err != nil:
			l.warn(path, within, cause(err))
		case entry.IsDir() && (skipped(entry.Name()) || bounded && strings.Count(within, "/") >= depth):
			return fs.SkipDir
		case entry.IsDir(), skipped(entry.Name()), document.Ignored(within), !selects(pattern, within):
			return ctx.Err() // there is nothing to index here
		case entry.Type()&fs.ModeSymlink != 0 && !staysInFolder(path):
			l.warn(path, within, "it is a link that leads out of its folder")
		default:
			visit(within)
		}
		return ctx.Err()
	})
}

// selects reports whether a pattern matches a file or a folder above it. An empty
// pattern selects every file.
func selects(pattern, name string) bool {
	return pattern == "" || doublestar.MatchUnvalidated(pattern, name) || doublestar.MatchUnvalidated(pattern+"/*/**", name)
}

func skipped(name string) bool {
	return strings.HasPrefix(name, ".") || name == "node_modules" || name == "__pycache__"
}

// staysInFolder keeps a link from bringing in a secret or another tenant's file.
func staysInFolder(link string) bool {
	folder, err1 := filepath.EvalSymlinks(filepath.Dir(link))
	target, err2 := filepath.EvalSymlinks(link)
	way, err3 := filepath.Rel(folder, target)
	return errors.Join(err1, err2, err3) == nil && filepath.IsLocal(way)
}

func (l *listing) add(path, within string) {
	source := l.name(path)
	if l.seen[source] {
		return
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		l.warn(path, within, cause(err))
	case !info.Mode().IsRegular():
		l.warn(path, within, "it is not a regular file")
	case info.Size() > document.MaxFileBytes:
		l.warn(path, within, fmt.Sprintf("it is larger than the limit of %d MiB", document.MaxFileBytes>>20))
	default:
		l.seen[source] = true
		stamp := fmt.Sprint(info.Size(), info.ModTime().UnixNano(), info.Mode(), document.Version)
		l.files = append(l.files, file{path, source, within, info.Size(), stamp})
	}
}

func (l *listing) name(path string) string {
	if relative, err := filepath.Rel(l.base, path); err == nil {
		path = relative
	}
	return filepath.ToSlash(path)
}

func (l *listing) warn(path, within, why string) {
	l.warnings = append(l.warnings, Warning{l.name(path) + ": " + why, within})
}

// cause is an error without the path that it may repeat.
func cause(err error) string {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	return err.Error()
}
