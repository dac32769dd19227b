package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/userdir"
	"github.com/compose/compose/layers/workspace/internal/sandbox"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A Workspace is a workspace layer's instance in one run. Its methods are safe
// for concurrent use. They take names that are relative to its folder, or
// absolute, and refuse any that leads outside what tools may see.
type Workspace struct {
	layer   *Layer
	storage storage
	area    string // of its tenant
	folder  string // as in the state; empty if it is borrowed or gone
	session string // the session's folder in the storage
	path    []string
	lock    *flock.Flock
	sandbox *sandbox.Sandbox // nil if it is off
	limits  sandbox.Limits
	advised sync.Once // of a virtualenv

	layers *compositor.Composition // of its run
	lender *Workspace              // whose folder a sub-agent works in, or nil
	key    string                  // of a shared folder, with the session's inputs

	mu    sync.Mutex
	paths sandbox.Paths
	view  *sandbox.View // of the paths, once it is needed
}

// Enter returns the run's [*Workspace]. A sub-agent whose caller has bound a
// workspace works in that folder, with its own sandbox settings.
func (l *Layer) Enter(ctx context.Context, entry *compositor.Entry) (any, error) {
	hidden, err := userdir.State()
	if err != nil {
		return nil, err
	}
	area := areaOf(entry.Tenant)
	s, err := openStorage(area)
	if err != nil {
		return nil, err
	}
	o := ownerOf(entry.Session, entry.SessionUID)
	w := &Workspace{layer: l, storage: s, area: area, session: s.path(o.folder()), path: entry.Path, layers: entry.Entered}
	w.paths = sandbox.Paths{
		Dir: l.config.Root, Readable: slices.Clone(l.config.Readable),
		Protected: slices.Clone(entry.Protected), Hidden: []string{filepath.Clean(hidden)},
	}
	if entry.Parent != nil {
		w.lender, _ = entry.Parent.Dep(slotName).(*Workspace)
	}
	w.limits = l.limits
	if w.lender != nil {
		lent := w.lender.described()
		w.paths.Dir = lent.Dir
		w.paths.Writable = slices.Clone(lent.Writable)
		w.paths.Protected = slices.Clone(lent.Protected)
		w.Expose(lent.Readable...)
	}
	if w.lender != nil && l.sandboxed() {
		w.limits = inherit(l.limits, w.lender.limits)
	}
	if l.sandboxed() {
		// A tenant's commits are not those of whoever runs the server.
		w.sandbox = &sandbox.Sandbox{Network: l.config.Network, Home: w.home(), Limits: w.limits, GitIdentity: entry.Tenant == ""}
	}
	if err := addWritable(&w.paths, l.config.Writable); err != nil {
		return nil, err
	}
	switch {
	case w.lender != nil:
		return w, nil
	case l.kind() == "root":
		return w, w.takeRoot()
	}
	return w, w.hold(ctx, entry, o)
}

func (w *Workspace) takeRoot() error {
	changeable := sandbox.Paths{Writable: w.paths.Writable}
	if err := changeable.CheckLinks(w.paths.Dir); err != nil {
		return err
	}
	w.folder = "root"
	w.paths.Protected = append(w.paths.Protected, gitControls(w.paths.Dir)...)
	addWorktree(&w.paths)
	return os.MkdirAll(w.paths.Dir, 0o777)
}

// hold takes the workspace's folder in the storage. A fork gets a copy.
func (w *Workspace) hold(ctx context.Context, entry *compositor.Entry, o owner) (err error) {
	var was state
	if err := entry.State.Decode(&was); err != nil {
		return err
	}
	if was.Area != w.area {
		if was.Used {
			runner.Warnf(ctx, "the session comes from another tenant, and its workspace's files stay there")
		}
		was = state{}
	}
	config := w.layer.config
	w.key = config.Key.Expand(func(ref spec.Ref) any { return ref.In(entry.Inputs) })
	forked := false
	switch {
	case config.Key != "" && strings.TrimSpace(w.key) == "":
		return fmt.Errorf("the key %q is blank with these inputs", config.Key)
	case config.Key != "":
		w.folder = "shared/" + hash(w.key)
	case strings.HasPrefix(was.Folder, o.privatePrefix()):
		w.folder = was.Folder
	default:
		w.folder = o.newPrivate()
		forked = was.Used
	}
	w.paths.Dir = w.storage.files(w.folder)
	w.lock, err = w.storage.hold(ctx, w.folder, config.MaxPrivate)
	if err != nil || !forked {
		return err
	}
	if err := sandbox.Copy(w.paths.Dir, w.storage.files(was.Folder)); err != nil {
		unlockErr := w.lock.Close()
		removeErr := w.removePrivate(ctx)
		return errors.Join(fmt.Errorf("cannot copy the files for the fork: %w", err), unlockErr, removeErr)
	}
	return nil
}

func (w *Workspace) private() bool { return strings.HasPrefix(w.folder, "private/") }

// Exit lets go of the folder. A private one that is empty is removed, so that it
// neither counts towards the cap nor ties the session to this machine.
func (w *Workspace) Exit(ctx context.Context) error {
	var errs []error
	if w.sandbox != nil {
		errs = append(errs, w.sandbox.Close())
	}
	if w.lock != nil {
		errs = append(errs, w.lock.Close())
	}
	if w.private() && isEmpty(w.paths.Dir) {
		if err := w.removePrivate(ctx); err == nil {
			w.folder = ""
		} else if !errors.Is(err, errHeld) {
			errs = append(errs, err)
		}
	}
	if len(w.path) == 0 { // the last to leave
		removeEmptyFolders(w.session)
	}
	return errors.Join(errs...)
}

// removeEmptyFolders removes a session's folder, and those directly in it, if they are empty.
func removeEmptyFolders(session string) {
	entries, _ := os.ReadDir(session) // most sessions never get one
	for _, entry := range entries {
		_ = os.Remove(filepath.Join(session, entry.Name()))
	}
	_ = os.Remove(session)
}

// Delete removes the home and a private folder. It leaves any other folder.
func (w *Workspace) Delete(ctx context.Context) error {
	homeErr := w.removeHome()
	folderErr := w.removePrivate(ctx)
	return errors.Join(homeErr, folderErr)
}

func (w *Workspace) removePrivate(ctx context.Context) error {
	if !w.private() {
		return nil
	}
	return w.storage.remove(ctx, w.folder)
}
