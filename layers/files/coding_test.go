package files_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
)

func TestGrepShowsTheLinesAroundItsMatches(t *testing.T) {
	s, _ := open(t, map[string]string{"a": "1\nhit\n3\nhit\n5\n6\n7\nhit\n", "b": "hit\n\n3\n"})
	expect(t, s.Use(call("file_grep", "pattern", "hit", "context", 1), call("file_grep", "pattern", "hit", "context", -1)),
		"a-1-1\na:2:hit\na-3-3\na:4:hit\na-5-5\n--\na-7-7\na:8:hit\n--\nb:1:hit\nb-2-", "error: context is a number of lines from 0 to 100")
}

func TestAnEditCanReplaceEveryOccurrence(t *testing.T) {
	s, dir := open(t, map[string]string{"mixed": "x x\r\ny\nx\nx", "run": "aaaaa", "many": strings.Repeat("x", 1<<20)})
	all := func(path, old, with string) llmtest.Reply {
		return call("file_edit", "path", path, "old_text", old, "new_text", with, "replace_all", true)
	}
	expect(t, s.Use(all("mixed", "x", "x\n!"), all("run", "aa", "b"), all("run", "z", "b"), all("many", "x", strings.Repeat("y", 100)), all("many", "x", "y")),
		"Changed mixed in 4 places, at the lines 1, 1, 3, 4.", "Changed run in 2 places…", "error: …is not in it…",
		"error: …would grow by more than 16 MiB", "Changed many in 1048576 places…")
	rig.Equal(t, rig.Read(dir, "mixed"), "x\r\n! x\r\n!\r\ny\nx\n!\nx\n!")
	rig.Equal(t, rig.Read(dir, "run"), "bba")
}

func TestCallsThatWaitSinceTheFirstReleaseKeepTheirDigests(t *testing.T) {
	s := rig.StartIn(t, rig.Folder(t, nil), "- type: workspace", "- type: files", "- {type: policy, config: {rules: [{tools: ['*'], action: confirm}]}}")
	result := s.Prompt("Go.", llmtest.Call("file_edit", `{"path":"a","old_text":"a","new_text":"b"}`).And("file_grep", `{"pattern":"a"}`))
	rig.Equal(t, result.Deferred[0].ToolDigest, "9e37f905f9513a907f854bf4")
	rig.Equal(t, result.Deferred[1].ToolDigest, "c750b3d0b6c835459b10d7c0")
}

func TestOnlyAWritePartsAFileFromItsHardLinkAndItSaysSo(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links are not counted here")
	}
	s, dir := open(t, map[string]string{"a": "old"})
	outside := t.TempDir()
	rig.Must(t, os.Link(filepath.Join(dir, "a"), filepath.Join(dir, "b")))
	rig.Must(t, os.Link(filepath.Join(dir, "a"), filepath.Join(outside, "c")))
	expect(t, s.Use(call("file_edit", "path", "b", "old_text", "old", "new_text", "new"), call("file_write", "path", "a", "content", "new")),
		"error: b was not changed: it has a hard link…", "Wrote 3 bytes to a. It had a hard link…")
	rig.Equal(t, []string{rig.Read(dir, "a"), rig.Read(dir, "b"), rig.Read(outside, "c")}, []string{"new", "old", "old"})
}

func TestTheRulesOfTheRepositoryAroundARootHold(t *testing.T) {
	files := rig.Files{
		".gitignore": "*.txt\n", "repo/.git/info/exclude": "*.tmp\n",
		"repo/.gitignore": "*.log\n/pkg/work/built\n/top\nscratch/\n", "repo/pkg/.gitignore": "work/sub/gen\n",
		"repo/pkg/work/.gitignore": "!kept.log\n.gitignore\n", "repo/scratch/a.log": "", "repo/nested/.git/HEAD": "", "repo/nested/a.log": "",
		"repo/.git/worktrees/tree/gitdir": "../../../../tree/.git\n", "tree/.git": "gitdir: ../repo/.git/worktrees/tree\n", "tree/a.tmp": "", "tree/a.log": "",
	}
	for _, name := range []string{"a.log", "a.tmp", "a.txt", "built", "kept.log", "top", "sub/gen", "sub/b.log", "sub/built"} {
		files["repo/pkg/work/"+name] = ""
	}
	dir := rig.Folder(t, files)
	for _, c := range []struct{ root, path, want string }{
		{"repo/pkg/work", ".", "a.txt\nkept.log\nsub/built\ntop"},
		{"repo/pkg/work", "sub", "sub/built"},
		{"repo/scratch", ".", "a.log"},
		{"repo/nested", ".", "a.log"},
		{"tree", ".", "a.log"},
	} {
		s := rig.StartIn(t, dir, fmt.Sprintf("- {type: workspace, config: {root: %s}}", c.root), "- type: files")
		expect(t, s.Use(call("file_glob", "pattern", "*", "path", c.path)), c.want)
	}
}
