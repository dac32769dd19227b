package storetest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// events checks that a run's events come back exactly as they were written, in order and without
// those of other runs, from any Seq and up to any limit.
func (s suite) events() {
	s.complete(opening("other", "other", nil), head("other", 1, "other"))
	s.begin(opening("r", "s", nil))
	all := records(1, 5)
	all[2].Path = []string{"call", "nested"}
	s.write(session.Commit{Run: "r", Fence: 1, Events: all[:2]})
	s.write(session.Commit{Run: "r", Fence: 1, Events: all[2:]})
	for _, page := range []struct{ after, limit, end int }{{0, 0, 5}, {1, 2, 3}, {3, 9, 5}, {5, 0, 5}} {
		got, err := s.store.Events(s.Context(), "r", page.after, page.limit)
		s.check(err)
		s.equal(fmt.Sprintf("the page %+v", page), got, all[page.after:page.end])
	}
}

// selectedEvents checks SelectEvents. MaxBytes bounds the sum of the selected events' Data, in
// bytes and not in characters. The first event is returned even if it is larger, so that a
// reader always gets further.
func (s suite) selectedEvents() {
	selector, ok := s.store.(session.EventStore)
	if !ok {
		s.Skip("the store is no session.EventStore, which is optional")
	}
	s.complete(opening("other", "other", nil), head("other", 1, "other"))
	s.begin(opening("r", "s", nil))
	all := records(1, 5)
	for i, size := range []int{10, 100, 10, 10, 10} {
		all[i].Data = bytes.Repeat([]byte("é"), size/2)
	}
	all[0].Type = "steered"
	all[3].Type = "steered"
	s.write(session.Commit{Run: "r", Fence: 1, Events: all})
	for _, test := range []struct {
		filter session.EventFilter
		want   []int
	}{
		{session.EventFilter{}, []int{1, 2, 3, 4, 5}},
		{session.EventFilter{MaxBytes: 109}, []int{1}},
		{session.EventFilter{MaxBytes: 110}, []int{1, 2}},
		{session.EventFilter{After: 1, MaxBytes: 50}, []int{2}},
		{session.EventFilter{After: 2, MaxBytes: 50, Limit: 2}, []int{3, 4}},
		{session.EventFilter{After: 5, MaxBytes: 50}, nil},
		{session.EventFilter{Type: "steered", MaxBytes: 20}, []int{1, 4}},
		{session.EventFilter{Type: "steered", After: 1, Limit: 1}, []int{4}},
	} {
		var want []session.Record
		for _, seq := range test.want {
			want = append(want, all[seq-1])
		}
		got, err := selector.SelectEvents(s.Context(), "r", test.filter)
		s.check(err)
		s.equal(fmt.Sprintf("the events of %+v", test.filter), got, want)
	}
}

// files checks that a file may hold any bytes or none, belongs to its run, and is replaced by a
// later one of the same name.
func (s suite) files() {
	s.begin(opening("r", "s", nil))
	s.write(session.Commit{Run: "r", Fence: 1, Files: map[string][]byte{"a": []byte("old"), "empty": {}}})
	s.write(session.Commit{Run: "r", Fence: 1, Files: map[string][]byte{"a": {0, 0xff}}})
	for name, want := range map[string][]byte{"a": {0, 0xff}, "empty": {}} {
		got, err := s.store.File(s.Context(), "r", name)
		s.check(err)
		s.equal(name, got, want)
	}
	_, err := s.store.File(s.Context(), "other", "a")
	s.wantError(err, session.ErrNotFound)
}

// parts checks that writing a head removes the stored parts whose From is at or after that of
// its first part, and keeps the earlier ones. Head must return them to a caller who knows only
// an earlier run.
func (s suite) parts() {
	var seen *session.Head
	for i, step := range []struct {
		from int
		want []int // the revisions that wrote the parts
	}{{0, []int{1}}, {4, []int{1, 2}}, {9, []int{1, 2, 3}}, {4, []int{1, 4}}, {2, []int{1, 5}}, {0, []int{6}}} {
		next := head("s", i+1, fmt.Sprint("r", i))
		next.Parts = []session.Part{{From: step.from, Messages: []byte{byte(i + 1)}}}
		seen = s.complete(opening(next.LastRun, "s", seen), next)
		stored, err := s.store.Head(s.Context(), "s", fmt.Sprint("r", i-1))
		s.check(err)
		var got []int
		for _, part := range stored.Parts {
			got = append(got, int(part.Messages[0]))
		}
		s.equal("the parts", got, step.want)
	}
}

// listing checks each field of a RunFilter. Runs come the newest first, and must match all the
// fields that are set.
func (s suite) listing() {
	seen := s.complete(opening("r1", "a", nil), head("a", 1, "r1"))
	s.begin(opening("r2", "a", seen))
	o := opening("r3", "b", nil)
	o.Run.Spec = "other"
	o.Run.Key = "key"
	o.Run.Status = session.Queued
	o.Lease = 0
	s.begin(o)
	for filter, want := range map[session.RunFilter][]string{
		{}:                                     {"r3", "r2", "r1"},
		{Limit: 2}:                             {"r3", "r2"},
		{Before: s.run("r2").Number}:           {"r1"},
		{Session: "a"}:                         {"r2", "r1"},
		{Spec: "other"}:                        {"r3"},
		{Key: "key"}:                           {"r3"},
		{Status: runner.Succeeded}:             {"r1"},
		{Status: runner.Running}:               {"r2"},
		{Open: true}:                           {"r3", "r2"},
		{Session: "a", Status: session.Queued}: {},
	} {
		s.equal(fmt.Sprintf("the runs for %+v", filter), s.ids(filter), want)
	}
}

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// waiting returns a call in the named session, which began to wait so many minutes after noon.
func waiting(name, id string, minute int, context map[string]string) session.Pending {
	return session.Pending{
		Session: name, Spec: "spec of " + name, RunID: name, Context: context,
		DeferredCall: runner.DeferredCall{
			ID: id, Name: "ship", Kind: "approval", Args: json.RawMessage(`{"n":12345678901234567890,"s":"<\u0000>"}`),
			Since: noon.Add(time.Duration(minute) * time.Minute),
		},
	}
}

// suspend makes a session in which calls wait.
func (s suite) suspend(calls ...session.Pending) *session.Head {
	name := calls[0].Session
	next := head(name, 1, name)
	next.Waiting = calls
	return s.complete(opening(name, name, nil), next)
}

// wantPending checks the calls that f selects, and returns them with their cursors.
func (s suite) wantPending(f session.PendingFilter, want ...session.Pending) []session.Pending {
	s.Helper()
	got, err := s.store.Pending(s.Context(), f)
	s.check(err)
	s.equal(fmt.Sprintf("the calls for %+v", f), got, want, cmpopts.IgnoreFields(session.Pending{}, "Cursor"))
	return got
}

// pending checks each field of a PendingFilter. Calls come the oldest first, and a cursor tells
// apart two that began to wait at the same time. A call must have every pair of the filter's
// Context. A session's calls are not listed while it has an open run, and the head that ends the
// run replaces them.
func (s suite) pending() {
	acme := map[string]string{"tenant": "acme", "user": "one"}
	a1 := waiting("a", "1", 1, acme)
	a2 := waiting("a", "2", 1, acme)
	a3 := waiting("a", "3", 4, acme)
	b := waiting("b", "1", 2, map[string]string{"tenant": "acme", "user": "two"})
	c := waiting("c", "1", 3, nil)
	b.ExpiresAt = noon.Add(time.Hour)
	c.ExpiresAt = noon.Add(3 * time.Hour)
	s.suspend(c)
	seen := s.suspend(a1, a2, a3)
	s.suspend(b)

	all := s.wantPending(session.PendingFilter{}, a1, a2, b, c, a3)
	if s.Failed() {
		return
	}
	s.wantPending(session.PendingFilter{After: all[0].Cursor, Limit: 2}, a2, b)
	s.wantPending(session.PendingFilter{Session: "a", Context: acme}, a1, a2, a3)
	s.wantPending(session.PendingFilter{Spec: "spec of c"}, c)
	s.wantPending(session.PendingFilter{Context: map[string]string{"tenant": "acme"}, After: all[1].Cursor}, b, a3)
	s.wantPending(session.PendingFilter{Context: b.Context}, b)
	s.wantPending(session.PendingFilter{Context: map[string]string{"user": "acme"}})
	s.wantPending(session.PendingFilter{SinceBefore: c.Since}, a1, a2, b)
	s.wantPending(session.PendingFilter{ExpiresBefore: noon.Add(2 * time.Hour)}, b)

	brief, err := s.store.Pending(s.Context(), session.PendingFilter{OnlyIDs: true})
	s.check(err)
	identify := cmp.Transformer("identify", func(call session.Pending) [2]string { return [2]string{call.ID, call.Cursor} })
	s.equal("the ids and the cursors", brief, all, identify)

	s.begin(opening("answer", "a", seen))
	s.wantPending(session.PendingFilter{}, b, c)
	next := head("a", 2, "answer")
	next.Waiting = []session.Pending{a2}
	s.write(session.Commit{Run: "answer", Fence: 1, Step: session.End, Status: runner.Suspended, Head: next})
	s.wantPending(session.PendingFilter{Context: acme}, a2)
}

// prune prunes the store, and checks which sessions that removed.
func (s suite) prune(f session.PruneFilter, limit int, want ...string) {
	s.Helper()
	heads, err := s.store.Prune(s.Context(), f, limit)
	s.check(err)
	var names []string
	for _, head := range heads {
		names = append(names, head.Session)
		s.equal("whether the state of "+head.Session+" is given", len(head.State) > 0, true)
	}
	s.equal(fmt.Sprintf("pruned for %+v", f), names, want, cmpopts.SortSlices(func(a, b string) bool { return a < b }))
}

// pruning checks which sessions Prune selects, the oldest first. It never selects one whose run
// is held or queued, and selects one with a waiting call or an interrupted run only with
// PruneFilter.Waiting. What is left is a tombstone, on which a run can begin only by adopting a
// head.
func (s suite) pruning() {
	s.begin(opening("done", "done", nil))
	last := head("done", 1, "done")
	last.Parts = []session.Part{{Messages: []byte("[]")}}
	s.write(session.Commit{Run: "done", Fence: 1, Step: session.End, Status: runner.Succeeded, Head: last, Events: records(1, 1), Files: map[string][]byte{"f": {1}}})
	s.suspend(waiting("waits", "1", 0, map[string]string{"tenant": "acme"}))
	s.begin(opening("held", "held", nil))
	time.Sleep(2 * time.Millisecond) // a store's clock may count milliseconds
	s.begin(opening("interrupted", "interrupted", nil))
	s.write(session.Commit{Run: "interrupted", Fence: 1, Step: session.Release})
	queued := opening("queued", "queued", nil)
	queued.Run.Status = session.Queued
	queued.Lease = 0
	s.begin(queued)

	s.prune(session.PruneFilter{OlderThan: time.Hour, Waiting: true}, 10)
	s.prune(session.PruneFilter{}, 10, "done")
	s.prune(session.PruneFilter{Waiting: true}, 1, "waits")
	s.prune(session.PruneFilter{Waiting: true}, 10, "interrupted")
	s.prune(session.PruneFilter{Waiting: true}, 10)
	s.equal("the runs", s.ids(session.RunFilter{}), []string{"queued", "held"})
	s.wantPending(session.PendingFilter{})
	_, err := s.store.File(s.Context(), "done", "f")
	s.wantError(err, session.ErrNotFound)
	for _, name := range []string{"done", "interrupted"} {
		s.equal("the tombstone", s.head(name), &session.Head{Session: name, Revision: 1, LastRun: name})
	}

	revival := opening("again", "done", last)
	s.wantError(s.store.Begin(s.Context(), revival), session.ErrConflict)
	revival.Adopt = last
	s.begin(revival)
	s.equal("the events of the new run", s.run("again").Events, 0)
}
