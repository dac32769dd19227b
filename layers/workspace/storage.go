package workspace

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/compose/compose/internal/userdir"
	"github.com/compose/compose/snapshot"
)

// A storage is the folder that holds what workspaces keep on this machine:
//
//	private/SESSION-RANDOM/   files/ and a lock
//	shared/KEY/               the same
//	sessions/SESSION/         exported files, logs, and scripts' homes
//
// SESSION and KEY are hashes, since a name is never a path. SESSION covers the
// uid too, since two stores may each have a session of one name. RANDOM keeps a
// made-up snapshot from naming the folder of another session.
//
// Each tenant has a storage of its own, in tenants/AREA/. So no folder that a
// snapshot names can be another tenant's.
type storage string

// areaOf returns the name of a tenant's storage, or "" for no tenant.
func areaOf(tenant string) string {
	if tenant == "" {
		return ""
	}
	return hash(tenant)
}

func openStorage(area string) (storage, error) {
	state, err := userdir.State()
	if area == "" {
		return storage(filepath.Join(state, "workspaces")), err
	}
	return storage(filepath.Join(state, "workspaces", "tenants", area)), err
}

func (s storage) path(parts ...string) string {
	return filepath.Join(string(s), filepath.Join(parts...))
}

func (s storage) files(folder string) string { return s.path(folder, "files") }

func (s storage) lock(folder string) *flock.Flock { return flock.New(s.path(folder, "lock")) }

func hash(parts ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return hex.EncodeToString(sum[:12])
}

// An owner is a session, as the names of its folders have it.
type owner string

func ownerOf(session, uid string) owner { return owner(hash(session, uid)) }

func (o owner) folder() string { return "sessions/" + string(o) }

func (o owner) privatePrefix() string { return "private/" + string(o) + "-" }

func (o owner) newPrivate() string { return o.privatePrefix() + hash(rand.Text()) }

const lockRetry = 2 * time.Millisecond

// hold makes a folder if need be, and keeps it from being removed until the
// lock is closed or the process ends.
func (s storage) hold(ctx context.Context, folder string, maxPrivate int) (*flock.Flock, error) {
	all, err := s.lockAll(ctx)
	if err != nil {
		return nil, err
	}
	defer all.Close()
	if _, err := os.Stat(s.path(folder)); err != nil && strings.HasPrefix(folder, "private/") {
		if others, _ := os.ReadDir(s.path("private")); len(others) >= maxPrivate {
			return nil, fmt.Errorf(`there are %d private workspaces in %s, and max_private is %d; remove old sessions with "compose prune", or delete workspaces with on_exit`,
				len(others), s.path("private"), maxPrivate)
		}
	}
	if err := os.MkdirAll(s.files(folder), 0o700); err != nil {
		return nil, err
	}
	lock := s.lock(folder)
	_, err = lock.TryRLockContext(ctx, lockRetry)
	return lock, err
}

// lockAll keeps others from making, taking or removing any folder.
func (s storage) lockAll(ctx context.Context) (*flock.Flock, error) {
	if err := os.MkdirAll(string(s), 0o700); err != nil {
		return nil, err
	}
	lock := s.lock(".")
	_, err := lock.TryLockContext(ctx, lockRetry)
	return lock, err
}

var errHeld = errors.New("a run is using the workspace")

// remove deletes a private folder that no run holds.
func (s storage) remove(ctx context.Context, folder string) error {
	all, err := s.lockAll(ctx)
	if err != nil {
		return err
	}
	defer all.Close()
	lock := s.lock(folder)
	free, err := lock.TryLock()
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !free:
		return fmt.Errorf("%w %s", errHeld, s.files(folder))
	}
	if err := lock.Close(); err != nil {
		return err
	}

	// Renaming is quick, so the others need not wait for a large tree to go.
	removed := s.path(folder + ".removed")
	if err := os.Rename(s.path(folder), removed); err != nil {
		return err
	}
	if err := all.Close(); err != nil {
		return err
	}
	return removeAll(removed)
}

// removeAll also removes folders that are not writable, as Go's module cache is.
func removeAll(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	_ = filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // if it fails, so does the removal, which says why
		}
		return nil
	})
	return os.RemoveAll(path)
}

func isEmpty(path string) bool {
	folder, err := os.Open(path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(1)
	return len(names) == 0
}

// Prune removes what a session keeps on this machine: its private workspaces,
// its logs and its exported files. It fails on a private workspace that a run is
// using, and never touches a root or a shared folder. It looks only among the
// folders of the snapshot's Tenant.
func Prune(ctx context.Context, session *snapshot.Snapshot) error {
	o := ownerOf(session.Session, session.UID)
	s, err := openStorage(areaOf(session.Tenant))
	if err != nil {
		return err
	}
	folders, _ := fs.Glob(os.DirFS(string(s)), o.privatePrefix()+"*") // the pattern is well formed
	for _, folder := range folders {
		if err := s.remove(ctx, folder); err != nil {
			return err
		}
	}
	return removeAll(s.path(o.folder()))
}
