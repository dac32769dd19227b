package session

import (
	"context"
	"strings"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// An address says which session a request is for. A request can name one in the store, bring a
// snapshot, or name a snapshot file, and it can ask for a fork of any of these.
type address struct {
	name  string             // empty for a new session with no name
	given *snapshot.Snapshot // the caller's copy of it, if there is one
	file  *snapshotFile      // where that copy is kept, if anywhere

	// For a fork, given is the new copy of source. If the fork exists already, the
	// request can only be a repeat of the one that made it.
	source     *snapshot.Snapshot
	forkExists bool
}

// locate works out a request's address. The caller closes its file, also after an error.
func (h *Host) locate(ctx context.Context, req *Request) (address, error) {
	a := address{name: req.Session, given: req.Snapshot}
	err := h.checkAddress(req)
	if err != nil {
		return a, err
	}
	if req.Fork != "" {
		err = h.locateFork(ctx, req, &a)
	} else if req.File != "" {
		err = a.open(req.File)
	}
	if err != nil {
		return a, err
	}
	if a.given != nil {
		a.name = a.given.Session
	}
	if a.name == "" {
		return a, nil
	}
	return a, checkName("session's name", a.name)
}

// checkAddress refuses a request whose ways of naming a session contradict each other, or whose
// snapshot is invalid. It reads neither the store nor a file.
func (h *Host) checkAddress(req *Request) error {
	switch {
	case req.File != "" && (req.Session != "" || req.Snapshot != nil):
		return runner.Errorf(runner.CodeInvalidRequest, "a request has either a snapshot file or a session")
	case req.Snapshot != nil && req.Session != "" && req.Session != req.Snapshot.Session:
		return runner.Errorf(runner.CodeInvalidRequest, "the snapshot is of the session %q, not of %q", req.Snapshot.Session, req.Session)
	case req.Session != "" && req.Snapshot == nil && h.store == nil:
		return runner.Errorf(runner.CodeInvalidRequest, "a named session needs a store; without one, use a snapshot file")
	case req.AtRevision != nil && req.Fork == "":
		return runner.Errorf(runner.CodeInvalidRequest, "only a fork can go on from an earlier revision")
	case req.Snapshot == nil && req.NewSession != "":
		return checkName("session's name", req.NewSession)
	case req.Snapshot == nil:
		return nil
	}
	if err := req.Snapshot.Validate(); err != nil {
		return runner.Errorf(runner.CodeInvalidSnapshot, "%w", err)
	}
	return nil
}

// open makes a snapshot file the address's own, and takes the snapshot in it, if there is one.
func (a *address) open(path string) (err error) {
	a.file, err = openSnapshotFile(path)
	if err == nil {
		a.given = a.file.saved
	}
	return err
}

// locateFork makes the address that of the fork. Request.Fork is the new session's name, or, if
// the source is a snapshot file, the path of the new file. The session in a new file gets a
// random name.
func (h *Host) locateFork(ctx context.Context, req *Request, a *address) (err error) {
	a.source, err = h.forkSource(ctx, req)
	if err != nil {
		return err
	}
	name := req.Fork
	if req.File != "" {
		name = ids.New("s-")
		if err := a.open(req.Fork); err != nil {
			return err
		}
		a.forkExists = !a.file.isNew()
	}
	if !a.forkExists {
		a.given = a.source.Fork(name)
	}
	if a.given.Session == a.source.Session {
		return forkExistsError(req)
	}
	return nil
}

// forkSource returns the snapshot that a fork goes on from.
func (h *Host) forkSource(ctx context.Context, req *Request) (source *snapshot.Snapshot, err error) {
	switch {
	case req.File != "":
		source, err = readSnapshotFile(req.File)
	case req.Snapshot != nil:
		source = req.Snapshot
	case req.Session != "":
		source, err = h.Snapshot(ctx, req.Session)
	}
	switch {
	case err != nil:
		return nil, err
	case source == nil:
		return nil, runner.Errorf(runner.CodeInvalidRequest, "there is nothing to fork: name a session, or a snapshot file that exists")
	case req.AtRevision != nil:
		return h.rewind(ctx, source, *req.AtRevision)
	}
	return source, nil
}

func forkExistsError(req *Request) error {
	return runner.Errorf(runner.CodeInvalidRequest, "cannot fork to %q: it exists already", req.Fork)
}

// CheckName returns an error if no session can have this name.
func CheckName(name string) error { return checkName("session's name", name) }

func checkName(what, name string) error {
	if !ids.IsName(name) {
		return runner.Errorf(runner.CodeInvalidRequest, "a %s is text of at most %d bytes, not blank and with no control character", what, ids.MaxName)
	}
	return nil
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }
