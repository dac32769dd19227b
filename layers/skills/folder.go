package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	fileName  = "SKILL.md"
	maxDepth  = 3  // of a skill below one of the paths
	maxListed = 50 // of a skill's files, in the prompt
)

func ignored(name string) bool {
	return strings.HasPrefix(name, ".") || name == "node_modules" || name == "__pycache__"
}

// find returns the SKILL.md files at or under a path.
func find(path string) ([]string, error) {
	if strings.EqualFold(filepath.Base(path), fileName) {
		return []string{path}, nil
	}
	files, err := search(path, maxDepth)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("cannot read the folder %s: %w", failure.Path, failure.Err)
	} else if len(files) == 0 {
		return nil, fmt.Errorf("there is no %s in %s, or up to %d folders below it", fileName, path, maxDepth)
	}
	return files, nil
}

func search(dir string, depth int) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if strings.EqualFold(entry.Name(), fileName) {
			return []string{filepath.Join(dir, entry.Name())}, nil
		}
	}
	var files []string
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if info, err := os.Stat(path); err != nil || !info.IsDir() || depth == 0 || ignored(entry.Name()) { // Stat, since installers link skills
			continue
		}
		found, err := search(path, depth-1)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	return files, nil
}

// files lists the first of what a skill holds beside its SKILL.md.
func (s *skill) files() []string {
	var names []string
	_ = fs.WalkDir(os.DirFS(s.dir), ".", func(name string, entry fs.DirEntry, err error) error { // what cannot be read is left out
		switch {
		case err != nil, name == ".", strings.EqualFold(name, fileName):
			return nil
		case ignored(entry.Name()) && entry.IsDir():
			return fs.SkipDir
		case ignored(entry.Name()), entry.IsDir():
			return nil
		case len(names) == maxListed:
			names = append(names, "(and more)")
			return fs.SkipAll
		}
		names = append(names, name)
		return nil
	})
	return names
}
