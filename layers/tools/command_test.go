//go:build unix

package tools_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const takesV = "name: t, parameters: {properties: {v: {}}}, "

// told makes one call of the tool t, and returns the text of its result.
func told(s *rig.Session, args string) string {
	s.Prompt("Hi", llmtest.Call("t", args), llmtest.Say("ok"))
	return s.Told()
}

func TestCommands(t *testing.T) {
	for _, test := range []struct{ keys, args, want string }{
		{"command: [cat]", `{"v": 12345678901234567890}`, `c1: {"v":12345678901234567890}`},
		{`command: [printf, "[%s]", "${args.v}", "${call.id}"]`, `{"v":"a b; $(id) '${call.id}' *"}`, "c1: [a b; $(id) '${call.id}' *][c1]"},
		{`command: [printf, "[%s]", "${args.v}", x]`, `{}`, "c1: [][x]"},
		{`command: [printf, "[%s]", "${args.v}"]`, `{"v":"-rf"}`, `c1 failed: the command did not run: the value "-rf" would be read as an option`},
		{`command: [printf, "[%s]", "--v=${args.v}", --, "${args.v}"]`, `{"v":"-rf"}`, "c1: [--v=-rf][--][-rf]"},
		{`command: [sh, -c, 'echo "$1" "${V}"', sh, "${args.v}"], env: {V: "${args.v}"}`, `{"v":"a;b"}`, "c1: a;b a;b"},
		{`command: [sh, -c, "echo out; echo err >&2"]`, "", "c1: out"},
		{`command: [sh, -c, "printf out; echo err >&2; exit 3"]`, "", "c1 failed: the command failed: exit status 3\nout\nerr"},
		{`command: ["true"]`, `{"v":"` + strings.Repeat("unread", 100_000) + `"}`, "c1:"},
		{`command: [sh, -c, "sleep 600 & echo left"]`, "", "c1: left"},
		{`command: [sleep, 600], timeout: 50ms`, "", "c1 failed: the tool timed out after 50ms; it may have taken effect"},
		{`command: [no-such-program]`, "", `c1 failed: the command did not run: exec: "no-such-program": executable file not found in $PATH`},
	} {
		rig.Equal(t, told(rig.Start(t, oneTool(takesV+test.keys)), test.args), test.want)
	}
}

func TestACommandGetsLittleOfTheEnvironment(t *testing.T) {
	for _, name := range []string{"HOME", "LANG", "TMPDIR", "OPENAI_API_KEY", "TOKEN"} {
		t.Setenv(name, "value-of-"+name)
	}
	s := rig.Start(t, oneTool(`name: t, command: [env], env: {OWN: "${env.TOKEN}", KEY: "${call.key}"}`))
	got := strings.Split(strings.TrimPrefix(told(s, ""), "c1: "), "\n")
	key := (&runner.Call{Session: s.Snapshot.Session, SessionUID: s.Snapshot.UID, ID: "c1"}).Key()
	rig.Equal(t, slices.Sorted(slices.Values(got)), []string{
		"COMPOSE_IDEMPOTENCY_KEY=" + key, "HOME=value-of-HOME", "KEY=" + key, "LANG=value-of-LANG",
		"OWN=[redacted]", "PATH=" + os.Getenv("PATH"), "TMPDIR=value-of-TMPDIR",
	})
}

func TestACommandRunsInTheFolderOfItsFile(t *testing.T) {
	dir := t.TempDir()
	files := rig.FS("include: lib/t.yaml\n-- lib/note --\nfound\n-- lib/t.sh --\n#!/bin/sh\ncat note\n-- lib/t.yaml --\n" + oneTool("name: t, command: [./t.sh]"))
	files["lib/t.sh"].Mode = 0o700
	rig.Equal(t, os.CopyFS(dir, files), nil)
	loaded, err := spec.Load(filepath.Join(dir, "s.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	plan, err := compositor.Resolve(loaded, rig.Registry())
	if err != nil {
		t.Fatal(err)
	}
	defer plan.Close()
	rig.Equal(t, told(&rig.Session{T: t, Plan: plan}, ""), "c1: found")
	rig.Equal(t, slices.Contains(plan.Files, filepath.Join(dir, "lib/t.sh")), true)
}

func TestEndlessOutputKeepsItsEnds(t *testing.T) {
	got := told(rig.Start(t, oneTool(`name: t, command: [sh, -c, "echo first; yes | head -c 20000000; echo last"]`)), "")
	if !strings.HasPrefix(got, "c1: first\ny") || !strings.HasSuffix(got, "y\nlast") || len(got) > 20100 || !strings.Contains(got, "[cut: kept 19999 of") {
		t.Errorf("%d bytes: %.20q…", len(got), got)
	}
}

func TestAValueNeverStandsInAScript(t *testing.T) {
	for command, refused := range map[string]bool{
		"sh, -c": true, "/bin/bash, -o, pipefail, -ec, --": true, "env, A=b, python3, -c": true, "node, --eval": true, "perl, -ne": true,
		"sh, -c, 'echo $1', sh": false, "sh, ./build.sh, -c": false, "grep, -c": false,
	} {
		problems := rig.Problems(oneTool(fmt.Sprintf("%scommand: [%s, 'echo ${args.v}']", takesV, command)))
		if strings.Contains(problems, "a value inserted in a script would run as code") != refused {
			t.Errorf("[%s]: %q", command, problems)
		}
	}
}
