package storetest

import (
	"errors"
	"fmt"
	"sync"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// deleteStore returns the store, and skips the test if that cannot delete.
func (s suite) deleteStore() session.DeleteStore {
	store, ok := s.store.(session.DeleteStore)
	if !ok {
		s.Skip("the store is not a DeleteStore")
	}
	return store
}

// memoryStore returns the store, and skips the test if that keeps no memories.
func (s suite) memoryStore() runner.MemoryStore {
	store, ok := s.store.(runner.MemoryStore)
	if !ok {
		s.Skip("the store is not a MemoryStore")
	}
	return store
}

// started makes a session with a uid and one run that has ended, and returns its head.
func (s suite) started(name, uid string) *session.Head {
	s.Helper()
	next := head(name, 1, "run of "+uid)
	next.State = fmt.Appendf(nil, `{"uid":%q}`, uid)
	return s.complete(opening(next.LastRun, name, nil), next)
}

// delete removes a session that has no open run.
func (s suite) delete(name string) *session.Head {
	s.Helper()
	last, err := s.deleteStore().Delete(s.Context(), session.Deletion{Session: name, Mark: session.DeletionMarkOf(s.head(name))})
	s.check(err)
	s.check(s.deleteStore().Scrub(s.Context()))
	return last
}

// marked gives an opening the deletion mark of the session was, beside one that matches nothing.
// Begin must then fail if that session has been deleted.
func marked(o *session.Opening, was *session.Head) *session.Opening {
	o.DeletionMarks = []string{"another", session.DeletionMarkOf(was)}
	return o
}

// deleting checks that Delete returns the last head, and removes the session with its runs,
// files and waiting calls, and nothing of another session. Only its mark stays. Whatever carries
// that mark then fails with ErrDeleted, also where it would otherwise be a conflict.
func (s suite) deleting() {
	store := s.deleteStore()
	s.suspend(waiting("other", "c", 0, nil))
	old := s.started("s", "old")
	o := opening("r", "s", old)
	o.Run.Key = "key"
	o.Run.Announce = true
	s.begin(o)
	next := *old
	next.Revision = 2
	next.LastRun = "r"
	next.Waiting = []session.Pending{waiting("s", "c", 0, map[string]string{"user": "ann"})}
	s.write(session.Commit{Run: "r", Fence: 1, Step: session.End, Status: runner.Suspended, Head: &next, Events: records(1, 2), Files: map[string][]byte{"f": {1}}})

	s.equal("the state that was", s.delete("s").State, old.State)
	_, err := store.Head(s.Context(), "s", "")
	s.wantError(err, session.ErrNotFound)
	_, err = store.File(s.Context(), "r", "f")
	s.wantError(err, session.ErrNotFound)
	s.equal("the runs", s.ids(session.RunFilter{}), []string{"other"})
	calls, err := store.Pending(s.Context(), session.PendingFilter{})
	s.check(err)
	s.equal("how many calls wait", len(calls), 1)

	s.check(store.CheckDeletionMarks(s.Context(), []string{"another"}))
	s.wantError(store.CheckDeletionMarks(s.Context(), []string{"another", session.DeletionMarkOf(old)}), session.ErrDeleted)
	s.wantError(store.Begin(s.Context(), marked(opening("adopting", "s", nil), old)), session.ErrDeleted)
	s.wantError(store.Begin(s.Context(), marked(opening("late", "s", &next), old)), session.ErrDeleted)

	// The name and the key are free. What is meant for the old session does not reach the new.
	fresh := s.started("s", "new")
	s.wantError(store.Begin(s.Context(), marked(opening("late", "s", fresh), old)), session.ErrDeleted)
	o = marked(opening("r2", "s", fresh), fresh)
	o.Run.Key = "key"
	s.begin(o)
	if _, ok := s.store.(session.MailboxStore); ok {
		late := posting("s", "x")
		late.DeletionMark = session.DeletionMarkOf(old)
		s.refusePost(late, session.ErrDeleted)
	}
}

// deletionConditions checks that Delete fails with ErrConflict unless the mark, the open run and
// that run's fence are all as the Deletion says. After a deletion, the commits of the run's
// owner are Lost.
func (s suite) deletionConditions() {
	store := s.deleteStore()
	seen := s.started("s", "u")
	mark := session.DeletionMarkOf(seen)
	s.begin(opening("r", "s", seen))
	s.started("idle", "v")
	for d, want := range map[session.Deletion]error{
		{Session: "unknown", Mark: mark}:                        session.ErrNotFound,
		{Session: "idle", Mark: mark}:                           session.ErrConflict,
		{Session: "s", Mark: mark}:                              session.ErrConflict,
		{Session: "s", Mark: mark, OpenRun: "r", Fence: 2}:      session.ErrConflict,
		{Session: "s", Mark: mark, OpenRun: "other", Fence: 1}:  session.ErrConflict,
		{Session: "s", Mark: "another", OpenRun: "r", Fence: 1}: session.ErrConflict,
	} {
		_, err := store.Delete(s.Context(), d)
		s.wantError(err, want)
	}
	_, err := store.Delete(s.Context(), session.Deletion{Session: "s", Mark: mark, OpenRun: "r", Fence: 1})
	s.check(err)
	s.equal("the reply to its owner", s.write(session.Commit{Run: "r", Fence: 1, Events: records(1, 1)}), session.Reply{Lost: true})
}

// deletingTombstones checks that the store remembers a session's mark when it prunes it.
// Deleting the tombstone must leave that mark, and not one made from the tombstone, which has no
// state and so no uid.
func (s suite) deletingTombstones() {
	store := s.deleteStore()
	old := s.started("s", "u")
	s.prune(session.PruneFilter{}, 10, "s")
	tombstone := s.head("s")
	s.delete("s")
	s.wantError(store.Begin(s.Context(), marked(opening("r", "s", nil), old)), session.ErrDeleted)
	s.begin(marked(opening("r", "s", nil), tombstone))
}

// racingDeletions checks that when Begin and Delete race for a session, exactly one succeeds,
// and the other's error says why it failed.
func (s suite) racingDeletions() {
	store := s.deleteStore()
	for i := range 20 {
		name := fmt.Sprint("s", i)
		seen := s.started(name, name)
		var claimErr, deleteErr error
		var both sync.WaitGroup
		both.Go(func() { claimErr = store.Begin(s.Context(), marked(opening(name, name, seen), seen)) })
		both.Go(func() {
			_, deleteErr = store.Delete(s.Context(), session.Deletion{Session: name, Mark: session.DeletionMarkOf(seen)})
		})
		both.Wait()
		claimWon := claimErr == nil && errors.Is(deleteErr, session.ErrConflict)
		deletionWon := deleteErr == nil && errors.Is(claimErr, session.ErrDeleted)
		if !claimWon && !deletionWon {
			s.Fatalf("the claim got %v, and the deletion %v", claimErr, deleteErr)
		}
	}
}

// deletedNames checks that Delete also takes the session's name out of schedules and memories. A
// schedule that changes gets a new version. A memory stays, and loses its Session and RunID,
// unless it belongs to another tenant, whose session only has the same name.
func (s suite) deletedNames() {
	s.deleteStore()
	memories := s.memoryStore()
	s.started("s", "u")
	for _, saved := range []session.ScheduleState{
		{Spec: "a", Version: 1, LastRun: "r", LastSession: "s", SkipReason: "it was missed"},
		{Spec: "b", Version: 1, LastRun: "r2", LastSession: "s2", SkipReason: `the session "s" is busy`},
		{Spec: "c", Version: 1, SkipReason: `the session "s2" is busy`},
	} {
		s.check(s.scheduleStore().SaveSchedule(s.Context(), saved))
	}
	sources := map[string]string{"key": "", session.StoredName("acme", "key"): "sr"} // after the deletion
	for key := range sources {
		s.check(memories.SaveMemory(s.Context(), key, runner.Memory{ID: "m", Text: "Tea.", Session: "s", RunID: "r"}, 10))
	}
	s.delete("s")

	after := s.storedSchedules()
	s.equal("the schedule of its tick", after[0], session.ScheduleState{Spec: "a", Version: 2, SkipReason: "it was missed"})
	if after[1].Version != 2 || after[1].LastSession != "s2" || after[1].SkipReason == `the session "s" is busy` {
		s.Errorf("the schedule that it held up is %+v", after[1])
	}
	s.equal("another schedule", after[2], session.ScheduleState{Spec: "c", Version: 1, SkipReason: `the session "s2" is busy`})
	for key, want := range sources {
		left, err := memories.Memories(s.Context(), key)
		s.check(err)
		s.equal(fmt.Sprintf("the source under %q", key), left[0].Session+left[0].RunID, want)
	}
}

// deletingMemories checks that DeleteMemories matches a whole value under the given key of a
// memory's Context, never a part or a pattern, and stays within one tenant.
func (s suite) deletingMemories() {
	store := s.deleteStore()
	memories := s.memoryStore()
	tests := []struct {
		key     string
		context map[string]string
		left    int
	}{
		{"ann", map[string]string{"user": "ann"}, 0},
		{"shop/ann", map[string]string{"org": "shop", "user": "ann"}, 0},
		{"joanna", map[string]string{"user": "joanna"}, 1},
		{"ann/bob", map[string]string{"org": "ann", "user": "bob"}, 1},
		{"everyone", nil, 1},
		{session.StoredName("acme", "ann"), map[string]string{"user": "ann"}, 1},
	}
	for _, test := range tests {
		s.check(memories.SaveMemory(s.Context(), test.key, runner.Memory{ID: "m", Text: "Tea.", Context: test.context}, 10))
	}
	for value, want := range map[string]int{"%": 0, "an": 0, "ann": 2} {
		count, err := store.DeleteMemories(s.Context(), "", "user", value)
		s.check(err)
		s.equal("how many go with "+value, count, want)
	}
	for _, test := range tests {
		left, err := memories.Memories(s.Context(), test.key)
		s.check(err)
		s.equal("how many are left under "+test.key, len(left), test.left)
	}
	count, err := store.DeleteMemories(s.Context(), "acme", "user", "ann")
	s.check(err)
	s.equal("how many of the tenant's go", count, 1)
}

// contexts checks that Contexts takes a run's context from its first event, or from its Request
// while it is queued, and keeps large numbers exact. A running run with no event is left out.
func (s suite) contexts() {
	store := s.deleteStore()
	s.begin(opening("unstarted", "a", nil))
	s.begin(opening("started", "b", nil))
	events := records(1, 2)
	events[0].Data = []byte(`{"prompt":"\u0000","context":{"n":12345678901234567890}}`)
	s.write(session.Commit{Run: "started", Fence: 1, Events: events})
	s.started("c", "u")
	queued := opening("queued", "d", nil)
	queued.Run.Status = session.Queued
	queued.Run.Request = []byte(`{"start":{},"context":{"user":"ann"}}`)
	queued.Lease = 0
	s.begin(queued)

	got := map[string]string{}
	s.check(store.Contexts(s.Context(), func(run session.RunContext) {
		got[run.Run] = fmt.Sprintf("%s %t %s", run.Session, run.Queued, run.Context)
	}))
	s.equal("the contexts", got, map[string]string{
		"started": `b false {"n":12345678901234567890}`, "run of u": "c false ", "queued": `d true {"user":"ann"}`,
	})
}
