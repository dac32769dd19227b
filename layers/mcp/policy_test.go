package mcp_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/compose/compose/internal/testkit/need"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func guarded(server, rule string, turns ...string) rig.Files {
	return rig.Files{"main.yaml": rig.Spec([]string{server, "{type: policy, config: {rules: [" + rule + "]}}"}, turns...)}
}

// refusedBeforeAnyCall checks a rule that only the server's own list can show to be wrong.
func refusedBeforeAnyCall(t *testing.T, server, rule, want string) {
	t.Helper()
	s := &rig.Session{T: t, Plan: guarded(server, rule).Plan(t)}
	rig.Match(t, []string{rig.Outcome(s.Prompt("Go."))}, "invalid_spec: …main.yaml:3:…"+want+"…")
}

func TestAPolicyIsHeldToTheServersTools(t *testing.T) {
	t.Parallel()
	server := fake("plain", "prefix: x_")
	refusedBeforeAnyCall(t, server, "{tools: x_ecko, action: deny}", `"x_ecko" matches no tool; did you mean "x_echo"?`)
	refusedBeforeAnyCall(t, server, `{tools: "ech*", action: deny}`, `"ech*" matches no tool`)
	refusedBeforeAnyCall(t, server, `{tools: "x_e*", when: {count: {minimum: 9}}, action: deny}`, `"count" is no argument of x_echo`)

	plan := guarded(server, `{tools: "x_e*", when: {n: {minimum: 9}}, action: deny, reason: too many}`, calls("x_echo {n: 9}", "x_echo {n: 1}")).Plan(t)
	rig.Equal(t, succeed(t, plan).Results(), []string{"error: This call did not run: too many", `{"n":1}`})
}

func TestAPolicyIsHeldToTheFilesystemServersTools(t *testing.T) {
	t.Parallel()
	need.Program(t, "mcp-server-filesystem")
	const server = "{type: mcp, config: {command: [mcp-server-filesystem, .]}}"
	refusedBeforeAnyCall(t, server, "{tools: write_file, when: {path: {maximum: 1}}, action: deny}", `"maximum" is about the type number, and the argument is of type string`)

	plan := guarded(server, `{tools: "write_*", when: {path: {pattern: lock$}}, action: deny}`,
		calls("write_file {path: a.lock, content: x}", "write_file {path: a.txt, content: x}")).Plan(t)
	rig.Match(t, rig.Run(t, plan, start, runner.Succeeded).Results(), "error: …the policy denies it.", "…a.txt")
	dir := filepath.Dir(plan.Spec.File())
	_, err := os.Stat(filepath.Join(dir, "a.lock"))
	rig.Equal(t, []any{os.IsNotExist(err), rig.Read(dir, "a.txt")}, []any{true, "x"})
}
