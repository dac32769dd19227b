//go:build unix

package scripts_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/compose/compose/internal/testkit/need"
)

func TestMeasureNamesAPartThatItDoesNotKnow(t *testing.T) {
	need.Program(t, "bash")
	out, err := exec.Command("./measure.sh", t.TempDir(), "flows", "flws").CombinedOutput()
	if err == nil || !strings.Contains(string(out), `there is no part "flws"`) {
		t.Errorf("it ends with %v, and prints:\n%s", err, out)
	}
}

func TestAReleaseHasTheLicencesOfWhatItContains(t *testing.T) {
	need.Program(t, "bash")
	dir := t.TempDir()
	if out, err := exec.Command("./licences.sh", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	for _, name := range []string{"litellm.txt", "github.com/riverqueue/river/LICENSE", "gopkg.in/yaml.v3/NOTICE"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Error(err)
		}
	}
}
