package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/userdir"
	"github.com/compose/compose/layers/workspace/internal/sandbox"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

type state struct {
	Folder string `json:"folder"` // "root", or one of the storage
	Used   bool   `json:"used"`   // it has files, so its loss would matter
	// Area is that of the tenant whose storage has the folder. It never chooses a run's storage.
	Area string `json:"area,omitempty"`
}

var validArea = lazy.Regexp(`^([0-9a-f]{24})?$`)

var validFolder = lazy.Regexp(`^(root|shared/[0-9a-f]{24}|private/[0-9a-f]{24}-[0-9a-f]{24})$`)

func (l *Layer) kind() string {
	switch {
	case l.config.Root != "":
		return "root"
	case l.config.Key != "":
		return "shared"
	}
	return "private"
}

// CheckState reports drift if the files that a session worked on are gone.
func (l *Layer) CheckState(saved compositor.State) error {
	var was state
	if err := saved.Decode(&was); err != nil {
		return err
	}
	if !validFolder().MatchString(was.Folder) {
		return fmt.Errorf("%q is not the name of a workspace", text.Line(was.Folder, 80))
	}
	if !validArea().MatchString(was.Area) {
		return fmt.Errorf("%q is not the name of a tenant's workspaces", text.Line(was.Area, 80))
	}
	dir := l.config.Root
	kind, _, _ := strings.Cut(was.Folder, "/")
	switch {
	case !was.Used:
		return nil
	case kind != l.kind():
		return fmt.Errorf("%w: the session's files are in a %s folder, and the spec now has a %s one", compositor.ErrDrift, kind, l.kind())
	case dir == "":
		s, err := openStorage(was.Area)
		if err != nil {
			return err
		}
		dir = s.files(was.Folder)
	}
	if _, err := os.Stat(dir); err != nil {
		return fmt.Errorf("%w: the session's files are gone from %s", compositor.ErrDrift, dir)
	}
	return nil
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
		return errors.Join(fmt.Errorf("cannot copy the files for the fork: %w", err), w.lock.Close(), w.removePrivate(ctx))
	}
	return nil
}

func (w *Workspace) private() bool { return strings.HasPrefix(w.folder, "private/") }

// State names the folder, if the session has one to come back to.
func (w *Workspace) State() any {
	if w.folder == "" {
		return nil
	}
	return state{Folder: w.folder, Used: !isEmpty(w.paths.Dir), Area: w.area}
}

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
	return errors.Join(w.removeHome(), w.removePrivate(ctx))
}

func (w *Workspace) removePrivate(ctx context.Context) error {
	if !w.private() {
		return nil
	}
	return w.storage.remove(ctx, w.folder)
}
