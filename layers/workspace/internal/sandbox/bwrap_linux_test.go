package sandbox

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/need"
)

func TestOptionsThatAreCutShortStartNothing(t *testing.T) {
	b, err := findBubblewrap(NewView(Paths{}))
	if err != nil {
		need.Missing(t, err.Error())
	}
	for piped, starts := range map[string]bool{"": false, "--chdir\x00/\x00": false, lastOption + "\x00": true} {
		cmd := exec.Command(b.path, slices.Concat(b.options, []string{"--args", "0", "/bin/sh", "-c", "echo started"})...)
		cmd.Stdin = strings.NewReader(piped)
		if output, _ := cmd.CombinedOutput(); strings.Contains(string(output), "started") != starts {
			t.Errorf("with the options %q: %s", piped, output)
		}
	}
}
