package session

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/snapshot"
)

// A DeleteStore is a [Store] that can remove every trace of a session. The package
// storetest checks an implementation.
//
// All that it keeps of a deleted session is its mark; see [DeletionMarkOf]. From then on Begin
// fails with [ErrDeleted] if that is among [Opening.DeletionMarks], whatever else it could fail
// with. So does the Post of a [MailboxStore], if it is [Posting.DeletionMark].
//
// Pruning keeps a session's mark with its tombstone, for a later Delete.
type DeleteStore interface {
	Store
	// Delete removes a session or its tombstone, and returns it as it was, without Parts and
	// Waiting. All that Prune removes goes too, and so does its name wherever a schedule or a
	// memory has it. A schedule that it changes gets a new Version.
	//
	// It fails with [ErrNotFound], or with [ErrConflict] if the session is not as expected.
	Delete(ctx context.Context, d Deletion) (*Head, error)
	// CheckDeletionMarks returns [ErrDeleted] if any of the marks is a deleted session's.
	CheckDeletionMarks(ctx context.Context, marks []string) error
	// DeleteMemories removes those of a tenant's memories whose Context has this value
	// under this key, and returns how many. The tenant may be none.
	DeleteMemories(ctx context.Context, tenant, key, value string) (int, error)
	// Scrub makes sure that the store's files hold nothing of what was deleted, as far as the
	// store controls them. It is called once after any number of deletions.
	Scrub(ctx context.Context) error
	// Contexts calls each for every run that has an event or is queued, in no order. That
	// function must not use the store.
	Contexts(ctx context.Context, each func(RunContext)) error
}

// ErrDeleted is the error of a [DeleteStore] for a change to a session that it has deleted.
var ErrDeleted = errors.New("the session was deleted")

// A Deletion names a session, and says how it was when it was chosen.
type Deletion struct {
	Session string
	Mark    string // from [DeletionMarkOf]
	// OpenRun is empty if the session must have no open run. Otherwise that must be this one,
	// with this Fence.
	OpenRun string
	Fence   int
}

// A RunContext has the values of a run's context layers.
type RunContext struct {
	Run, Session string
	Queued       bool
	// Context is the field "context" of the data of the run's first event, or of its Request
	// if it is queued. It is JSON, and empty if there is no such field.
	Context []byte
}

// DeletionMarkOf returns the hash that stands for a stored session once it is deleted. That is a hash
// of its uid and its name together, so it tells nothing to anyone who lacks a snapshot.
//
// A tombstone has no uid, so its mark stands for every session of its name. A store uses
// that only for a tombstone with which it has not kept the session's own mark.
func DeletionMarkOf(head *Head) string {
	if isTombstone(head) {
		return nameMark(head.Session)
	}
	return mark(head.Session, uidOf(head))
}

// mark takes a stored name. The uid is empty if a snapshot was written without one.
func mark(name, uid string) string { return hashOf("session %q %q", name, uid) }

func nameMark(name string) string { return hashOf("name %q", name) }

func hashOf(format string, args ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, format, args...))
	return fmt.Sprintf("%x", sum[:16])
}

func uidOf(head *Head) string { return gjson.GetBytes(head.State, "uid").Str }

// marks returns those that keep a run from beginning with a snapshot.
func (h *Host) marks(base *snapshot.Snapshot, isForeign bool) []string {
	name := StoredName(h.scope.Tenant, base.Session)
	marks := []string{mark(name, base.UID)}
	if isForeign {
		marks = append(marks, nameMark(name))
	}
	return marks
}

// checkNotDeleted refuses a snapshot that was brought of a deleted session. The claim would too,
// but other checks come before that, and would blame the spec for the files that are gone.
func (s *submission) checkNotDeleted() error {
	store, ok := s.host.root.store.(DeleteStore)
	if !ok || !s.isForeign(s.head) {
		return nil
	}
	err := store.CheckDeletionMarks(s.ctx, s.host.marks(s.given, true))
	if errors.Is(err, ErrDeleted) {
		return deletedError(s.name)
	}
	return storeError(err)
}

// isForeign reports whether the caller has brought a snapshot of a session that is not the
// stored one, which may be nil. A fork that the request makes is a new session.
func (a *address) isForeign(stored *Head) bool {
	if a.given == nil || a.source != nil && !a.forkExists {
		return false
	}
	return stored == nil || isTombstone(stored) || uidOf(stored) != a.given.UID
}

func deletedError(session string) error {
	return conflict(ReasonDeleted, "the session %q was deleted, and cannot go on; a fork of its snapshot would be a new session", session)
}
