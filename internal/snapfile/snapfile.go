// Package snapfile reads and replaces the file of a snapshot, which one process
// holds at a time.
package snapfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/compose/compose/internal/atomicfile"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// ErrLocked is the error of [Open] while another holds the file.
var ErrLocked error = runner.Errorf(runner.CodeConflict, "another process is using this snapshot")

// A File is a snapshot's path, held against other users until it is closed.
type File struct {
	path string
	lock *flock.Flock
}

// Open takes hold of a path, at which there need be no file yet. The lock
// is a file beside it, since a write replaces the snapshot itself.
func Open(path string) (*File, error) {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	for {
		lock := flock.New(path + ".lock")
		if locked, err := lock.TryLock(); err != nil {
			return nil, fmt.Errorf("cannot write in the folder of %s: %w", path, errors.Unwrap(err))
		} else if !locked {
			return nil, fmt.Errorf("%s: %w", path, ErrLocked)
		}
		// The last holder may have removed the lock's file just as it was opened.
		held, _ := lock.Stat()
		if named, _ := os.Stat(lock.Path()); os.SameFile(held, named) {
			return &File{path, lock}, nil
		}
		if err := lock.Unlock(); err != nil {
			return nil, err
		}
	}
}

// Path returns the file's path, with links followed.
func (f *File) Path() string { return f.path }

// Read returns the snapshot in the file, or nil if there is no file.
func (f *File) Read() (*snapshot.Snapshot, error) { return Read(f.path) }

// Read is [File.Read] for one who will not write, and so takes no hold.
func Read(path string) (*snapshot.Snapshot, error) {
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a file", path)
	case info.Size() > snapshot.MaxSize:
		return nil, fmt.Errorf("%s: %w", path, snapshot.ErrTooLarge)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	s, err := snapshot.Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

// Write replaces the file atomically, with mode 0600. A snapshot that is too
// large to be read back is refused, and the file stays as it was.
func (f *File) Write(s *snapshot.Snapshot) error {
	data, err := s.Marshal()
	if err != nil {
		return fmt.Errorf("%s was left as it was: %w", f.path, err)
	}
	return atomicfile.Write(f.path, data)
}

// Close lets go of the path.
func (f *File) Close() error {
	if !f.lock.Locked() { // the lock's file may be another's by now
		return nil
	}
	_ = os.Remove(f.lock.Path()) // Windows keeps an open file, which does no harm
	return f.lock.Unlock()
}
