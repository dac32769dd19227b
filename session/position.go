package session

import (
	"cmp"
	"context"
	"errors"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A position is where a session stands, once the caller's copy of it and the
// store's have been compared.
type position struct {
	head  *Head              // as stored; nil if the session is unknown
	base  *snapshot.Snapshot // what a new run begins with; nil if the caller's copy is stale
	adopt bool               // the store does not have base yet
	// foreign says that base was brought, and is not known to be of the stored session.
	foreign bool
}

// position reads the session at an address. If that is a fork which the store has
// already, it notes so in the address.
func (h *Host) position(ctx context.Context, req *Request, a *address) (position, error) {
	if h.store == nil || a.name == "" {
		return unknownPosition(req, a)
	}
	head, stored, err := h.head(ctx, a.name)
	if errors.Is(err, ErrNotFound) && runner.AsError(err).Reason != reasonHidden {
		return unknownPosition(req, a)
	}
	if err != nil {
		return position{}, storeError(err)
	}
	if a.source != nil && a.file == nil {
		a.forkExists = true
		a.given = nil
	}

	given := a.given
	if given != nil && !descends(given, head) {
		return position{head: head}, nil
	}
	if given != nil && (given.Revision > head.Revision || isTombstone(head)) {
		return position{head: head, base: given, adopt: true, foreign: a.isForeign(head)}, nil
	}
	base, err := stored()
	if err != nil {
		return position{}, err
	}
	if given != nil && given != base && !sameContent(base, given) {
		return position{}, refusal(runner.CodeInvalidSnapshot, ReasonStale,
			"this snapshot of the session %q was changed since it was written; only a fork can go on from it", a.name)
	}
	return position{head: head, base: base}, nil
}

// unknownPosition is that of a session which the store does not have.
func unknownPosition(req *Request, a *address) (position, error) {
	needsSession := req.Mode != runner.ModeAuto && req.Mode != runner.ModePrompt
	switch {
	case a.given != nil:
		return position{base: a.given, adopt: true, foreign: a.isForeign(nil)}, nil
	case needsSession && a.file != nil:
		return position{}, notFound("snapshot file", req.File)
	case needsSession && a.name != "":
		return position{}, notFound("session", a.name)
	}
	return position{base: snapshot.Start(cmp.Or(a.name, req.NewSession, ids.New("s-"))), adopt: true}, nil
}

// isTombstone reports whether a session has been pruned.
func isTombstone(head *Head) bool { return len(head.State) == 0 }

// descends reports whether s is the head, or comes from it by further runs.
func descends(s *snapshot.Snapshot, head *Head) bool {
	ahead := s.Revision - head.Revision
	if ahead < 0 {
		return false
	}
	at := len(s.Lineage) - 1 - ahead
	return head.LastRun == "" || at >= 0 && s.Lineage[at] == head.LastRun
}

func sameRevision(a, b *snapshot.Snapshot) bool {
	return a.Revision == b.Revision && lastRun(a) == lastRun(b)
}

// staleError says why a copy of a session cannot go on from the stored head.
func staleError(given *snapshot.Snapshot, head *Head) error {
	ahead := given.Revision - head.Revision
	switch {
	case ahead >= len(given.Lineage) && len(given.Lineage) > 0:
		return conflict(ReasonStale,
			"this snapshot is %d runs ahead of what the store has of the session %q, and can show that it descends from that over %d at most",
			ahead, head.Session, len(given.Lineage)-1)
	case ahead >= 0:
		return conflict(ReasonStale, "this snapshot does not descend from what the store has of the session %q: the two went on apart", head.Session)
	case isTombstone(head):
		return conflict("", "this snapshot was already continued, and its session %q has since been pruned", head.Session)
	}
	return conflict(ReasonStale,
		"this snapshot was already continued: it has revision %d of the session %q, and the store has revision %d",
		given.Revision, head.Session, head.Revision)
}
