//go:build unix

package atomicfile_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/compose/compose/internal/atomicfile"
	"github.com/compose/compose/internal/testkit/rig"
)

func TestWriteReplacesWhatALinkPointsTo(t *testing.T) {
	t.Chdir(t.TempDir())
	rig.Equal(t, os.WriteFile("target", []byte("old"), 0o644), nil)
	rig.Equal(t, os.Link("target", "before"), nil)
	rig.Equal(t, os.Symlink("target", "link"), nil)
	rig.Equal(t, atomicfile.Write("link", []byte("new")), nil)
	for name, want := range map[string]string{"link": "new", "target": "new", "before": "old"} {
		got, _ := os.ReadFile(name)
		rig.Equal(t, string(got), want)
	}
	info, _ := os.Stat("target")
	rig.Equal(t, info.Mode(), 0o600)
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	rig.Equal(t, os.Mkdir("folder", 0o700), nil)
	rig.Equal(t, atomicfile.Write("folder", nil) != nil, true)
	names, _ := filepath.Glob("*")
	rig.Equal(t, names, []string{"folder"})
}
