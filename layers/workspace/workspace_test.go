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

	"github.com/compose/compose/internal/tooltest"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

const private, files = "- type: workspace", "- type: files"

var (
	call   = tooltest.Call
	expect = tooltest.Expect
)

func TestMain(m *testing.M) { tooltest.Main(m) }

func write(content string) tooltest.Turn {
	return call("file_write", "path", "note", "content", content)
}

func read(path string) tooltest.Turn { return call("file_read", "path", path) }

func stored(pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("XDG_STATE_HOME"), "compose/workspaces", pattern))
	return paths
}

func refusal(t *testing.T, s *tooltest.Session, want string) {
	t.Helper()
	_, err := s.Try(t.Context())
	expect(t, []string{fmt.Sprint(err)}, want)
}

func TestAPrivateFolderIsOneSessionsAndAForkGetsACopy(t *testing.T) {
	dir := tooltest.Folder(t, nil)
	first, second, fork := tooltest.New(t, dir, private, files), tooltest.New(t, dir, private, files), tooltest.New(t, dir, private, files)
	first.Run(write("first"), call("file_write", "path", "a/b", "content", "deep"))
	expect(t, second.Run(read("note"), read(stored("private/*/files/note")[0])), "error: cannot read note…", "error: …outside the workspace")
	if n := len(stored("private/*")); n != 1 || second.Result.Snapshot.Layers[2].HoldsState() {
		t.Errorf("an empty workspace was kept: there are %d", n)
	}
	fork.Request.Snapshot = first.Request.Snapshot.Fork("fork")
	expect(t, fork.Run(read("a/b"), write("forked")), "1\tdeep", "Wrote…")
	expect(t, append(first.Run(read("note")), fork.Run(read("note"))...), "1\tfirst", "1\tforked")
}

func TestSessionsWithOneKeyShareAFolder(t *testing.T) {
	dir := tooltest.Folder(t, nil)
	user := func(name string) *tooltest.Session {
		s := tooltest.New(t, dir, `- {type: workspace, config: {key: "${inputs.user}"}}`, files, "inputs: {user: {type: string}}", "on_exit: {default: delete}")
		s.Request.Inputs = map[string]any{"user": name}
		return s
	}
	user("../one").Run(write("kept"))
	expect(t, append(user("../one").Run(read("note")), user("two").Run(read("note"))...), "1\tkept", "error: …")
	refusal(t, user(" "), "…is blank with these inputs")
}

func TestOnlyAPrivateFolderIsDeleted(t *testing.T) {
	dir := tooltest.Folder(t, nil)
	tooltest.New(t, dir, private, files, "on_exit: {default: delete}").Run(write("x"))
	s := tooltest.New(t, dir, "- {type: workspace, config: {root: made}}", files, "on_exit: {default: delete}")
	s.Run(write("x"))
	tooltest.Must(t, workspace.Prune(t.Context(), s.Result.Snapshot))
	if len(stored("private/*")) != 0 || tooltest.Read(dir, "made/note") != "x" {
		t.Errorf("private: %v; the root has %q", stored("private/*"), tooltest.Read(dir, "made/note"))
	}
}

func TestTheCapAndPrune(t *testing.T) {
	dir, capped := tooltest.Folder(t, nil), "- {type: workspace, config: {max_private: 2}}"
	a, b, c := tooltest.New(t, dir, capped, files), tooltest.New(t, dir, capped, files), tooltest.New(t, dir, capped, files)
	a.Run(write("a"), call("file_export", "path", "note"))
	export := a.Result.Files[0].Path
	b.Run(write("b"))
	refusal(t, c, `…there are 2 private workspaces…max_private is 2…"compose prune"…`)

	ctx, cancel := context.WithCancel(t.Context())
	var whileHeld error
	a.Request.OnEvent = func(e runner.Event) {
		if _, ok := e.Data.(*runner.ToolFinished); ok {
			whileHeld = workspace.Prune(t.Context(), a.Request.Snapshot)
			cancel()
		}
	}
	got, _ := a.Try(ctx, read("note"))
	expect(t, append(got, fmt.Sprint(whileHeld), tooltest.Read(export)), "1\ta", "a run is using the workspace …", "a")
	tooltest.Must(t, workspace.Prune(t.Context(), a.Result.Snapshot))
	tooltest.Must(t, workspace.Prune(t.Context(), snapshot.Start("../unknown")))
	expect(t, slices.Concat(c.Run(write("c")), b.Run(read("note")), []string{tooltest.Read(export)}), "Wrote…", "1\tb", "")
}

func TestAFolderThatIsGoneIsDrift(t *testing.T) {
	for _, config := range []string{"{}", "{key: k}", "{root: work}"} {
		dir := tooltest.Folder(t, nil)
		s := tooltest.New(t, dir, "- {type: workspace, config: "+config+"}", files)
		s.Run(write("x"))
		for _, path := range append(stored("*/*"), filepath.Join(dir, "work")) {
			tooltest.Must(t, os.RemoveAll(path))
		}
		refusal(t, s, "…the session's files are gone…--allow-drift…")
		s.Request.AllowDrift = true
		expect(t, s.Run(read(".")), "(the folder is empty)")
	}
}

func TestASnapshotCannotChooseTheFolder(t *testing.T) {
	s := tooltest.New(t, tooltest.Folder(t, nil), private, files)
	s.Run(write("x"))
	for state, want := range map[string]string{
		`{"folder":"private/../..","used":true}`:                          "…is not the name of a workspace",
		`{"folder":"root","used":true}`:                                   "…in a root folder, and the spec now has a private one…",
		`{"folder":"shared/` + strings.Repeat("0", 24) + `","used":true}`: "…in a shared folder…",
	} {
		s.Request.Snapshot.Layers[2].State = json.RawMessage(state)
		refusal(t, s, want)
	}
}

func TestTheStateFolderIsUnseenInsideARoot(t *testing.T) {
	dir := tooltest.Folder(t, nil)
	t.Setenv("XDG_STATE_HOME", filepath.Join(dir, "state"))
	tooltest.New(t, dir, private, files).Run(write("another's"))
	root := "- {type: workspace, config: {root: .}}"
	expect(t, tooltest.New(t, dir, root, files).Run(call("file_grep", "pattern", "another"), read(stored("private/*/files/note")[0])),
		"(no line matches)", "error: …it is protected")
	tooltest.NeedSandbox(t)
	got := tooltest.New(t, dir, root, "- type: shell", files).Run(tooltest.Script("grep -r another .; touch state/compose/x 2>&- || mv state moved 2>&-"))
	expect(t, got, "exit code 1\n(no new output)")
}

func TestAttachmentsAreImported(t *testing.T) {
	s := tooltest.New(t, tooltest.Folder(t, nil), private, files)
	attach := func(name, mediaType, data string) {
		s.Request.Attachments = append(s.Request.Attachments, llm.Attachment{Name: name, MediaType: mediaType, Data: []byte(data)})
	}
	attach("../../a.txt", "text/plain", "one")
	attach(`C:\docs\a.txt`, "text/plain", "two")
	attach("a.txt", "text/plain", "one")
	attach("big.csv", "text/csv", strings.Repeat("1,2\n", 9000))
	attach("..", "application/zip", "PK\x03\x04\x00")
	attach("photo.png", "image/png", "\x89PNG")
	expect(t, s.Run(read("."), read("a-3fc4ccfe.txt")), "a-3fc4ccfe.txt\na.txt\nbig.csv\nfile\nphoto.png", "1\ttwo")
	prompt := s.Result.Snapshot.Messages[0]
	expect(t, []string{prompt.Text}, "Go.\n\n…\n- \"a.txt\" (text/plain, 3 bytes)\n…- \"big.csv\" (text/csv, 36000 bytes)\n- \"file\" (application/zip, 5 bytes)…")
	if len(prompt.Attachments) != 4 || !prompt.Attachments[3].IsImage() {
		t.Errorf("the model is shown %d files, want the short texts and the image", len(prompt.Attachments))
	}

	dir := tooltest.Folder(t, map[string]string{"a.txt": "the owner's"})
	inRoot := tooltest.New(t, dir, "- {type: workspace, config: {root: .}}", files)
	inRoot.Request.Attachments = s.Request.Attachments[:1]
	expect(t, inRoot.Run(read("a.txt"), read("attachments/a.txt")), "1\tthe owner's", "1\tone")
}

func TestAFileInAnAnswerIsImported(t *testing.T) {
	s := tooltest.New(t, tooltest.Folder(t, nil), private, files, "- type: ask-human")
	s.Run(call("ask_human", "question", "Which?", "fields", []any{map[string]any{"name": "doc", "label": "Doc", "type": "file"}}))
	s.Request.Prompt, s.Request.Answers.Calls = "", map[string]any{
		s.Result.Deferred[0].ID: json.RawMessage(`{"status":"submitted","values":{"doc":{"name":"d.txt","media_type":"text/plain","data":"aGk="}}}`),
	}
	expect(t, s.Run(read("d.txt")), `…in the workspace:`+"\n"+`- "d.txt"…`, "1\thi")
}

func TestASubAgentBorrowsTheFolder(t *testing.T) {
	dir := tooltest.Folder(t, nil)
	_, err := tooltest.Resolve(filepath.Join(dir, "child.yaml"), private, files)
	tooltest.Must(t, err)
	child, delegate := "- {name: child, type: agent, config: {spec: child.yaml}}", call("child", "task", "Write.")
	s := tooltest.New(t, dir, private, files, child)
	s.Run(delegate, write("from the child"), nil)
	expect(t, s.Run(read("note")), "1\tfrom the child")

	tooltest.New(t, dir, child).Run(delegate, write("its own"), nil)
	if kept := stored("private/*"); len(kept) != 1 {
		t.Errorf("a sub-agent's own folder was kept: %v", kept)
	}
}

func TestACommandToolRunsInItsWorkspace(t *testing.T) {
	tooltest.NeedSandbox(t)
	dir := tooltest.Folder(t, map[string]string{
		"tool.sh": "#!/bin/sh\ncat note - \"${0%/*}/private.txt\" 2>&-; echo \"$WORD\"; test -w \"$0\" && echo writable; true\n", "private.txt": "private",
	})
	tools := `{name: direct, command: [./tool.sh]}, {name: named, command: [sh, tool.sh], parameters: {type: object, properties: {w: {}}}, env: {WORD: "${args.w}"}}`
	s := tooltest.New(t, dir, private, files, "- {type: tools, deps: {workspace: workspace}, config: {tools: ["+tools+"]}}")
	expect(t, s.Run(write("noted "), call("file_write", "path", "tool.sh", "content", "echo the model's"), call("direct"), call("named", "w", "hi"),
		call("named", "w", "a\x00b"), read(filepath.Join(dir, "tool.sh"))),
		"Wrote…", "Wrote…", "noted {}\n", "noted {\"w\":\"hi\"}\nhi", "error: …holds a NUL byte", "error: …outside the workspace")

	unbound := tooltest.New(t, dir, private, "- {type: tools, config: {tools: ["+tools+"]}}")
	expect(t, unbound.Run(call("direct")), "{}\nprivate\nwritable")
}

func TestMistakesInTheConfig(t *testing.T) {
	dir := tooltest.Folder(t, map[string]string{"file": ""})
	for config, want := range map[string]string{
		"{root: file}": "…config.root: … is not a folder", "{root: ., key: k}": "…config.key: …not both…",
		"{readable: missing}": "…config.readable…cannot read …missing…", "{readable: /}": "…the whole file system…", "{sandbox: maybe}": "…config.sandbox: …",
	} {
		_, err := tooltest.Resolve(filepath.Join(dir, "a.yaml"), "- {type: workspace, config: "+config+"}")
		expect(t, []string{fmt.Sprint(err)}, want)
	}
}
