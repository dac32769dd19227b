package mcp_test

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

// These tests run the protocol's reference servers, which .ci/run installs.

func TestFilesystemServerRunsTheExample(t *testing.T) {
	need.Program(t, "mcp-server-filesystem")
	dir := t.TempDir()
	t.Setenv("NOTES", dir)
	plan := rig.Load(t, "../../examples/compositions/mcp.yaml")
	o := rig.Run(t, plan, runner.Request{}, runner.Suspended)
	rig.Equal(t, o.Deferred[0].Name, "notes_write_file")
	answers := runner.Answers{Approvals: map[string]runner.Approval{o.Deferred[0].ID: {Approved: true}}}
	o = rig.Run(t, plan, runner.Request{Snapshot: o.Snapshot, Answers: answers}, runner.Succeeded)
	written, _ := os.ReadFile(filepath.Join(dir, "shopping.txt"))
	rig.Equal(t, []string{string(written), o.Results()[1]}, []string{"Oat milk", "Oat milk"})
	rig.Equal(t, o.Warnings(), nil)
	listed := tools(t, plan)
	rig.Equal(t, []any{len(listed), listed["notes_read_text_file"].Idempotent}, []any{3, true})
}

func checkEverything(t *testing.T, layer string, between func()) {
	plan := files(layer, calls("echo {message: héllo}", "get-sum {a: 1, b: 2}", "get-tiny-image", "get-resource-links {count: 1}", "get-sum {a: x}")).Plan(t)
	for range 2 {
		o := succeed(t, plan)
		for i, want := range []string{"Echo: héllo", "is 3", "[image-1 is attached]", "[resource demo://", "error: "} {
			contains(t, o.Results()[i], want)
		}
		image := o.Snapshot.Messages[4].Attachments[0]
		rig.Equal(t, image.MediaType == "image/png" && bytes.HasPrefix(image.Data, []byte("\x89PNG")), true)
		rig.Equal(t, o.Warnings(), nil)
		between()
		between = func() {}
	}
}

func TestEverythingServerOverStdio(t *testing.T) {
	need.Program(t, "mcp-server-everything")
	t.Setenv("UNRELATED", "not-for-servers")
	checkEverything(t, "{type: mcp, config: {command: [mcp-server-everything, stdio]}}", func() {})
	env := succeed(t, files("{type: mcp, config: {command: [mcp-server-everything], env: {OWN: given}}}", calls("get-env")).Plan(t)).Results()[0]
	rig.Equal(t, []bool{strings.Contains(env, "given"), strings.Contains(env, "not-for-servers")}, []bool{true, false})
}

func TestEverythingServerOverHTTPAcrossARestart(t *testing.T) {
	t.Parallel()
	program := need.Program(t, "mcp-server-everything")
	port := "0"
	listen := func() (stop func()) {
		cmd := exec.CommandContext(t.Context(), "node", "--require", "./testdata/loopback.cjs", program, "streamableHttp")
		cmd.Env = proc.Env(map[string]string{"PORT": port})
		stderr, _ := cmd.StderrPipe()
		if err := proc.Start(t.Context(), cmd); err != nil {
			t.Fatal(err)
		}
		for lines, found := bufio.NewScanner(stderr), false; !found; {
			if !lines.Scan() {
				t.Fatal("the server did not listen")
			}
			port, found = strings.CutPrefix(lines.Text(), "loopback port ")
		}
		stop = func() { _, _ = cmd.Process.Kill(), proc.Wait(cmd) }
		t.Cleanup(stop)
		return stop
	}
	stop := listen()
	layer := `{type: mcp, config: {url: "http://127.0.0.1:` + port + `/mcp"}}`
	checkEverything(t, layer, func() { stop(); listen() })
	checkEverythingAsks(t, layer)
}
