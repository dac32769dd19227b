package session

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/compose/compose/internal/lockedfile"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A snapshotFile is the file of a request, held against other processes until the
// request is over. A nil one stands for a request with no file.
type snapshotFile struct {
	lock *lockedfile.File
	// saved is what it held when it was opened, or nil if it did not exist.
	saved *snapshot.Snapshot
}

// openSnapshotFile takes hold of a path, and reads the file there if there is one.
func openSnapshotFile(path string) (*snapshotFile, error) {
	lock, err := lockedfile.Open(path)
	if errors.Is(err, lockedfile.ErrLocked) {
		return nil, conflict(ReasonHeld, "%v", err)
	}
	if err != nil {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "%w", err)
	}
	f := &snapshotFile{lock: lock}
	f.saved, err = readSnapshotFile(lock.Path())
	if err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

// readSnapshotFile returns nil if there is no file.
func readSnapshotFile(path string) (*snapshot.Snapshot, error) {
	saved, err := snapshot.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, runner.Errorf(runner.CodeInvalidSnapshot, "%w", err)
	}
	return saved, nil
}

func (f *snapshotFile) close() {
	if f != nil {
		_ = f.lock.Close() // the lock ends with the process at the latest
	}
}

func (f *snapshotFile) isNew() bool { return f != nil && f.saved == nil }

// path returns the absolute path, with links followed, or "" for no file.
func (f *snapshotFile) path() string {
	if f == nil {
		return ""
	}
	path, _ := filepath.Abs(f.lock.Path()) // it fails only without a working folder
	dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
	return filepath.Join(cmp.Or(dir, filepath.Dir(path)), filepath.Base(path))
}

// create writes a new file before its first run, so that it names its session if
// that run dies.
func (f *snapshotFile) create(base *snapshot.Snapshot) error {
	if !f.isNew() {
		return nil
	}
	if err := f.lock.Replace(base.Marshal); err != nil {
		return runner.Errorf(runner.CodeInvalidRequest, "cannot write the snapshot: %w", err)
	}
	return nil
}

// update writes the snapshot of a result, and reports whether it did. If the
// request was refused, a file that create made is removed again.
func (f *snapshotFile) update(result *runner.Result) (bool, error) {
	if result == nil && f.isNew() {
		_ = os.Remove(f.lock.Path()) // it may not have been made
	}
	if f == nil || result == nil || result.Snapshot == nil {
		return false, nil
	}
	if err := f.lock.Replace(result.Snapshot.Marshal); err != nil {
		return false, runner.Errorf(runner.CodeStoreError, "the run has ended, but its snapshot file cannot be written: %w", err)
	}
	return true, nil
}
