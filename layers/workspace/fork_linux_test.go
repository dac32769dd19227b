package workspace_test

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/compose/compose/internal/testkit/rig"
)

func stat(t *testing.T, path ...string) os.FileInfo {
	t.Helper()
	info, err := os.Stat(filepath.Join(path...))
	rig.Must(t, err)
	return info
}

func blocks(info os.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Blocks }

func TestAForkKeepsHolesAndHardLinks(t *testing.T) {
	dir := rig.Folder(t, nil)
	first := rig.StartIn(t, dir, private, files)
	first.Use(write("linked"), call("file_write", "path", "a/twin", "content", "linked"))
	original := stored("private/*/files")[0]
	rig.Must(t, os.Link(filepath.Join(original, "note"), filepath.Join(original, "a", "link")))

	const size = 8 << 20
	sparse := map[string][]int64{"empty": nil, "start": {0}, "middle": {1 << 20, 5<<20 + 7}, "end": {size - 4}}
	for name, offsets := range sparse {
		file, err := os.Create(filepath.Join(original, name))
		rig.Must(t, err)
		rig.Must(t, file.Truncate(size))
		for _, offset := range offsets {
			_, err := file.WriteAt([]byte("data"), offset)
			rig.Must(t, err)
		}
		rig.Must(t, file.Close())
	}

	fork := rig.StartIn(t, dir, private, files)
	fork.Snapshot = first.Snapshot.Fork("fork")
	expect(t, fork.Use(read("a/link")), "1\tlinked")
	folders := stored("private/*/files")
	copied := folders[1-slices.Index(folders, original)]

	for name := range sparse {
		if rig.Read(copied, name) != rig.Read(original, name) {
			t.Errorf("the copy of %s differs", name)
		}
		if got, had := blocks(stat(t, copied, name)), blocks(stat(t, original, name)); got > 2*had {
			t.Errorf("%s had %d blocks, and its copy has %d", name, had, got)
		}
	}
	note := stat(t, copied, "note")
	rig.Equal(t, os.SameFile(note, stat(t, copied, "a", "link")), true)
	rig.Equal(t, os.SameFile(note, stat(t, copied, "a", "twin")), false)
	rig.Equal(t, os.SameFile(note, stat(t, original, "note")), false)
}
