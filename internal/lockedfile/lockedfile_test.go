package lockedfile_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/compose/compose/internal/lockedfile"
	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/snapshot"
)

func open(t *testing.T, path string) *lockedfile.File {
	t.Helper()
	f, err := lockedfile.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func TestTheLockHoldsOverWritesAndLinks(t *testing.T) {
	t.Chdir(t.TempDir())
	first := open(t, "s.json")
	rig.Equal(t, first.Replace(snapshot.Start("s").Marshal), nil)
	paths := []string{"s.json"}
	if os.Symlink("s.json", "link.json") == nil {
		paths = append(paths, "link.json")
	}
	for _, path := range paths {
		_, err := lockedfile.Open(path)
		rig.Equal(t, err, lockedfile.ErrLocked)
	}
	rig.Equal(t, first.Close(), nil)
	open(t, "s.json")
	rig.Equal(t, first.Close(), nil)
	_, err := lockedfile.Open("s.json")
	rig.Equal(t, err, lockedfile.ErrLocked)
}

func TestContendersLoseNoUpdate(t *testing.T) {
	path := filepath.Join(t.TempDir(), "s.json")
	advance := func() error {
		f, err := lockedfile.Open(path)
		if err != nil {
			return err
		}
		defer f.Close()
		s, err := snapshot.ReadFile(path)
		if errors.Is(err, os.ErrNotExist) {
			s, err = snapshot.Start("s"), nil
		}
		s.Revision++
		return errors.Join(err, f.Replace(s.Marshal))
	}
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			err := advance()
			for errors.Is(err, lockedfile.ErrLocked) {
				time.Sleep(time.Millisecond)
				err = advance()
			}
			rig.Equal(t, err, nil)
		})
	}
	group.Wait()
	s, _ := snapshot.ReadFile(path)
	rig.Equal(t, s.Revision, 16)
}

func TestFilesThatCannotBeUsed(t *testing.T) {
	t.Chdir(t.TempDir())
	rig.Equal(t, errors.Join(
		os.Mkdir("folder", 0o700), os.WriteFile("cut", []byte(`{"ver`), 0o600),
		os.WriteFile("huge", nil, 0o600), os.Truncate("huge", snapshot.MaxSize+1),
	), nil)
	for path, want := range map[string]string{
		"folder": "folder is not a file", "cut": "cut: the snapshot is cut short", "huge": "huge: the snapshot is larger than 512 MiB",
	} {
		_, err := snapshot.ReadFile(path)
		rig.Equal(t, fmt.Sprint(err), want)
	}
	kept, _ := os.ReadFile("cut")
	rig.Equal(t, string(kept), `{"ver`)
	_, err := lockedfile.Open("gone/s.json")
	if !errors.Is(err, os.ErrNotExist) || !strings.HasPrefix(err.Error(), "cannot write in the folder of gone/s.json: ") {
		t.Errorf("the error is %v", err)
	}
}
