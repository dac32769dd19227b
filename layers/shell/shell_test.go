//go:build unix

package shell_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/parallel"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
)

var (
	call   = rig.Call
	expect = rig.Match
)

const (
	sandboxed  = "- type: workspace"
	unconfined = "- {type: workspace, config: {sandbox: off}}"
	shell      = "- type: shell"
)

func script(source string, pairs ...any) llmtest.Reply {
	return call("shell_run", append(pairs, "script", source)...)
}

func TestMain(m *testing.M) {
	parallel.AtLeast(4)
	rig.Main(m)
}

// eitherWay runs a test with and then without the sandbox, beside other tests.
func eitherWay(t *testing.T, test func(t *testing.T, s *rig.Session)) {
	t.Parallel()
	t.Run("sandboxed", func(t *testing.T) {
		rig.NeedSandbox(t)
		test(t, rig.StartIn(t, filepath.Dir(rig.Files{}.Write(t)), sandboxed, shell, "- type: files"))
	})
	t.Run("unconfined", func(t *testing.T) {
		test(t, rig.StartIn(t, filepath.Dir(rig.Files{}.Write(t)), unconfined, shell, "- type: files"))
	})
}

// until is a turn that ends once another script has made a file.
func until(file string) llmtest.Reply {
	return script("until [ -e " + file + " ]; do sleep 0.01; done; sleep 0.1")
}

func TestScriptsGiveTheirCodeAndOutput(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *rig.Session) {
		expect(t, s.Use(
			script("echo out; echo err >&2; echo kept > f; exit 3"),
			script("cat f", "timeout", 1e9),
			script("true"),
			script(`printf 'a\0b\377'`),
			script("kill -9 $$"),
			script("sleep 600 & echo left"),
			script(" "),
			script(strings.Repeat("#", 200<<10)),
			call("shell_wait", "job", 1),
			call("shell_wait", "job", 99),
		),
			"exit code 3\nout\nerr", "exit code 0\nkept", "exit code 0\n(no new output)", "exit code 0\na\uFFFDb\uFFFD",
			"exit code 137…", "exit code 0\nleft", "error: the script is blank", "error: the script is longer than 100 KiB…",
			"error: job 1 has ended…", "error: there is no job 99…")
	})
}

func TestASlowScriptGoesOnAsAJob(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *rig.Session) {
		got := s.Use(
			script(`read -r name; echo "hello $name"; touch asked; cat; exit 4`, "timeout", 0.01),
			call("shell_input", "job", 1, "text", "you\n", "timeout", 0.01),
			until("asked"),
			call("shell_wait", "job", 1, "timeout", 0.01),
			call("shell_input", "job", 1, "text", "last", "close", true, "timeout", 30),
			call("shell_input", "job", 1, "text", "late"),
		)
		expect(t, got, "still running as job 1;…", "still running…", "exit code 0…", "still running…",
			"exit code 4\nlast", "error: nothing was sent, since the job has ended\nexit code 4\n(no new output)")
		if n := strings.Count(strings.Join(got, ""), "hello you"); n != 1 {
			t.Errorf("the output was given %d times: %q", n, got)
		}
	})
}

func TestAnInterruptAsksFirstAndThenForces(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *rig.Session) {
		expect(t, s.Use(
			script(`trap 'echo cleaned up; exit 7' INT; touch a; while :; do sleep 0.05; done`, "timeout", 0.01),
			script(`trap '' INT; touch b; sleep 600`, "timeout", 0.01),
			until("a"), until("b"),
			call("shell_interrupt", "job", 1),
			call("shell_interrupt", "job", 2),
		), "still…", "still…", "exit code 0…", "exit code 0…", "exit code 7\ncleaned up", "exit code 143…")
	})
}

var logLine = regexp.MustCompile(`\nlog: (.*)\n`)

func TestLongOutputIsCutAndItsLogCanBeRead(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *rig.Session) {
		got := s.Use(script("seq 20000"), script("echo first; head -c 30000000 /dev/zero | tr '\\0' x; echo; echo last"))
		expect(t, got, "exit code 0\nlog: …\n1\n2\n…[cut: …\n19999\n20000", "exit code 0\nlog: …\nfirst\n…\nlast")
		whole, bounded := logLine.FindStringSubmatch(got[0])[1], logLine.FindStringSubmatch(got[1])[1]
		expect(t, s.Use(
			script("wc -l < "+whole),
			call("file_read", "path", whole, "start_line", 10000, "end_line", 10000),
			call("file_write", "path", whole, "content", ""),
		), "exit code 0\n…20000", "10000\t10000", "error: …it is protected: …")
		if log := rig.Read(bounded); len(log) > 9<<20 || !strings.HasPrefix(log, "first\n") || !strings.HasSuffix(log, "\nlast\n") || !strings.Contains(log, "[cut: ") {
			t.Errorf("the log has %d bytes, or lacks an end or its marker", len(log))
		}
	})
}

func TestJobsOfAnEarlierRunHaveEnded(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *rig.Session) {
		s.Use(
			script("echo seen; touch a; until [ -e b ]; do sleep 0.01; done; echo unread; touch c; sleep 600", "timeout", 0.01),
			script("read -r; exit 5", "timeout", 0.01),
			until("a"), call("shell_wait", "job", 1, "timeout", 0.01), script("touch b"), until("c"),
			call("shell_input", "job", 2, "close", true, "timeout", 30),
		)
		expect(t, s.Use(
			call("shell_wait", "job", 1),
			call("shell_interrupt", "job", 1),
			call("shell_input", "job", 2, "text", "x"),
			script("sleep 600", "timeout", 0.01),
		), "job 1 has ended: it was stopped when an earlier run ended; start it again if need be\nunread", "job 1 has ended…\n(no new output)",
			"error: nothing was sent…job 2 ended in an earlier run, with exit code 5…", "still running as job 6…")
	})
}

func TestAnUnsoundStateIsRefused(t *testing.T) {
	s := rig.StartIn(t, rig.Folder(t, nil), unconfined, shell)
	s.Use(script("true"))
	for state, want := range map[string]string{
		`{"started":-1}`: "cannot have started",
		`{"started":1,"jobs":[{"id":2,"offset":0}]}`:                     "never started",
		`{"started":2,"jobs":[{"id":1,"offset":0},{"id":1,"offset":0}]}`: "out of order",
		`{"started":1,"jobs":[{"id":1,"offset":-1}]}`:                    "offset -1",
		`{"started":1,"jobs":[{"id":1,"offset":99999999999}]}`:           "which no log has",
		`{"started":1,"jobs":[{"id":1,"offset":0,"log":"other.txt"}]}`:   "unknown field",
	} {
		s.Snapshot.Layers[3].State = json.RawMessage(state)
		if _, err := s.Try(t.Context()); s.Result != nil || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", state, err)
		}
	}
}

func TestJobsAndLogsAreBounded(t *testing.T) {
	s := rig.StartIn(t, rig.Folder(t, nil), unconfined, shell)
	s.Use(slices.Repeat([]llmtest.Reply{script("seq 5000")}, 40)...)
	if logs, _ := filepath.Glob(os.Getenv("XDG_STATE_HOME") + "/compose/workspaces/sessions/*/*/*.log"); len(logs) != 32 {
		t.Errorf("there are %d logs", len(logs))
	}
	got := s.Use(slices.Repeat([]llmtest.Reply{script("sleep 600", "timeout", 0.001)}, 17)...)
	expect(t, got[15:], "still running as job 56…", "error: …16 jobs are running…such as job 41")
}

func TestSecretsReachScriptsAndNoOutput(t *testing.T) {
	const token = "tok-0123456789abcdef"
	t.Setenv("TEST_TOKEN", token)
	s := rig.StartIn(t, rig.Folder(t, nil), unconfined,
		`- {type: shell, config: {secrets: TEST_TOKEN, env: {MODE: fast}, redact: ['card-\d+']}}`)
	got := s.Use(
		script(`echo "$MODE ${#TEST_TOKEN}"`),
		script(`printf %s "$TEST_TOKEN" | head -c 9; sleep 0.1; echo "$TEST_TOKEN" | tail -c +10; printf card-12; sleep 0.1; printf 34; seq 0 5000`),
		script(`printf 'Name: card-1'; touch a; sleep 600`, "timeout", 0.001), until("a"), call("shell_wait", "job", 3, "timeout", 0.001),
	)
	expect(t, got, "exit code 0\nfast 20", "exit code 0\nlog: …\n[redacted]\n[redacted]\n1\n…", "still…", "exit…", "still…\nName: ")
	if log := rig.Read(logLine.FindStringSubmatch(got[1])[1]); !strings.HasPrefix(log, "[redacted]\n[redacted]\n1\n") {
		t.Errorf("the log starts with %.50q", log)
	}
}

func TestMistakesInTheConfig(t *testing.T) {
	dir := rig.Folder(t, nil)
	for config, want := range map[string]string{
		`{redact: ['(?<=a)b']}`:   "config.redact[0]: invalid pattern: RE2 has no lookbehind",
		`{redact: ['x*']}`:        "matches empty text",
		`{secrets: [sk-1234567]}`: "not its value",
		`{secrets: TEST_UNSET}`:   "TEST_UNSET is not set",
		`{env: {A=B: c}}`:         "not the name of a variable",
	} {
		if _, err := rig.ResolveAt(filepath.Join(dir, "a.yaml"), unconfined, "- {type: shell, config: "+config+"}"); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", config, err)
		}
	}
}
