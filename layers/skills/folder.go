package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	fileName  = "SKILL.md"
	maxDepth  = 5  // of a skill below one of the paths
	maxListed = 50 // of a skill's files, in the prompt
)

func ignored(name string) bool {
	return strings.HasPrefix(name, ".") || name == "node_modules" || name == "__pycache__"
}

// collections are the hidden folders in which skills are published or installed. Any other
// may well hold skills that someone has put away.
var collections = []string{".curated", ".experimental", ".system", ".agents", ".claude", ".codex", ".cursor", ".gemini", ".github"}

// isInCollection reports whether a file that was found under root is in one of the collections.
func isInCollection(root, file string) bool {
	below, _ := filepath.Rel(root, file) // it is under root
	return slices.ContainsFunc(strings.Split(below, string(filepath.Separator)), func(name string) bool {
		return slices.Contains(collections, name)
	})
}

// neverSearched are the folders of other programs.
var neverSearched = []string{".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__"}

// A search looks for the SKILL.md files under one path.
type search struct {
	files   []string
	skipped []error
	depths  map[string]int // with which each real folder was entered, since links can form a loop
}

// find searches at and under a path. Its error is about the path itself.
func find(path string) (*search, error) {
	s := &search{depths: map[string]int{}}
	if strings.EqualFold(filepath.Base(path), fileName) {
		s.files = []string{path}
		_, err := os.Stat(path)
		return s, err
	}
	if err := s.enter(path, maxDepth); err != nil {
		return s, err
	}
	if len(s.files) == 0 && len(s.skipped) == 0 {
		return s, fmt.Errorf("there is no %s in %s, or up to %d folders below it", fileName, path, maxDepth)
	}
	return s, nil
}

// enter searches a folder, and depth levels below it. Hidden folders come last.
func (s *search) enter(dir string, depth int) error {
	resolved, _ := filepath.EvalSymlinks(dir) // if this fails, so does reading the folder
	if earlier, seen := s.depths[resolved]; seen && earlier >= depth {
		return nil
	}
	entries, err := os.ReadDir(dir)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("cannot read the folder %s: %w", dir, failure.Err)
	}
	s.depths[resolved] = depth

	var visible, hidden []string
	for _, entry := range entries {
		name := entry.Name()
		switch {
		case strings.EqualFold(name, fileName):
			s.files = append(s.files, filepath.Join(dir, name))
			return nil
		case depth == 0 || slices.Contains(neverSearched, name):
			continue
		case strings.HasPrefix(name, "."):
			hidden = append(hidden, name)
		default:
			visible = append(visible, name)
		}
	}
	for _, name := range append(visible, hidden...) {
		s.enterChild(filepath.Join(dir, name), depth-1)
	}
	return nil
}

func (s *search) enterChild(path string, depth int) {
	info, err := os.Stat(path) // which follows links, since installers link skills
	if err != nil || !info.IsDir() {
		return
	}
	name := filepath.Base(path)
	if strings.HasPrefix(name, ".") && !slices.Contains(collections, name) {
		if inside, err := findHidden(path, depth); err == nil && len(inside) > 0 {
			s.skipped = append(s.skipped, fmt.Errorf("%s is in the hidden folder %s; name that in paths to use it", inside[0], name))
		}
		return
	}
	if err := s.enter(path, depth); err != nil {
		s.skipped = append(s.skipped, err)
	}
}

// findHidden lists the skills of a folder that is not used, so that they can be named.
func findHidden(path string, depth int) ([]string, error) {
	inside := &search{depths: map[string]int{}}
	err := inside.enter(path, min(depth, 2))
	return inside.files, err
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
