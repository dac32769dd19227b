package session

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/runner"
)

// A scopedStore is a store as one scope sees it. It is the one place that keeps a host within
// its scope: nothing else of the store can be reached through it.
//
// What it returns still has stored names, as what any store returns does. The host takes the
// tenant off.
type scopedStore struct {
	store TenantStore
	scope Scope
}

// stored returns the stored form of a name or a key. An empty one stands for none, and stays so.
func (s *scopedStore) stored(name string) string {
	if name == "" {
		return ""
	}
	return StoredName(s.scope.Tenant, name)
}

// storedHead returns a copy of a head, which may be nil, with its session's name in the stored
// form.
func (s *scopedStore) storedHead(head *Head) *Head {
	if head == nil {
		return nil
	}
	stored := *head
	stored.Session = s.stored(head.Session)
	stored.Waiting = s.storedCalls(head.Waiting)
	return &stored
}

func (s *scopedStore) storedCalls(calls []Pending) []Pending {
	calls = slices.Clone(calls)
	for i := range calls {
		calls[i].Session = s.stored(calls[i].Session)
	}
	return calls
}

// hasSpec reports whether a spec is in the scope. A scope that lists none has them all.
func (s *scopedStore) hasSpec(spec string) bool {
	return len(s.scope.Specs) == 0 || slices.Contains(s.scope.Specs, spec)
}

// reasonHidden marks a session that exists in the tenant, and is of a spec outside the scope.
// Its name cannot be used.
const reasonHidden = "not_found"

// visibleHead returns a copy of a head without the tenant in its name. If the session or its
// open run is of a spec outside the scope, it reports the session as not found.
func (s *scopedStore) visibleHead(ctx context.Context, head *Head) (*Head, error) {
	own := *head
	own.Session = ownName(head.Session)
	if len(s.scope.Specs) == 0 || isTombstone(head) {
		return &own, nil
	}
	spec := gjson.GetBytes(head.State, "spec.name").Str
	isVisible := spec == "" || s.hasSpec(spec)
	if isVisible && head.OpenRun != "" {
		runs, err := s.store.Runs(ctx, RunFilter{ID: head.OpenRun, OmitRequest: true})
		if err != nil {
			return nil, err
		}
		isVisible = len(runs) == 0 || s.hasSpec(runs[0].Spec)
	}
	if !isVisible {
		hidden := runner.AsError(notFound("session", own.Session))
		hidden.Reason = reasonHidden
		return nil, hidden
	}
	return &own, nil
}

// hasRun reports whether a run is in the scope.
func (s *scopedStore) hasRun(ctx context.Context, id string) (bool, error) {
	runs, err := s.store.RunsIn(ctx, s.scope, RunFilter{ID: id, Limit: 1, OmitRequest: true})
	return len(runs) > 0 && id != "", err
}

// Begin gives the store a copy of the opening with stored names, and copies back what the store
// has set in it.
func (s *scopedStore) Begin(ctx context.Context, o *Opening) error {
	if !s.hasSpec(o.Run.Spec) {
		return notFound("spec", o.Run.Spec)
	}
	stored := *o
	stored.Run.Session = s.stored(o.Run.Session)
	stored.Run.Key = s.stored(o.Run.Key)
	stored.Seen = s.storedHead(o.Seen)
	stored.Adopt = s.storedHead(o.Adopt)
	err := s.store.Begin(ctx, &stored)
	o.Run.Number = stored.Run.Number
	o.Run.Created = stored.Run.Created
	return err
}

// Write does not check the scope, since it is only given runs that the host has begun or found
// through this store.
func (s *scopedStore) Write(ctx context.Context, commits ...Commit) ([]Reply, error) {
	commits = slices.Clone(commits)
	for i := range commits {
		commits[i].Head = s.storedHead(commits[i].Head)
		commits[i].Mail.Waiting = s.storedCalls(commits[i].Mail.Waiting)
	}
	return s.store.Write(ctx, commits...)
}

func (s *scopedStore) Signal(ctx context.Context, run string, signal Signal) error {
	if found, err := s.hasRun(ctx, run); !found {
		return cmp.Or(err, ErrNotFound)
	}
	return s.store.Signal(ctx, run, signal)
}

func (s *scopedStore) Prune(ctx context.Context, f PruneFilter, limit int) ([]Head, error) {
	if len(s.scope.Specs) > 0 {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "sessions cannot be pruned by spec")
	}
	return s.store.PruneIn(ctx, s.scope.Tenant, f, limit)
}

func (s *scopedStore) Head(ctx context.Context, session, known string) (*Head, error) {
	head, err := s.store.Head(ctx, s.stored(session), known)
	if err != nil {
		return nil, err
	}
	return s.visibleHead(ctx, head)
}

func (s *scopedStore) Runs(ctx context.Context, f RunFilter) ([]Run, error) {
	f.Session = s.stored(f.Session)
	f.Key = s.stored(f.Key)
	return s.store.RunsIn(ctx, s.scope, f)
}

// Events treats a run outside the scope like an unknown one, so a caller cannot learn that it
// exists. So do Signal, SelectEvents and File.
func (s *scopedStore) Events(ctx context.Context, run string, after, limit int) ([]Record, error) {
	if found, err := s.hasRun(ctx, run); !found {
		return nil, err
	}
	return s.store.Events(ctx, run, after, limit)
}

func (s *scopedStore) SelectEvents(ctx context.Context, run string, f EventFilter) ([]Record, error) {
	if found, err := s.hasRun(ctx, run); !found {
		return nil, err
	}
	return s.store.SelectEvents(ctx, run, f)
}

func (s *scopedStore) Pending(ctx context.Context, f PendingFilter) ([]Pending, error) {
	f.Session = s.stored(f.Session)
	return s.store.PendingIn(ctx, s.scope, f)
}

func (s *scopedStore) File(ctx context.Context, run, name string) ([]byte, error) {
	if found, err := s.hasRun(ctx, run); !found {
		return nil, cmp.Or(err, ErrNotFound)
	}
	return s.store.File(ctx, run, name)
}

// Of the methods below, only Sync and Unread check the spec. The host calls the others only
// after it has read the session by Head or Sync, or has found a run of it.

func (s *scopedStore) Sync(ctx context.Context, session string) (*Head, time.Time, error) {
	head, now, err := s.store.Sync(ctx, s.stored(session))
	if err == nil {
		head, err = s.visibleHead(ctx, head)
	}
	return head, now, err
}

func (s *scopedStore) Post(ctx context.Context, p *Posting) (*Head, error) {
	stored := *p
	stored.Session = s.stored(p.Session)
	return s.store.Post(ctx, &stored)
}

func (s *scopedStore) Messages(ctx context.Context, session string, after int) ([]StoredMessage, error) {
	return s.store.Messages(ctx, s.stored(session), after)
}

func (s *scopedStore) KeyDigest(ctx context.Context, session, key string) (string, error) {
	return s.store.KeyDigest(ctx, s.stored(session), key)
}

func (s *scopedStore) Decision(ctx context.Context, session, call string) (*Decision, error) {
	return s.store.Decision(ctx, s.stored(session), call)
}

func (s *scopedStore) MarkRead(ctx context.Context, seen *Head) error {
	return s.store.MarkRead(ctx, s.storedHead(seen))
}

func (s *scopedStore) Unread(ctx context.Context, f UnreadFilter) ([]UnreadSession, error) {
	if f.Session == "" {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "only a host that sees the whole store lists the unread sessions")
	}
	f.Session = s.stored(f.Session)
	unread, err := s.store.Unread(ctx, f)
	return slices.DeleteFunc(unread, func(u UnreadSession) bool { return !s.hasSpec(u.Spec) }), err
}
