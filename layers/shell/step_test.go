//go:build unix

package shell_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func TestAStepRunsItsScriptToTheEnd(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *rig.Session) {
		step := func(script string) string {
			return rig.Step(t, s.Plan, "shell_run", fmt.Sprintf(`{"script":%q}`, script))
		}
		// On a busy machine a short time may be up before the script has started.
		timeout := "50ms"
		timedOut := rig.Step(t, s.Plan, "shell_run", `{"script":"sleep 600","timeout":0.05}`)
		if strings.HasPrefix(timedOut, "error: the script did not run") {
			timeout = "20s"
			timedOut = rig.Step(t, s.Plan, "shell_run", `{"script":"sleep 600","timeout":20}`)
		}
		got := []string{
			step("true"),
			step("echo out; echo err >&2"),
			step("cat; echo no input"),
			step("echo out; echo err >&2; exit 3"),
			step("yes | head -c 17000000"),
			step(" "),
			timedOut,
			rig.Step(t, s.Plan, "shell_wait", `{"job":1}`),
		}
		expect(t, got,
			"", "out", "no input",
			"error: the script failed: exit status 3\nout\nerr",
			"error: the script succeeded, but its output is larger than 16 MiB…",
			"error: the script is blank",
			"unknown: the script timed out after "+timeout+"; it may have taken effect",
			"error: a flow has no jobs…")
		rig.Equal(t, len(step("yes | head -c 10000000")), 9_999_999)
	})
}

func TestAStepsOutputIsMasked(t *testing.T) {
	t.Setenv("TOKEN", "a-secret-of-some-length")
	s := rig.StartIn(t, rig.Folder(t, nil), unconfined, "- {type: shell, config: {secrets: TOKEN, redact: 'pin-[0-9]+'}}")
	got := []string{
		rig.Step(t, s.Plan, "shell_run", `{"script":"echo $TOKEN; printf pin-1234"}`),
		rig.Step(t, s.Plan, "shell_run", `{"script":"printf \"$TOKEN pin-1\" >&2; false"}`),
	}
	expect(t, got, "[redacted]\n[redacted]", "error: the script failed: exit status 1\n[redacted] [redacted]")
}
