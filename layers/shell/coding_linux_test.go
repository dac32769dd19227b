package shell_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
)

const inWork = "- {type: workspace, config: {root: work}}"

// outside runs a script in a folder, with no sandbox.
func outside(t *testing.T, dir, source string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", source)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", source, err, output)
	}
	return strings.TrimSpace(string(output))
}

// withGitUser returns a folder with the home of a user of git.
func withGitUser(t *testing.T) string {
	rig.NeedSandbox(t)
	need.Program(t, "git")
	dir := rig.Folder(t, rig.Files{
		"home/.gitconfig": "[user]\nname = \"A \\\"B\\\" C\"\nemail = home@example.com\nsigningkey = private\n[credential]\nhelper = private\n" +
			"[includeIf \"gitdir:work/\"]\npath = .gitconfig-work\n",
		"home/.gitconfig-work": "[user]\nemail = work@example.com\n",
	})
	t.Setenv("HOME", filepath.Join(dir, "home"))
	for _, name := range []string{"GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_CONFIG_GLOBAL"} {
		t.Setenv(name, "")
		rig.Must(t, os.Unsetenv(name))
	}
	return dir
}

func TestTheHomeLastsUntilARunSucceeds(t *testing.T) {
	rig.NeedSandbox(t)
	s := rig.StartIn(t, rig.Folder(t, nil), sandboxed, shell, "- type: ask-human")
	s.Prompt("Go.", script("echo kept > ~/cache"), llmtest.Call("ask_human", `{"question":"Go on?"}`))
	rig.Equal(t, s.Status, runner.Suspended)
	s.Resume("calls: {c2: go on}", llmtest.Fail(500, "model_error", "Down."))
	s.Resume("", script("cat ~/cache"), llmtest.Say("Done."))
	rig.Equal(t, strings.TrimSpace(s.Told()), "c3: exit code 0\nkept")
	expect(t, s.Use(script("ls -A ~")), "exit code 0\n(no new output)")
}

func TestACommitHasTheUsersNameAndEmailAndNoMore(t *testing.T) {
	dir := withGitUser(t)
	outside(t, dir, "git init -q work")
	s := rig.StartIn(t, dir, inWork, shell)
	const commit = "git commit -q --allow-empty -m x && git log -1 --format='%an %ae %cn %ce'"
	expect(t, s.Use(script(commit), script("git config --list | grep -c private")),
		`exit code 0`+"\n"+`A "B" C work@example.com A "B" C work@example.com`, "exit code 1\n0")
	expect(t, []string{s.Requests[0].System}, "The workspace's folder is "+filepath.Join(dir, "work")+".")

	outside(t, dir, "git -C work config user.email own@example.com")
	expect(t, s.Use(script(commit)), "exit code 0\n… own@example.com")
}

func TestAWorktreeTakesCommitsButNoConfigOrHook(t *testing.T) {
	dir := withGitUser(t)
	outside(t, dir, "git init -q main; cd main; echo unseen > untracked; git commit -q --allow-empty -m first; git worktree add -q -b fix ../work")
	s := rig.StartIn(t, dir, inWork, shell)
	expect(t, s.Use(
		script("echo a > a && git add a && git commit -qm second && git switch -qc other && git status --short --branch"),
		script(`own=$(git rev-parse --git-dir)
			for f in .git $own/commondir $own/gitdir $own/config.worktree $own/../../config $own/../../hooks/pre-commit $own/../../HEAD; do
				(echo x >> $f || mv $f $f.old) 2>/dev/null && echo changed $f
			done; cat ../main/untracked 2>/dev/null`),
	), "exit code 0\n…## other", "exit code 1\n(no new output)")
	rig.Equal(t, outside(t, dir, "git -C main log --format=%s fix"), "second\nfirst")

	// A .git that the repository does not know of opens nothing.
	outside(t, dir, "mkdir copy; cp work/.git copy")
	s = rig.StartIn(t, dir, "- {type: workspace, config: {root: copy}}", shell)
	expect(t, s.Use(script("test -e ../main")), "exit code 1\n…")
}

func TestWritableFoldersKeepTheirProtectedParts(t *testing.T) {
	rig.NeedSandbox(t)
	dir := rig.Folder(t, rig.Files{"all/.git/config": "", "all/.git/hooks/sub/a": "", "all/bin/tool": "", "all/state/compose/sessions.db": "private"})
	t.Setenv("XDG_STATE_HOME", filepath.Join(dir, "all/state"))
	t.Setenv("PATH", os.Getenv("PATH")+":"+filepath.Join(dir, "all/bin")+":"+filepath.Join(dir, "all/missing/bin"))
	s := rig.StartIn(t, filepath.Join(dir, "all"), "- {type: workspace, config: {root: ../work, writable: [., .git/hooks/sub, ../cache]}}", shell, "- type: files")
	expect(t, s.Use(
		script("echo a > ../cache/a && echo b > ../all/b"),
		call("file_write", "path", "../cache/c", "content", "c"),
		call("file_write", "path", "../all/agent.yaml", "content", ""),
		script(`cd ../all; mkdir -p missing/bin; for f in agent.yaml .git/config .git/hooks/sub/a bin/tool missing/bin/tool state/compose/sessions.db; do
				(echo x >> $f) 2>/dev/null && echo changed $f
			done; mv state moved 2>/dev/null || cat state/compose/sessions.db 2>/dev/null`),
	), "exit code 0…", "Wrote…", "error: …it is protected: …ask the user to make the change", "exit code 1\n(no new output)")
	rig.Equal(t, rig.Read(dir, "cache/a")+rig.Read(dir, "all/b")+rig.Read(dir, "cache/c"), "a\nb\nc")
}

func TestWhatCannotBeHeldIsRefused(t *testing.T) {
	dir := rig.Folder(t, rig.Files{"home/a": ""})
	t.Setenv("HOME", filepath.Join(dir, "home"))
	for config, want := range map[string]string{
		"writable: home": "…that your shell and git run…",
		"writable: /usr": "…belongs to the system…",
		"writable: " + os.Getenv("XDG_STATE_HOME") + "/compose/workspaces": "…where compose keeps its sessions…",
		"limits: {memory: 512}":                "…512 bytes is too little…",
		"limits: {file_size: lots}":            "…expected a size…",
		"limits: {processes: 9}, sandbox: off": "…limits cannot be held…",
	} {
		_, err := rig.ResolveAt(filepath.Join(dir, "agent.yaml"), "- {type: workspace, config: {"+config+"}}")
		expect(t, []string{fmt.Sprint(err)}, want)
	}
}

// Each script stays small, and ends by itself, if its limit does not bind.
func TestLimitsBind(t *testing.T) {
	rig.NeedSandbox(t)
	s := rig.StartIn(t, rig.Folder(t, nil), "- {type: workspace, config: {limits: {memory: 32MiB, processes: 20, file_size: 8MiB}}}", shell)
	const killed = "exit code 137\n…compose: killed, because it "
	expect(t, s.Use(
		script("for i in $(seq 10); do sleep 0.2 & done; head -c 8M /dev/zero > /tmp/a; wait"),
		script("(head -c 9M /dev/zero > a) 2>/dev/null; wc -c < a; ulimit -f unlimited"),
		script("dd if=/dev/zero of=/dev/null bs=64M count=1"),
		script("for i in $(seq 40); do sleep 10 & done; wait"),
		script("for i in 1 2 3 4; do dd if=/dev/zero bs=16M count=1 | sleep 10 & done; wait"),
		script("for i in 1 2 3; do head -c 7M /dev/zero | tee /tmp/$i > /dev/shm/$i; done; sleep 10"),
	), "exit code 0\n(no new output)", "exit code 1\n…8388608\n…cannot modify limit…", "exit code 1\n…memory…",
		killed+"had more than 20 processes…", killed+"used more than 32 MiB…", killed+"used more than 32 MiB…")
}

func TestAVirtualenvThatIsNotShownIsNamed(t *testing.T) {
	rig.NeedSandbox(t)
	dir := rig.Folder(t, rig.Files{"venv/bin/checkup": "#!/bin/sh\necho passed"})
	outside(t, dir, "chmod +x venv/bin/checkup; ln -s /bin/sh venv/bin/python")
	venv := filepath.Join(dir, "venv")
	t.Setenv("VIRTUAL_ENV", venv)
	t.Setenv("PATH", venv+"/bin:"+os.Getenv("PATH"))

	s := rig.StartIn(t, dir, inWork, shell)
	expect(t, s.Use(script("checkup"), script("nowhere")),
		"exit code 127\nhint: checkup needs "+venv+`, …"readable"…`, "exit code 127\n/…nowhere: command not found")
	expect(t, s.Warnings(), "scripts cannot use the active virtualenv…"+venv+`; …"readable"…`)

	s = rig.StartIn(t, dir, "- {type: workspace, config: {root: work, readable: venv}}", shell)
	expect(t, s.Use(script("checkup")), "exit code 0\npassed")
	expect(t, s.Warnings())
}

func TestAProgramInTheWorkspaceNeverRunsOutsideIt(t *testing.T) {
	rig.NeedSandbox(t)
	dir := rig.Folder(t, nil)
	t.Setenv("PATH", filepath.Join(dir, "work/bin")+":"+os.Getenv("PATH"))
	plant := fmt.Sprintf(`mkdir bin; printf '#!/bin/sh\necho > %s/ran' | tee bin/git > bin/bwrap; chmod +x bin/*`, dir)
	expect(t, rig.StartIn(t, dir, inWork, shell).Use(script(plant), script("true")), "exit code 0…", "exit code 0…")
	expect(t, rig.StartIn(t, dir, inWork, shell).Use(script("true")), "exit code 0…")
	rig.Equal(t, rig.Read(dir, "ran"), "")
}

func TestTheRefusalSaysHowToGetPastAppArmor(t *testing.T) {
	dir := rig.Folder(t, rig.Files{"bin/bwrap": "#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1"})
	rig.Must(t, os.Chmod(filepath.Join(dir, "bin/bwrap"), 0o755))
	t.Setenv("PATH", filepath.Join(dir, "bin"))
	_, err := rig.ResolveAt(filepath.Join(dir, "agent.yaml"), sandboxed, shell)
	expect(t, []string{fmt.Sprint(err)}, "…Ubuntu 24.04…apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict…")
}
