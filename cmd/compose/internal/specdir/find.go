package specdir

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose/compose/internal/yamltree"
)

// Find returns the paths of the specs in dir: its top-level files that have
// layers, except tests, snapshots and those that another includes. A folder
// that has none is an error.
func Find(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, invalid("%w", err)
	}
	var paths []string
	includes := map[string][]string{} // by the file that includes them
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if !mayBeSpec(path) {
			continue
		}
		isSpec, included := inspect(path)
		includes[path] = included
		if isSpec {
			paths = append(paths, path)
		}
	}

	paths = slices.DeleteFunc(paths, func(path string) bool { return isIncluded(path, includes) })
	if len(paths) == 0 {
		return nil, invalid(`%s holds no spec: no .yaml, .yml or .json file in it has "layers"`, dir)
	}
	return paths, nil
}

// mayBeSpec judges a file without reading it.
func mayBeSpec(path string) bool {
	name := strings.ToLower(filepath.Base(path))
	ext := filepath.Ext(name)
	if !slices.Contains([]string{".yaml", ".yml", ".json"}, ext) {
		return false
	}
	if strings.HasPrefix(name, ".") || strings.HasSuffix(name, ".test"+ext) {
		return false
	}
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular() // a broken link is kept, to be reported
}

// isIncluded reports whether another file includes this one. Two files that
// include each other do not count, so that their cycle is reported.
func isIncluded(path string, includes map[string][]string) bool {
	for other, included := range includes {
		if containsFile(included, path) && !containsFile(includes[path], other) {
			return true
		}
	}
	return false
}

// inspect tells whether a file is meant as a spec, and which files it includes.
// One that cannot be read might be, and resolving it says what is wrong.
func inspect(path string) (isSpec bool, includes []string) {
	data, err := os.ReadFile(path)
	if err != nil {
		return true, nil
	}
	root, err := yamltree.Parse(path, data)
	if err != nil {
		narrow := strings.ReplaceAll(string(data), "\x00", "") // it may be UTF-16
		return strings.Contains(narrow, "layers"), nil
	}

	if include := root.Field("include").Value; include != nil {
		// It is one path, or a list of them.
		for _, item := range append([]*yamltree.Node{include}, include.Items...) {
			if filepath.IsAbs(item.Text) {
				includes = append(includes, item.Text)
			} else if item.Text != "" {
				includes = append(includes, filepath.Join(filepath.Dir(path), item.Text))
			}
		}
	}
	isSnapshot := root.Field("lineage").Value != nil // it has layers too
	return !isSnapshot && root.Field("layers").Value != nil, includes
}
