package session

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/internal/lockedfile"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

const maxName = 200 // bytes, of a session's name or a key

// A target is the session that a request is for, while that is worked out.
type target struct {
	host *Host
	ctx  context.Context  // for the store
	plan *compositor.Plan // nil if the spec is gone
	req  Request

	name   string
	given  *snapshot.Snapshot // the caller's copy, if there is one
	source *snapshot.Snapshot // of a fork
	exists bool               // the fork's destination does

	file    *lockedfile.File
	missing bool // the file did not exist

	head  *Head              // as stored; nil if the session is unknown
	base  *snapshot.Snapshot // what the run begins with
	adopt bool               // the store does not have base

	unused runner.Answers // that the last run did not get to
}

// locate finds the session's name, and the caller's copy of it.
func (t *target) locate() (err error) {
	req := &t.req
	switch {
	case req.File != "" && (req.Session != "" || req.Snapshot != nil):
		return runner.Errorf(runner.CodeInvalidRequest, "a request has either a snapshot file or a session")
	case req.Snapshot != nil && req.Session != "" && req.Session != req.Snapshot.Session:
		return runner.Errorf(runner.CodeInvalidRequest, "the snapshot is of the session %q, not of %q", req.Snapshot.Session, req.Session)
	case req.Session != "" && req.Snapshot == nil && t.host.store == nil:
		return runner.Errorf(runner.CodeInvalidRequest, "a named session needs a store; without one, use a snapshot file")
	case req.Snapshot != nil:
		if err := req.Snapshot.Validate(); err != nil {
			return runner.Errorf(runner.CodeInvalidSnapshot, "%w", err)
		}
	}
	t.name, t.given = req.Session, req.Snapshot
	if req.Fork != "" {
		err = t.fork()
	} else if req.File != "" {
		err = t.open(req.File)
	}
	if err != nil {
		return err
	}
	if t.given != nil {
		t.name = t.given.Session
	}
	if t.name == "" {
		return nil
	}
	return checkName("session's name", t.name)
}

func checkName(what, name string) error {
	if len(name) > maxName || blank(name) || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return runner.Errorf(runner.CodeInvalidRequest, "a %s is text of at most %d bytes, not blank and with no control character", what, maxName)
	}
	return nil
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

// fork makes the caller's copy one of a new session.
func (t *target) fork() (err error) {
	name := t.req.Fork
	switch t.source = t.req.Snapshot; {
	case t.req.File != "":
		if t.source, err = snapshot.ReadFile(t.req.File); err != nil && !errors.Is(err, os.ErrNotExist) {
			return runner.Errorf(runner.CodeInvalidSnapshot, "%w", err)
		}
		name, err = ids.New("s-"), t.open(t.req.Fork)
	case t.source == nil && t.req.Session != "":
		t.source, err = t.host.Snapshot(t.ctx, t.req.Session)
	}
	if err != nil {
		return err
	} else if t.source == nil {
		return runner.Errorf(runner.CodeInvalidRequest, "there is nothing to fork: name a session, or a snapshot file that exists")
	}
	if t.exists = t.file != nil && !t.missing; !t.exists {
		t.given = t.source.Fork(name)
	}
	if t.given.Session == t.source.Session {
		return t.forkExists()
	}
	return nil
}

func (t *target) forkExists() error {
	return runner.Errorf(runner.CodeInvalidRequest, "cannot fork to %q: it exists already", t.req.Fork)
}

// open takes hold of the snapshot file, and reads it.
func (t *target) open(path string) (err error) {
	if t.file, err = lockedfile.Open(path); errors.Is(err, lockedfile.ErrLocked) {
		return refusal(runner.CodeConflict, ReasonHeld, "%v", err)
	} else if err != nil {
		return runner.Errorf(runner.CodeInvalidRequest, "%w", err)
	}
	if t.given, err = snapshot.ReadFile(t.file.Path()); err != nil && !errors.Is(err, os.ErrNotExist) {
		return runner.Errorf(runner.CodeInvalidSnapshot, "%w", err)
	}
	t.missing = t.given == nil
	return nil
}

func (t *target) close() {
	if t.file != nil {
		_ = t.file.Close() // the lock ends with the process at the latest
	}
}

// path returns what tells the snapshot file from others, or "".
func (t *target) path() string {
	if t.file == nil {
		return ""
	}
	path, _ := filepath.Abs(t.file.Path()) // it fails only without a working folder
	dir, _ := filepath.EvalSymlinks(filepath.Dir(path))
	return filepath.Join(cmp.Or(dir, filepath.Dir(path)), filepath.Base(path))
}

// specName returns the name of the plan's spec, or else that of the session's last.
func (t *target) specName() string {
	if t.plan == nil {
		return t.base.Spec.Name
	}
	return t.plan.Spec.Name
}

// live returns the request for the runner.
func (t *target) live() runner.Request {
	req := t.req.Request
	req.Snapshot = t.base
	req.Answers = withUnused(req.Answers, t.unused)
	if t.file != nil {
		req.Protected = append(slices.Clip(req.Protected), t.path())
	}
	return req
}

// writeFirst makes a new file, so that it names its session if the run dies.
func (t *target) writeFirst() error {
	if !t.missing {
		return nil
	}
	if err := t.file.Replace(t.base.Marshal); err != nil {
		return runner.Errorf(runner.CodeInvalidRequest, "cannot write the snapshot: %w", err)
	}
	return nil
}

// writeLast brings the file up to date with a run's result.
func (t *target) writeLast(result *runner.Result) error {
	switch {
	case result == nil && t.missing:
		_ = os.Remove(t.file.Path()) // it may not have been made
	case t.file != nil && result != nil && result.Snapshot != nil:
		if err := t.file.Replace(result.Snapshot.Marshal); err != nil {
			return runner.Errorf(runner.CodeStoreError, "the run has ended, but its snapshot file cannot be written: %w", err)
		}
		if t.host.store != nil {
			// Without this an old copy, put back, gets the result again and not a conflict.
			_ = t.host.store.Signal(t.ctx, result.RunID, Signal{Copied: true})
		}
	}
	return nil
}
