//go:build unix

package workspace_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/workspace/internal/sandbox"
	"github.com/compose/compose/llm/llmtest"
)

const changeableLink = "…is a link in a folder that tools can change…"

// withLink returns a folder with the folders work/sub, cache and outside, and a link to the last.
func withLink(t *testing.T, link string) string {
	dir := rig.Folder(t, rig.Files{"work/sub/a": "", "cache/a": "", "outside/a": "kept"})
	rig.Must(t, os.Symlink(filepath.Join(dir, "outside"), filepath.Join(dir, link)))
	return dir
}

func overwrite(path string) llmtest.Reply {
	return call("file_write", "path", path, "content", "changed")
}

func TestAWritablePathMayLeadThroughALinkThatNoToolCanChange(t *testing.T) {
	dir := withLink(t, "link")
	s := rig.StartIn(t, dir, "- {type: workspace, config: {root: work, writable: link}}", files)
	expect(t, s.Use(overwrite("../link/b")), "Wrote…")
	rig.Equal(t, rig.Read(dir, "outside/b"), "changed")
}

func TestALinkInAWritableFolderDoesNotLeadOut(t *testing.T) {
	dir := withLink(t, "cache/link")
	s := rig.StartIn(t, dir, "- {type: workspace, config: {root: work, writable: cache}}", files)
	expect(t, s.Use(overwrite("../cache/link/a"), read("../cache/link/a")), "error: …outside the workspace", "error: …outside the workspace")
}

func TestAPathThroughALinkThatToolsCanChangeIsRefused(t *testing.T) {
	for _, test := range []struct{ link, config string }{
		{"work/link", "root: work, writable: work/link"},
		{"work/sub/link", "root: work, writable: work/sub/link/new"},
		{"cache/link", "writable: [cache/link, cache]"},
		{"cache/link", "root: cache/link, writable: cache"},
	} {
		dir := withLink(t, test.link)
		_, err := rig.ResolveAt(filepath.Join(dir, "agent.yaml"), "- {type: workspace, config: {"+test.config+"}}")
		expect(t, []string{fmt.Sprint(err)}, changeableLink)
	}
}

func TestALinkThatIsNewerThanThePlanKeepsTheRunFromStarting(t *testing.T) {
	dir := withLink(t, "work/link")
	s := rig.StartIn(t, dir, "- {type: workspace, config: {root: work, writable: work/build/new}}", files)
	rig.Must(t, os.Rename(filepath.Join(dir, "work/link"), filepath.Join(dir, "work/build")))
	refusal(t, s, changeableLink)
	if _, err := os.Stat(filepath.Join(dir, "outside/new")); err == nil {
		t.Error("a folder was made through the link")
	}
}

// A run works its view out anew whenever a layer exposes more files.
func TestALinkThatAppearsDuringARunOpensNothing(t *testing.T) {
	dir := withLink(t, "work/link")
	view := sandbox.NewView(sandbox.Paths{Dir: filepath.Join(dir, "work"), Writable: []string{filepath.Join(dir, "work/link")}})
	expect(t, []string{fmt.Sprint(view.WriteFile("link/a", nil))}, "…outside the workspace")
	rig.Equal(t, rig.Read(dir, "outside/a"), "kept")
}
