//go:build unix

package files_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestNoPathLeavesTheWorkspace(t *testing.T) {
	dir := rig.Folder(t, map[string]string{"private/a.txt": "private", "work/own.txt": "own", "work-too/a.txt": "private"})
	for link, target := range map[string]string{
		"file": "../private/a.txt", "folder": dir + "/private", "dangling": "../private/new.txt", "loop": "loop", "inside": dir + "/work/own.txt",
	} {
		rig.Must(t, os.Symlink(target, filepath.Join(dir, "work", link)))
	}
	rig.Must(t, syscall.Mkfifo(filepath.Join(dir, "work/pipe"), 0o600))
	s := rig.StartIn(t, dir, "- {type: workspace, config: {root: work}}", "- type: files")
	every := func(path string) []string {
		return s.Use(read(path), call("file_write", "path", path, "content", "x"), call("file_export", "path", path),
			call("file_edit", "path", path, "old_text", "private", "new_text", "x"))
	}
	const outside, special = "error: …it is outside the workspace", "error: …neither a regular file nor a folder"
	for _, path := range []string{"../private/a.txt", dir + "/private/a.txt", "../work-too/a.txt", "x/../../private/a.txt", "file", "folder/a.txt", "dangling", "folder/new/b", ".."} {
		expect(t, append(every(path), s.Use(call("file_grep", "pattern", ".", "path", path), call("file_glob", "pattern", "*", "path", path))...),
			outside, outside, outside, outside, outside, outside)
	}
	expect(t, every("pipe"), special, special, special, special)
	expect(t, every("loop"), special, special, special, special)
	expect(t, s.Use(call("file_grep", "pattern", "private|own"), call("file_glob", "pattern", "../**"), read(dir+"/work/own.txt"),
		call("file_write", "path", "inside", "content", "through"), read("own.txt"), read("a\x00b")),
		"own.txt:1:own", "(no file matches)", "1\town", "Wrote…", "1\tthrough", "error: …")
	if left, _ := os.ReadDir(filepath.Join(dir, "private")); len(left) != 1 || rig.Read(dir, "private/a.txt") != "private" {
		t.Errorf("the folder outside has %v", left)
	}
}

func TestTheSpecIsProtectedUnderAnyName(t *testing.T) {
	dir := rig.Folder(t, nil)
	s := rig.StartIn(t, dir, "- {type: workspace, config: {root: .}}", "- type: files")
	expect(t, s.Use(call("file_edit", "path", "./x/../agent.yaml", "old_text", "layers", "new_text", "")), "error: …it is protected: …")

	rig.Must(t, os.Link(filepath.Join(dir, "agent.yaml"), filepath.Join(dir, "twin.yaml")))
	expect(t, s.Use(call("file_write", "path", "twin.yaml", "content", ""), call("file_edit", "path", "twin.yaml", "old_text", "layers", "new_text", ""), read("agent.yaml")),
		"error: …it is protected: …", "error: twin.yaml was not changed…", "1\tlayers:…")
}

func TestWriteKeepsTheMode(t *testing.T) {
	s, dir := open(t, map[string]string{"run.sh": "", "frozen": ""})
	rig.Must(t, os.Chmod(filepath.Join(dir, "frozen"), 0o444))
	expect(t, s.Use(call("file_write", "path", "run.sh", "content", "true"), call("file_write", "path", "frozen", "content", "x"),
		call("file_write", "path", "a/b/c", "content", "é"), call("file_write", "path", "a", "content", ""), call("file_write", "path", "", "content", "")),
		"Wrote 4 bytes to run.sh.", "error: …permission denied", "Wrote 2 bytes to a/b/c.", "error: …it is a folder", "error: …it is a folder")
	if info, err := os.Stat(filepath.Join(dir, "run.sh")); err != nil || info.Mode()&0o100 == 0 {
		t.Errorf("run.sh cannot be run: %v", err)
	}
}
