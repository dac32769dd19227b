package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// A store is a session.Store in memory. Its exported fields can be saved with gob.
type store struct {
	mu       sync.Mutex
	Sessions map[string]storedSession
	AllRuns  map[string]storedRun
	Count    int64 // of the runs that were ever begun
}

type storedSession struct {
	Head    session.Head
	Touched time.Time
}

type storedRun struct {
	Run      session.Run
	Lease    time.Time
	Due      time.Time // of its announcement
	Cancel   bool
	Steering []string
	Records  []session.Record
	Files    map[string][]byte
}

func newStore() *store {
	return &store{Sessions: map[string]storedSession{}, AllRuns: map[string]storedRun{}}
}

func (s *store) Begin(_ context.Context, o *session.Opening) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.isAsSeen(o) || s.isTaken(&o.Run) {
		return session.ErrConflict
	}
	if o.Adopt != nil {
		s.putHead(o.Adopt)
	}
	s.setOpenRun(o.Run.Session, o.Run.ID)

	s.Count++
	r := storedRun{Run: o.Run, Lease: time.Now().Add(o.Lease)}
	r.Run.Number = s.Count
	r.Run.Fence = 1
	r.Run.Created = time.Now()
	s.AllRuns[o.Run.ID] = r
	return nil
}

func (s *store) isAsSeen(o *session.Opening) bool {
	stored, known := s.Sessions[o.Run.Session]
	if o.Seen == nil {
		return !known
	}
	head := stored.Head
	isSame := known && head.Revision == o.Seen.Revision && head.LastRun == o.Seen.LastRun
	return isSame && head.OpenRun == "" && (len(head.State) > 0 || o.Adopt != nil)
}

func (s *store) isTaken(run *session.Run) bool {
	for id, other := range s.AllRuns {
		if id == run.ID || run.Key != "" && other.Run.Key == run.Key {
			return true
		}
	}
	return false
}

func (s *store) setOpenRun(name, run string) {
	stored := s.Sessions[name]
	stored.Head.OpenRun = run
	s.Sessions[name] = stored
}

func (s *store) putHead(given *session.Head) {
	var parts []session.Part
	for _, part := range s.Sessions[given.Session].Head.Parts {
		if len(given.Parts) == 0 || part.From < given.Parts[0].From {
			parts = append(parts, part)
		}
	}
	head := session.Head{
		Session: given.Session, Revision: given.Revision, LastRun: given.LastRun, State: given.State,
		Parts: append(parts, given.Parts...), Waiting: slices.Clone(given.Waiting),
	}
	s.Sessions[given.Session] = storedSession{Head: head, Touched: time.Now()}
}

func (s *store) Write(_ context.Context, commits ...session.Commit) ([]session.Reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// No stored value is changed in place, so shallow copies can undo the commits.
	sessions := maps.Clone(s.Sessions)
	runs := maps.Clone(s.AllRuns)
	var replies []session.Reply
	for _, c := range commits {
		reply, err := s.apply(c)
		if err != nil {
			s.Sessions = sessions
			s.AllRuns = runs
			return nil, err
		}
		replies = append(replies, reply)
	}
	return replies, nil
}

func (s *store) apply(c session.Commit) (session.Reply, error) {
	r, known := s.AllRuns[c.Run]
	removes := c.Step == session.Discard || c.Step == session.Forget
	if !known || r.Run.Fence != c.Fence || !r.Run.Ended.IsZero() || removes && len(r.Records) > 0 {
		return session.Reply{Lost: true}, nil
	}
	for _, record := range c.Events {
		if len(r.Records) > 0 && record.Seq <= r.Records[len(r.Records)-1].Seq {
			return session.Reply{}, errors.New("an event came twice")
		}
		r.Records = append(r.Records, record)
		r.Run.Status = runner.Running
		r.Run.Request = nil
	}
	files := map[string][]byte{}
	maps.Copy(files, r.Files)
	maps.Copy(files, c.Files)
	r.Files = files
	r.Run.Owner = cmp.Or(c.Owner, r.Run.Owner)
	r.Run.File = cmp.Or(c.File, r.Run.File)
	if c.Lease > 0 {
		r.Lease = time.Now().Add(c.Lease)
	}
	if c.Step != session.Keep {
		r.Run.Fence++
	}
	s.takeStep(r, c)
	return session.Reply{Cancel: r.Cancel, Steering: r.Steering}, nil
}

func (s *store) takeStep(r storedRun, c session.Commit) {
	switch c.Step {
	case session.Discard:
		delete(s.AllRuns, c.Run)
		s.setOpenRun(r.Run.Session, "")
		return
	case session.Forget:
		delete(s.AllRuns, c.Run)
		delete(s.Sessions, r.Run.Session)
		return
	case session.Release:
		r.Lease = time.Time{}
	case session.End:
		r.Lease = time.Time{}
		r.Run.Status = c.Status
		r.Run.Usage = c.Usage
		r.Run.Ended = time.Now()
		s.setOpenRun(r.Run.Session, "")
		if c.Head != nil {
			s.putHead(c.Head)
		}
	}
	s.AllRuns[c.Run] = r
}

func (s *store) Signal(_ context.Context, run string, signal session.Signal) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, known := s.AllRuns[run]
	if !known {
		return session.ErrNotFound
	}
	if !r.Run.Ended.IsZero() && (signal.Cancel || signal.Steer != "") {
		return session.ErrConflict
	}
	r.Cancel = r.Cancel || signal.Cancel
	if signal.Steer != "" {
		r.Steering = append(r.Steering, signal.Steer)
	}
	if signal.Copied {
		r.Run.File = ""
	}
	if signal.Announced {
		r.Run.Announce = false
	}
	if signal.Postpone > 0 {
		r.Due = time.Now().Add(signal.Postpone)
	}
	s.AllRuns[run] = r
	return nil
}

func (s *store) Prune(_ context.Context, f session.PruneFilter, limit int) ([]session.Head, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	byAge := slices.SortedFunc(maps.Values(s.Sessions), func(a, b storedSession) int { return a.Touched.Compare(b.Touched) })
	var pruned []session.Head
	for _, stored := range byAge {
		if len(pruned) == limit || !s.isPrunable(stored, f) {
			continue
		}
		head := stored.Head
		tombstone := session.Head{Session: head.Session, Revision: head.Revision, LastRun: head.LastRun}
		if head.OpenRun != "" {
			tombstone.Revision++
			tombstone.LastRun = head.OpenRun
		}
		s.Sessions[head.Session] = storedSession{Head: tombstone}
		maps.DeleteFunc(s.AllRuns, func(_ string, r storedRun) bool { return r.Run.Session == head.Session })
		head.Parts = nil
		head.Waiting = nil
		pruned = append(pruned, head)
	}
	return pruned, nil
}

func (s *store) isPrunable(stored storedSession, f session.PruneFilter) bool {
	head := stored.Head
	waits := len(head.Waiting) > 0 || head.OpenRun != ""
	if len(head.State) == 0 || time.Since(stored.Touched) < f.OlderThan || waits && !f.Waiting {
		return false
	}
	for _, r := range s.AllRuns {
		isBusy := r.Lease.After(time.Now()) || r.Run.Status == session.Queued || r.Run.Announce && !r.Run.Ended.IsZero()
		if r.Run.Session == head.Session && (isBusy || time.Since(r.Run.Created) < f.OlderThan) {
			return false
		}
	}
	return true
}

func (s *store) Head(_ context.Context, name, _ string) (*session.Head, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	stored, known := s.Sessions[name]
	if !known {
		return nil, session.ErrNotFound
	}
	stored.Head.Waiting = nil
	return &stored.Head, nil
}

// matches reports whether a field of a filter is unset, or has the value.
func matches[T comparable](field, value T) bool {
	var unset T
	return field == unset || field == value
}

// first returns up to limit items. A limit of 0 is none.
func first[T any](items []T, limit int) []T {
	if limit > 0 && len(items) > limit {
		return items[:limit]
	}
	return items
}

func (s *store) Runs(_ context.Context, f session.RunFilter) ([]session.Run, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var runs []session.Run
	for _, r := range s.AllRuns {
		run := r.Run
		run.Held = r.Lease.After(time.Now())
		run.Events = len(r.Records)
		isOpen := run.Ended.IsZero()
		isDue := !isOpen && run.Announce && !r.Due.After(time.Now())
		if matches(f.ID, run.ID) && matches(f.Session, run.Session) && matches(f.Spec, run.Spec) && matches(f.Key, run.Key) &&
			matches(f.Status, run.Status) && matches(f.Open, isOpen) && matches(f.Due, isDue) && (f.Before == 0 || run.Number < f.Before) {
			runs = append(runs, run)
		}
	}
	slices.SortFunc(runs, func(a, b session.Run) int { return cmp.Compare(b.Number, a.Number) })
	return first(runs, f.Limit), nil
}

func (s *store) Events(_ context.Context, run string, after, limit int) ([]session.Record, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	records := slices.Clone(s.AllRuns[run].Records)
	records = slices.DeleteFunc(records, func(r session.Record) bool { return r.Seq <= after })
	return first(records, limit), nil
}

func (s *store) Pending(_ context.Context, f session.PendingFilter) ([]session.Pending, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var calls []session.Pending
	for name, stored := range s.Sessions {
		for i, call := range stored.Head.Waiting {
			call.Cursor = fmt.Sprintf("%020d %s %06d", call.Since.UnixNano(), name, i)
			if stored.Head.OpenRun == "" && selects(f, call) {
				calls = append(calls, call)
			}
		}
	}
	slices.SortFunc(calls, func(a, b session.Pending) int { return cmp.Compare(a.Cursor, b.Cursor) })
	return first(calls, f.Limit), nil
}

func selects(f session.PendingFilter, call session.Pending) bool {
	for key, value := range f.Context {
		if call.Context[key] != value {
			return false
		}
	}
	isOldEnough := f.SinceBefore.IsZero() || call.Since.Before(f.SinceBefore)
	expiresInTime := f.ExpiresBefore.IsZero() || !call.ExpiresAt.IsZero() && call.ExpiresAt.Before(f.ExpiresBefore)
	return matches(f.Session, call.Session) && matches(f.Spec, call.Spec) && call.Cursor > f.After && isOldEnough && expiresInTime
}

func (s *store) File(_ context.Context, run, name string) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, known := s.AllRuns[run].Files[name]
	if !known {
		return nil, session.ErrNotFound
	}
	return data, nil
}
