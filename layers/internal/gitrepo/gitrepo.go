// Package gitrepo finds the parts of a git repository, without running git.
package gitrepo

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const maxFile = 1 << 20

// Top returns the nearest folder that has a .git, from dir upwards, or "".
func Top(dir string) string {
	for {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
		if filepath.Dir(dir) == dir {
			return ""
		}
		dir = filepath.Dir(dir)
	}
}

// A Worktree is a further checkout of a repository, as "git worktree add" makes it.
// Both paths are real.
type Worktree struct {
	Own    string // the folder with its HEAD and its index
	Common string // the repository's own, with the objects, the branches and the config
}

// WorktreeAt returns the worktree that is checked out in dir, if there is one.
//
// Whoever can write to dir can make its .git name any repository. So that counts only
// if the repository names dir too. The caller has to see that the same writer cannot
// have made the repository.
func WorktreeAt(dir string) (Worktree, bool) {
	link := filepath.Join(dir, ".git")
	named, isLink := strings.CutPrefix(string(ReadFile(link)), "gitdir: ")
	if !isLink {
		return Worktree{}, false
	}
	own := realPath(dir, named)
	if filepath.Base(filepath.Dir(own)) != "worktrees" {
		return Worktree{}, false
	}
	back := realPath(own, string(ReadFile(filepath.Join(own, "gitdir"))))
	if back != filepath.Join(realPath(dir, "."), ".git") {
		return Worktree{}, false
	}
	return Worktree{Own: own, Common: filepath.Dir(filepath.Dir(own))}, true
}

// realPath resolves a line with a path, which may start at dir. It returns "" if nothing is there.
func realPath(dir, line string) string {
	path := strings.TrimRight(line, "\r\n")
	if !filepath.IsAbs(path) {
		path = dir + string(filepath.Separator) + path // Join would take ".." out before a link is followed
	}
	actual, _ := filepath.EvalSymlinks(path)
	return actual
}

// ReadFile returns the first MiB of one of git's own files. It returns nil for
// anything but a regular file, also for a link to one.
func ReadFile(path string) []byte {
	named, err := os.Lstat(path)
	if err != nil || !named.Mode().IsRegular() {
		return nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	if opened, _ := file.Stat(); !os.SameFile(named, opened) {
		return nil
	}
	data, _ := io.ReadAll(io.LimitReader(file, maxFile)) // git, too, goes on without
	return data
}
