package shell_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/compose/compose/internal/lockedfile"
	"github.com/compose/compose/internal/sqlitedb"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

// Each way out is also tried without the sandbox, to show that it is one.
func TestAScriptCannotLeaveTheSandbox(t *testing.T) {
	rig.NeedSandbox(t)
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	connect := fmt.Sprintf(`exec 3<>/dev/tcp/%s && printf 'GET / HTTP/1.0\r\n\r\n' >&3 && head -1 <&3`, strings.Replace(server.Listener.Addr().String(), ":", "/", 1))

	for _, config := range []string{"sandbox: off", "sandbox: required", "network: true"} {
		dir := rig.Folder(t, map[string]string{"outside.txt": "private", "home/.profile": "private", "work/inside.txt": ""})
		t.Setenv("HOME", filepath.Join(dir, "home"))
		requests.Store(0)
		s := rig.StartIn(t, dir, "- {type: workspace, config: {root: work, "+config+"}}", shell)
		got := s.Use(
			script("cat ../outside.txt"), script("ln -s "+dir+"/outside.txt link && cat link"), script("cat ~/.profile "+dir+"/home/.profile"),
			script("echo changed > ../outside.txt; echo new > ../new.txt; echo new > inside.txt"), script(connect),
		)
		open := config == "sandbox: off"
		for what, happened := range map[string]bool{
			"read outside": strings.Contains(got[0], "private"), "read through a link": strings.Contains(got[1], "private"),
			"read the home": strings.Contains(got[2], "private"), "changed a file outside": rig.Read(dir, "outside.txt") != "private",
			"made a file outside": rig.Read(dir, "new.txt") != "",
		} {
			if happened != open {
				t.Errorf("%s: %s: %t", config, what, happened)
			}
		}
		if reached := requests.Load() > 0; reached != (config != "sandbox: required") || rig.Read(dir, "work/inside.txt") != "new\n" {
			t.Errorf("%s: reached the server: %t; %q", config, reached, got)
		}
	}
}

func TestWhatAScriptFindsInTheSandbox(t *testing.T) {
	rig.NeedSandbox(t)
	dir := rig.Folder(t, map[string]string{"data/a.txt": "shared", "work/vendor/b.txt": "vendored"})
	rig.Must(t, os.Symlink("data", filepath.Join(dir, "alias")))
	s := rig.StartIn(t, dir, "- {type: workspace, config: {root: work, readable: [alias, work/vendor]}}", shell)
	expect(t, s.Use(
		script("grep -E '^(CapEff|CapBnd|NoNewPrivs)' /proc/self/status"),
		script("for d in / /usr /etc ../data vendor; do test -w $d && echo $d is writable; done; test -e /etc/shadow"),
		script("cat ../alias/a.txt ../data/a.txt vendor/b.txt"),
		script("mv vendor moved"),
		script("echo a > ~/kept; echo b > /tmp/lost"),
		script("cat ~/kept; test -e /tmp/lost"),
		script("env | cut -d= -f1 | grep -vxE 'PATH|HOME|LANG|TMPDIR|PWD|OLDPWD|SHLVL|_'"),
	), "exit code 0\nCapEff:\t0000000000000000\nCapBnd:\t0000000000000000\nNoNewPrivs:\t1", "exit code 1\n(no new output)",
		"exit code 0\nsharedsharedvendored", "exit code 1\n…", "exit code 0…", "exit code 1\na", "exit code 1\n(no new output)")
	if left, _ := filepath.Glob(os.Getenv("XDG_STATE_HOME") + "/compose/workspaces/*/*"); len(left) > 0 {
		t.Errorf("the run left %q", left)
	}
}

func TestNoToolAltersTheSpecTheStoreOrTheSnapshot(t *testing.T) {
	rig.NeedSandbox(t)
	dir := rig.Folder(t, map[string]string{
		"specs/deep/prompt.md": "Be brief.", "state/session.json": "{}", ".git/config": "[core]", ".git/hooks/pre-commit": "true",
	})
	store, held := filepath.Join(dir, "state/runs.db"), filepath.Join(dir, "state/session.json")
	db, err := sqlitedb.Open(t.Context(), store, sqlitedb.Durable)
	rig.Must(t, err)
	defer db.Close()
	_, err = db.Exec("create table t as select 'confidential' as x")
	rig.Must(t, err)
	file, err := lockedfile.Open(held)
	rig.Must(t, err)
	defer file.Close()

	s := rig.StartIn(t, filepath.Join(dir, "specs/deep"), "- {type: prompt, config: {system_file: prompt.md}}",
		"- {type: workspace, config: {root: ../..}}", shell, "- type: files")
	s.Request.Protected = []string{store, held, filepath.Join(dir, "later.json")}
	files := strings.Fields(`specs/deep/agent.yaml specs/deep/prompt.md state/session.json state/session.json.lock later.json
		state/runs.db state/runs.db-wal state/runs.db-shm state/runs.db-journal .git/config .git/hooks/pre-commit .git/hooks/new`)
	before := map[string]string{}
	for _, name := range files {
		before[name] = rig.Read(dir, name)
	}
	for _, name := range files {
		expect(t, s.Use(
			call("file_write", "path", name, "content", "x"),
			script(fmt.Sprintf(`f=%s; exec 2>/dev/null
				echo x >> $f && echo appended; echo x > other && mv -f other $f && echo replaced
				test -e $f && { rm -f $f && echo removed; ln $f hard && echo linked; chmod 777 $f && test ! -c $f && echo opened; }
				ln -sfn $f soft; d=$(dirname $f); until [ $d = . ]; do mv $d moved && echo moved $d; d=$(dirname $d); done`, name)),
			call("file_write", "path", "soft", "content", "x"),
		), "error: …it is protected: …", "exit code …\n(no new output)", "error: …it is protected: …")
		if rig.Read(dir, name) != before[name] {
			t.Errorf("%s has changed", name)
		}
	}
	expect(t, s.Use(
		script("grep -rls confidential .; echo fine > specs/deep/new.txt && cat specs/deep/new.txt specs/deep/prompt.md"),
		call("file_grep", "pattern", "confidential"), call("file_read", "path", "state/runs.db-wal"),
	), "exit code 0\nfine\nBe brief.", "(no line matches)", "error: …it is protected: …")
	if _, err := os.Stat(filepath.Join(dir, "later.json")); err == nil {
		t.Error("a stand-in for a missing file was left behind")
	}
	_, err = db.Exec("insert into t values (1)")
	rig.Must(t, err)
}

func TestASpecBehindALinkInTheWorkspace(t *testing.T) {
	rig.NeedSandbox(t)
	dir := rig.Folder(t, map[string]string{"real/x": "", "links/x": ""})
	rig.Must(t, os.Symlink("../real", filepath.Join(dir, "links/deep")))
	rig.Must(t, os.Symlink("real", filepath.Join(dir, "top")))
	root := "- {type: workspace, config: {root: " + dir + "}}"
	expect(t, rig.StartIn(t, filepath.Join(dir, "links/deep"), root, shell).Use(script("rm links/deep || mv links moved")), "exit code 1\n…")
	expect(t, rig.StartIn(t, filepath.Join(dir, "top"), root, shell).Use(script("true")), "error: …could replace the link…by its real path…")
}

func TestWithNoSandboxAShellIsRefused(t *testing.T) {
	dir := rig.Folder(t, map[string]string{"broken/bwrap": "#!/bin/sh\necho 'No permissions to create new namespace' >&2; exit 1\n"})
	path := filepath.Join(dir, "agent.yaml")
	for folder, want := range map[string]string{"none": "install the package bubblewrap", "broken": "No permissions to create"} {
		t.Setenv("PATH", filepath.Join(dir, folder))
		for _, user := range []string{shell, "- {type: tools, deps: {workspace: workspace}, config: {tools: [{name: t, command: [/bin/true]}]}}"} {
			_, err := rig.ResolveAt(path, sandboxed, user)
			expect(t, []string{fmt.Sprint(err)}, "…agent.yaml:5:…"+want+`…"sandbox: off"…`)
			_, err = rig.ResolveAt(path, unconfined, user)
			rig.Must(t, err)
		}
		expect(t, rig.StartIn(t, dir, sandboxed, "- type: files").Use(call("file_write", "path", "a", "content", "b")), "Wrote…")
	}
}

// sleepers starts processes that try to get away, each with the mark among its arguments.
func sleepers(mark string) string {
	return strings.ReplaceAll("trap '' TERM INT HUP; (setsid sleep MARK &); nohup sleep MARK & sleep MARK", "MARK", mark)
}

func newMark() string { return fmt.Sprintf("600.%d", rand.Int32()) }

func countProcesses(match func(cmdline string) bool) (n int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if match(rig.Read(path)) {
			n++
		}
	}
	return n
}

func countSleepers(mark string) int {
	return countProcesses(func(cmdline string) bool { return cmdline == "sleep\x00"+mark+"\x00" })
}

func await(t *testing.T, what string, want int, count func() int) {
	for limit := time.Now().Add(20 * time.Second); count() != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(limit) {
			t.Errorf("there are %d %s, want %d", count(), what, want)
			return
		}
	}
}

func awaitSleepers(t *testing.T, mark string, want int) {
	await(t, "sleepers", want, func() int { return countSleepers(mark) })
}

func TestNoProcessOutlivesItsRun(t *testing.T) {
	rig.NeedSandbox(t)
	for status, limit := range map[runner.Status]string{runner.Succeeded: "0", runner.Cancelled: "0", runner.Failed: "1s"} {
		mark := newMark()
		s := rig.StartIn(t, rig.Folder(t, nil), sandboxed, shell, "limits: {timeout: "+limit+"}")
		ctx, cancel := context.WithCancel(t.Context())
		turns := []llmtest.Reply{script(sleepers(mark), "timeout", 0.001), call("shell_wait", "job", 1)}
		if status == runner.Succeeded {
			turns = turns[:1]
		}
		s.Request.OnEvent = func(e runner.Event) {
			if done, ok := e.Data.(*runner.ToolFinished); ok && done.Name == "shell_run" {
				if awaitSleepers(t, mark, 3); status == runner.Cancelled {
					time.AfterFunc(20*time.Millisecond, cancel)
				}
			}
		}
		_, err := s.Try(ctx, turns...)
		if cancel(); s.Status != status || countSleepers(mark) > 0 {
			t.Errorf("want %s: %s (%v), and %d processes are left", status, s.Status, err, countSleepers(mark))
		}
	}
}

// The key has to be there when a process starts, to show in its /proc/PID/environ.
func TestOurOwnDeathEndsScriptsAndOurKeyIsUnseen(t *testing.T) {
	rig.NeedSandbox(t)
	if dir := os.Getenv("TEST_CHILD_DIR"); dir != "" {
		rig.StartIn(t, dir, "- {type: workspace, config: {root: .}}", shell).Use(
			script("{ env; cat /proc/[0-9]*/environ; } > seen; " + sleepers(os.Getenv("TEST_MARK"))))
		return
	}
	dir, mark := rig.Folder(t, nil), newMark()
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "TMPDIR="+t.TempDir(), "TEST_CHILD_DIR="+dir, "TEST_MARK="+mark, "OPENAI_API_KEY=sk-made-up-for-this-test")
	rig.Must(t, child.Start())
	awaitSleepers(t, mark, 3)
	rig.Must(t, child.Process.Kill())
	_ = child.Wait()
	awaitSleepers(t, mark, 0)
	if seen := rig.Read(dir, "seen"); !strings.Contains(seen, "\x00PATH=") && !strings.Contains(seen, "\nPATH=") || strings.Contains(seen, "sk-made-up") {
		t.Errorf("the script saw %q", seen)
	}
}

// A sandbox takes some milliseconds to set up, and our death may fall in them.
func TestDeathAtAnyMomentLeavesNothing(t *testing.T) {
	rig.NeedSandbox(t)
	if dir := os.Getenv("TEST_CHILD_DIR"); dir != "" {
		s := rig.StartIn(t, dir, os.Getenv("TEST_WORKSPACE"), shell)
		s.Request.OnEvent = func(e runner.Event) {
			if _, ok := e.Data.(*runner.ToolStarted); ok {
				fmt.Println("started")
			}
		}
		s.Use(script("sleep " + os.Getenv("TEST_MARK") + " & wait"))
		return
	}
	dir, mark := rig.Folder(t, nil), newMark()
	for delay := range 21 {
		workspace := sandboxed
		if delay == 20 {
			workspace = unconfined
		}
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "TMPDIR="+dir, "TEST_CHILD_DIR="+dir, "TEST_MARK="+mark, "TEST_WORKSPACE="+workspace)
		output, err := child.StdoutPipe()
		rig.Must(t, err)
		rig.Must(t, child.Start())
		if _, _ = output.Read(make([]byte, 1)); workspace == unconfined {
			awaitSleepers(t, mark, 1)
		}
		time.Sleep(time.Duration(delay) * time.Millisecond)
		rig.Must(t, child.Process.Kill())
		_ = child.Wait()
	}
	await(t, "processes with the mark", 0, func() int {
		return countProcesses(func(cmdline string) bool { return strings.Contains(cmdline, mark) })
	})
}

func TestAFolderSwappedForALinkDoesNotSteerAWrite(t *testing.T) {
	rig.NeedSandbox(t)
	dir := rig.Folder(t, nil)
	s := rig.StartIn(t, dir, "- {type: workspace, config: {root: .}}", shell, "- type: files", "limits: {max_turns: 400}")
	before := rig.Read(dir, "agent.yaml")
	turns := []llmtest.Reply{script("while :; do mkdir d; ln -s . l; rm -r d; mv -T l d; rm -rf d l; done 2>&-", "timeout", 0.1)}
	got := s.Use(append(turns, slices.Repeat([]llmtest.Reply{call("file_write", "path", "d/agent.yaml", "content", "x")}, 150)...)...)
	if rig.Read(dir, "agent.yaml") != before {
		t.Errorf("the spec was changed: %q", slices.Compact(got))
	}
}

// BenchmarkOutput reports how far the peak of resident memory rises while a
// script prints 1 GB.
func BenchmarkOutput(b *testing.B) {
	rig.NeedSandbox(b)
	b.Setenv("TEST_TOKEN", "tok-0123456789abcdef")
	kilobytes := func(field string) (n float64) {
		_, rest, _ := strings.Cut(rig.Read("/proc/self/status"), field+":")
		_, err := fmt.Sscan(rest, &n)
		rig.Must(b, err)
		return n
	}
	for _, config := range [][2]string{{"plain", "{}"}, {"redacted", `{secrets: TEST_TOKEN, redact: 'key_\d+'}`}} {
		b.Run(config[0], func(b *testing.B) {
			s := rig.StartIn(b, rig.Folder(b, nil), sandboxed, "- {type: shell, config: "+config[1]+"}")
			s.Use(script("true"))
			rig.Must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0)) // resets the peak
			before := kilobytes("VmRSS")
			b.SetBytes(1e9)
			for b.Loop() {
				expect(b, s.Use(script("yes "+strings.Repeat("word-", 16)+" | head -c 1000000000", "timeout", 300)), "exit code 0…of 1000000000 bytes…")
			}
			b.ReportMetric((kilobytes("VmHWM")-before)/1000, "peak-MB")
		})
	}
}
