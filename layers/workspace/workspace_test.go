package workspace_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

const private, files = "- type: workspace", "- type: files"

var (
	call   = rig.Call
	expect = rig.Match
)

func TestMain(m *testing.M) { rig.Main(m) }

func write(content string) llmtest.Reply {
	return call("file_write", "path", "note", "content", content)
}

func read(path string) llmtest.Reply { return call("file_read", "path", path) }

func stored(pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("XDG_STATE_HOME"), "compose/workspaces", pattern))
	return paths
}

func refusal(t *testing.T, s *rig.Session, want string) {
	t.Helper()
	_, err := s.Try(t.Context())
	expect(t, []string{fmt.Sprint(err)}, want)
}

func TestAPrivateFolderIsOneSessionsAndAForkGetsACopy(t *testing.T) {
	dir := rig.Folder(t, nil)
	first, second, fork := rig.StartIn(t, dir, private, files), rig.StartIn(t, dir, private, files), rig.StartIn(t, dir, private, files)
	first.Use(write("first"), call("file_write", "path", "a/b", "content", "deep"))
	expect(t, second.Use(read("note"), read(stored("private/*/files/note")[0])), "error: cannot read note…", "error: …outside the workspace")
	if n := len(stored("private/*")); n != 1 || second.Result.Snapshot.Layers[2].HoldsState() {
		t.Errorf("an empty workspace was kept: there are %d", n)
	}
	fork.Snapshot = first.Snapshot.Fork("fork")
	expect(t, fork.Use(read("a/b"), write("forked")), "1\tdeep", "Wrote…")
	expect(t, append(first.Use(read("note")), fork.Use(read("note"))...), "1\tfirst", "1\tforked")
}

func TestSessionsWithOneKeyShareAFolder(t *testing.T) {
	dir := rig.Folder(t, nil)
	user := func(name string) *rig.Session {
		s := rig.StartIn(t, dir, `- {type: workspace, config: {key: "${inputs.user}"}}`, files, "inputs: {user: {type: string}}", "on_exit: {default: delete}")
		s.Request.Inputs = map[string]any{"user": name}
		return s
	}
	user("../one").Use(write("kept"))
	expect(t, append(user("../one").Use(read("note")), user("two").Use(read("note"))...), "1\tkept", "error: …")
	refusal(t, user(" "), "…is blank with these inputs")
}

func TestOnlyAPrivateFolderIsDeleted(t *testing.T) {
	dir := rig.Folder(t, nil)
	rig.StartIn(t, dir, private, files, "on_exit: {default: delete}").Use(write("x"))
	s := rig.StartIn(t, dir, "- {type: workspace, config: {root: made}}", files, "on_exit: {default: delete}")
	s.Use(write("x"))
	rig.Must(t, workspace.Prune(t.Context(), s.Result.Snapshot))
	if len(stored("private/*")) != 0 || rig.Read(dir, "made/note") != "x" {
		t.Errorf("private: %v; the root has %q", stored("private/*"), rig.Read(dir, "made/note"))
	}
}

func TestTheCapAndPrune(t *testing.T) {
	dir, capped := rig.Folder(t, nil), "- {type: workspace, config: {max_private: 2}}"
	a, b, c := rig.StartIn(t, dir, capped, files), rig.StartIn(t, dir, capped, files), rig.StartIn(t, dir, capped, files)
	a.Use(write("a"), call("file_export", "path", "note"))
	export := a.Files[0].Path
	b.Use(write("b"))
	refusal(t, c, `…there are 2 private workspaces…max_private is 2…"compose prune"…`)

	ctx, cancel := context.WithCancel(t.Context())
	var whileHeld error
	a.Request.OnEvent = func(e runner.Event) {
		if _, ok := e.Data.(*runner.ToolFinished); ok {
			whileHeld = workspace.Prune(t.Context(), a.Snapshot)
			cancel()
		}
	}
	got, _ := a.Try(ctx, read("note"))
	expect(t, append(got, fmt.Sprint(whileHeld), rig.Read(export)), "1\ta", "a run is using the workspace …", "a")
	rig.Must(t, workspace.Prune(t.Context(), a.Result.Snapshot))
	rig.Must(t, workspace.Prune(t.Context(), snapshot.Start("../unknown")))
	expect(t, slices.Concat(c.Use(write("c")), b.Use(read("note")), []string{rig.Read(export)}), "Wrote…", "1\tb", "")
}

func TestAFolderThatIsGoneIsDrift(t *testing.T) {
	for _, config := range []string{"{}", "{key: k}", "{root: work}"} {
		dir := rig.Folder(t, nil)
		s := rig.StartIn(t, dir, "- {type: workspace, config: "+config+"}", files)
		s.Use(write("x"))
		for _, path := range append(stored("*/*"), filepath.Join(dir, "work")) {
			rig.Must(t, os.RemoveAll(path))
		}
		refusal(t, s, "…the session's files are gone…allow the drift…")
		s.Request.AllowDrift = true
		expect(t, s.Use(read(".")), "(the folder is empty)")
	}
}

func TestASnapshotCannotChooseTheFolder(t *testing.T) {
	s := rig.StartIn(t, rig.Folder(t, nil), private, files)
	s.Use(write("x"))
	for state, want := range map[string]string{
		`{"folder":"private/../..","used":true}`:                          "…is not the name of a workspace",
		`{"folder":"root","used":true}`:                                   "…in a root folder, and the spec now has a private one…",
		`{"folder":"shared/` + strings.Repeat("0", 24) + `","used":true}`: "…in a shared folder…",
	} {
		s.Snapshot.Layers[2].State = json.RawMessage(state)
		refusal(t, s, want)
	}
}

func TestTheStateFolderIsUnseenInsideARoot(t *testing.T) {
	dir := rig.Folder(t, nil)
	t.Setenv("XDG_STATE_HOME", filepath.Join(dir, "state"))
	rig.StartIn(t, dir, private, files).Use(write("another's"))
	root := "- {type: workspace, config: {root: .}}"
	expect(t, rig.StartIn(t, dir, root, files).Use(call("file_grep", "pattern", "another"), read(stored("private/*/files/note")[0])),
		"(no line matches)", "error: …it is protected: …")
	rig.NeedSandbox(t)
	got := rig.StartIn(t, dir, root, "- type: shell", files).Use(call("shell_run", "script", "grep -r another .; touch state/compose/x 2>&- || mv state moved 2>&-"))
	expect(t, got, "exit code 1\n(no new output)")
}

func TestAttachmentsAreImported(t *testing.T) {
	s := rig.StartIn(t, rig.Folder(t, nil), private, files)
	attach := func(name, mediaType, data string) {
		s.Request.Attachments = append(s.Request.Attachments, llm.Attachment{Name: name, MediaType: mediaType, Data: []byte(data)})
	}
	attach("../../a.txt", "text/plain", "one")
	attach(`C:\docs\a.txt`, "text/plain", "two")
	attach("a.txt", "text/plain", "one")
	attach("big.csv", "text/csv", strings.Repeat("1,2\n", 9000))
	attach("..", "application/zip", "PK\x03\x04\x00")
	attach("photo.png", "image/png", "\x89PNG")
	expect(t, s.Use(read("."), read("a-3fc4ccfe.txt")), "a-3fc4ccfe.txt\na.txt\nbig.csv\nfile\nphoto.png", "1\ttwo")
	prompt := s.Result.Snapshot.Messages[0]
	expect(t, []string{prompt.Text}, "Go.\n\n…\n- \"a.txt\" (text/plain, 3 bytes)\n…- \"big.csv\" (text/csv, 36000 bytes)\n- \"file\" (application/zip, 5 bytes)…")
	if len(prompt.Attachments) != 4 || !prompt.Attachments[3].IsImage() {
		t.Errorf("the model is shown %d files, want the short texts and the image", len(prompt.Attachments))
	}

	dir := rig.Folder(t, map[string]string{"a.txt": "the owner's"})
	inRoot := rig.StartIn(t, dir, "- {type: workspace, config: {root: .}}", files)
	inRoot.Request.Attachments = s.Request.Attachments[:1]
	expect(t, inRoot.Use(read("a.txt"), read("attachments/a.txt")), "1\tthe owner's", "1\tone")
}

func TestAFileInAnAnswerIsImported(t *testing.T) {
	s := rig.StartIn(t, rig.Folder(t, nil), private, files, "- type: ask-human")
	s.Use(call("ask_human", "question", "Which?", "fields", []any{map[string]any{"name": "doc", "label": "Doc", "type": "file"}}))
	s.Request.Answers.Calls = map[string]any{
		s.Deferred[0].ID: json.RawMessage(`{"status":"submitted","values":{"doc":{"name":"d.txt","media_type":"text/plain","data":"aGk="}}}`),
	}
	expect(t, s.Use(read("d.txt")), `…in the workspace:`+"\n"+`- "d.txt"…`, "1\thi")
}

func TestASubAgentBorrowsTheFolder(t *testing.T) {
	dir := rig.Folder(t, nil)
	_, err := rig.ResolveAt(filepath.Join(dir, "child.yaml"), private, files)
	rig.Must(t, err)
	child, delegate := "- {name: child, type: agent, config: {spec: child.yaml}}", call("child", "task", "Write.")
	s := rig.StartIn(t, dir, private, files, child)
	s.Use(delegate, write("from the child"), llmtest.Say("Written."))
	expect(t, s.Use(read("note")), "1\tfrom the child")

	rig.StartIn(t, dir, child).Use(delegate, write("its own"), llmtest.Say("Written."))
	if kept := stored("private/*"); len(kept) != 1 {
		t.Errorf("a sub-agent's own folder was kept: %v", kept)
	}
}

func TestACommandToolRunsInItsWorkspace(t *testing.T) {
	rig.NeedSandbox(t)
	dir := rig.Folder(t, map[string]string{
		"tool.sh": "#!/bin/sh\ncat note - \"${0%/*}/private.txt\" 2>&-; echo \"$WORD\"; test -w \"$0\" && echo writable; true\n", "private.txt": "private",
	})
	tools := `{name: direct, command: [./tool.sh]}, {name: named, command: [sh, tool.sh], parameters: {type: object, properties: {w: {}}}, env: {WORD: "${args.w}"}}`
	s := rig.StartIn(t, dir, private, files, "- {type: tools, deps: {workspace: workspace}, config: {tools: ["+tools+"]}}")
	expect(t, s.Use(write("noted "), call("file_write", "path", "tool.sh", "content", "echo the model's"), call("direct"), call("named", "w", "hi"),
		call("named", "w", "a\x00b"), read(filepath.Join(dir, "tool.sh"))),
		"Wrote…", "Wrote…", "noted {}\n", "noted {\"w\":\"hi\"}\nhi", "error: …holds a NUL byte", "error: …outside the workspace")

	unbound := rig.StartIn(t, dir, private, "- {type: tools, config: {tools: ["+tools+"]}}")
	expect(t, unbound.Use(call("direct")), "{}\nprivate\nwritable")
}

func TestMistakesInTheConfig(t *testing.T) {
	dir := rig.Folder(t, map[string]string{"file": ""})
	for config, want := range map[string]string{
		"{root: file}": "…config.root: … is not a folder", "{root: ., key: k}": "…config.key: …not both…",
		"{readable: missing}": "…config.readable…cannot read …missing…", "{readable: /}": "…the whole file system…", "{sandbox: maybe}": "…config.sandbox: …",
	} {
		_, err := rig.ResolveAt(filepath.Join(dir, "a.yaml"), "- {type: workspace, config: "+config+"}")
		expect(t, []string{fmt.Sprint(err)}, want)
	}
}
