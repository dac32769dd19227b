package workspace

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/compose/compose/layers/internal/gitrepo"
	"github.com/compose/compose/layers/workspace/internal/sandbox"
)

// gitControls returns the parts of a repository through which a change would
// run the next time its owner uses git.
func gitControls(root string) []string {
	var found []string
	for _, name := range []string{".git", ".git/config", ".git/hooks"} {
		path := filepath.Join(root, name)
		if info, err := os.Lstat(path); err == nil && (name != ".git" || !info.IsDir()) {
			found = append(found, path)
		}
	}
	return found
}

// addWorktree lets git work in a folder that is a worktree, whose repository is elsewhere.
// Of that, only what a commit changes is writable.
func addWorktree(paths *sandbox.Paths) {
	tree, isWorktree := gitrepo.WorktreeAt(paths.Dir)
	if !isWorktree {
		return
	}
	holdsRepository := func(folder string) bool { return sandbox.Within(folder, tree.Own) }
	if slices.ContainsFunc(slices.Concat([]string{paths.Dir}, paths.Writable, paths.Hidden), holdsRepository) {
		return // a script may have made it, in one of its folders or in its home
	}

	// A bare repository has none, and git could not make it in the sandbox.
	_ = os.Mkdir(filepath.Join(tree.Common, "logs"), 0o777) // if it is needed and missing, git says so
	paths.Readable = append(paths.Readable, tree.Common)
	paths.Writable = append(paths.Writable, tree.Own)
	for _, name := range []string{"objects", "refs", "logs", "reftable", "lfs", "rr-cache"} {
		path := filepath.Join(tree.Common, name)
		if info, err := os.Lstat(path); err == nil && info.IsDir() { // a link could lead anywhere
			paths.Writable = append(paths.Writable, path)
		}
	}
	// These say where git finds its config and its hooks, or are config themselves.
	for _, name := range []string{"commondir", "gitdir", "config.worktree"} {
		paths.Protected = append(paths.Protected, filepath.Join(tree.Own, name))
	}
	paths.Protected = append(paths.Protected, existing(tree.Own, "modules")...)
}

// existing returns the paths of those names that a folder has.
func existing(folder string, names ...string) []string {
	var found []string
	for _, name := range names {
		path := filepath.Join(folder, name)
		if _, err := os.Lstat(path); err == nil {
			found = append(found, path)
		}
	}
	return found
}
