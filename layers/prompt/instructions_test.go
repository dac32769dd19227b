//go:build unix

package prompt_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/llm/llmtest"
)

func TestInstructionsAreTextAndMayBeAbsent(t *testing.T) {
	t.Setenv("PRIVATE", "expanded")
	dir := rig.Folder(t, rig.Files{"RULES.md": "\ufeffUse ${env.PRIVATE}\r\nand $${inputs.x} ${\r\n", "empty.md": ""})
	rig.Must(t, os.Symlink("RULES.md", filepath.Join(dir, "AGENTS.md")))
	s := rig.StartIn(t, dir, "- {type: prompt, config: {system: Be brief., instructions: [absent.md, no/such.md, empty.md, AGENTS.md]}}")
	s.Prompt("Hi.", llmtest.Say("Hello."))
	rig.Equal(t, s.Requests[0].System, "Be brief.\n\nInstructions from AGENTS.md:\n\nUse ${env.PRIVATE}\nand $${inputs.x} ${")
}

func TestInstructionsThatCannotBeTakenAreRefused(t *testing.T) {
	dir := rig.Folder(t, rig.Files{"private": "mine", "repo/large": strings.Repeat("x", 1<<20+1), "repo/folder/a": ""})
	rig.Must(t, os.Symlink("../private", filepath.Join(dir, "repo/link")))
	rig.Must(t, syscall.Mkfifo(filepath.Join(dir, "repo/pipe"), 0o600))
	for name, want := range map[string]string{
		"link": "…leads out of its folder…", "large": "…1 MiB…", "pipe": "…not a regular file", "folder": "…not a regular file",
	} {
		_, err := rig.ResolveAt(filepath.Join(dir, "agent.yaml"), "- {type: prompt, config: {instructions: repo/"+name+"}}")
		rig.Match(t, []string{fmt.Sprint(err)}, want)
	}
}
