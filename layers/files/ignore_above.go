package files

import (
	"path/filepath"
	"strings"

	"github.com/compose/compose/internal/userdir"
	"github.com/compose/compose/layers/internal/gitrepo"
)

// readAbove reads the rules that a repository has for the workspace outside its
// folder. If they ignore that folder itself it is no part of the repository, and none holds.
func (g *ignorer) readAbove() {
	dir := g.workspace.Dir()
	top := gitrepo.Top(dir)
	if top == "" || top != dir && isStored(dir) {
		return
	}

	// These rules know a file by its name from the top of the repository.
	var above ignorer
	if worktree, ok := gitrepo.WorktreeAt(top); ok {
		above.add("", gitrepo.ReadFile(filepath.Join(worktree.Common, "info", "exclude")))
	} else if top != dir {
		above.add("", gitrepo.ReadFile(filepath.Join(top, ".git", "info", "exclude")))
	}
	place := ""
	for part := range strings.FieldsFuncSeq(dir[len(top):], func(r rune) bool { return r == filepath.Separator }) {
		above.add(place, gitrepo.ReadFile(filepath.Join(top, place, ".gitignore")))
		if above.has(place+part, true) {
			return
		}
		place += part + "/"
	}

	for _, r := range above.rules {
		r.lead = place[len(r.prefix):]
		r.prefix = ""
		g.rules = append(g.rules, r)
	}
}

// isStored reports whether a folder is a private or a shared workspace. Those belong to
// no repository, even if the user's home is one.
func isStored(dir string) bool {
	state, err := userdir.State()
	if err == nil {
		state, err = filepath.EvalSymlinks(state)
	}
	return err == nil && strings.HasPrefix(dir, state+string(filepath.Separator))
}
