// Package lockedfile replaces a file that one process holds at a time.
package lockedfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/compose/compose/internal/atomicfile"
)

// ErrLocked is the error of [Open] while another holds the file.
var ErrLocked = errors.New("another process is using this file")

// A File is a path, held against other users until it is closed.
type File struct {
	path string
	lock *flock.Flock
}

// Open takes hold of a path, at which there need be no file yet. The lock
// is a file beside it, since a write replaces the file itself.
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

// Replace writes what encode returns, atomically and with mode 0600. If encode
// fails, the file stays as it was.
func (f *File) Replace(encode func() ([]byte, error)) error {
	data, err := encode()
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
