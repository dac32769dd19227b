package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// lookPath finds a program that is to run outside the sandbox. It passes over whatever a
// script may have put in place, as it can if a virtualenv in the workspace is on PATH.
func (v *View) lookPath(name string) (string, bool) {
	isWritable := func(path string) bool { return v.access(path) == writable }
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		path := filepath.Join(folder, name)
		if !filepath.IsAbs(path) {
			continue
		}
		if _, err := exec.LookPath(path); err != nil {
			continue
		}
		actual, links := resolve(path)
		if !isWritable(actual) && !slices.ContainsFunc(links, isWritable) {
			return path, true
		}
	}
	return "", false
}

// Unseen returns the first place on the way to a file that a sandboxed process cannot see,
// or "" if it can open the file.
func (v *View) Unseen(path string) string {
	actual, links := resolve(path)
	for _, step := range append(links, actual) {
		_, isAlias := v.aliases[step]
		if !isAlias && !inSystem(step) && v.access(step) == hidden {
			return step
		}
	}
	return ""
}

// Within reports whether a path is a folder or lies below it, once links are followed.
func Within(folder, path string) bool {
	folder, _ = resolve(folder)
	path, _ = resolve(path)
	return within(folder, path)
}

// HoldsSystem reports whether a folder has any of what every sandbox shows read-only.
func HoldsSystem(folder string) bool {
	return slices.ContainsFunc(system(), func(path string) bool { return Within(folder, path) })
}
