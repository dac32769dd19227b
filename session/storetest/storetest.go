// Package storetest checks an implementation of [session.Store].
package storetest

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// Run tests a kind of store, in a subtest for each part of the contract. Each
// subtest calls open, which must return an empty store. Run does not close it.
func Run(t *testing.T, open func(t *testing.T) session.Store) {
	for _, test := range []struct {
		name string
		run  func(suite)
	}{
		{"a run is read back as it was opened", suite.opening},
		{"an opening needs the session as it was seen", suite.expectations},
		{"one of many openings wins", suite.racingOpenings},
		{"one of many takeovers wins", suite.racingTakeovers},
		{"an old fence writes nothing", suite.fencing},
		{"a commit is whole or absent", suite.atomicity},
		{"a lease lapses unless it is renewed", suite.leases},
		{"a queued run starts with its first event", suite.queue},
		{"a run with no events can be removed", suite.discarding},
		{"signals reach the owner", suite.signals},
		{"events are paged", suite.events},
		{"events are selected by type and size", suite.selectedEvents},
		{"files are kept", suite.files},
		{"parts replace those that follow", suite.parts},
		{"runs are filtered and paged", suite.listing},
		{"waiting calls are filtered and paged", suite.pending},
		{"pruning leaves a tombstone", suite.pruning},
		{"messages are kept until a commit delivers them", suite.messages},
		{"a posting needs a new key and an open run", suite.postingConditions},
		{"a full mailbox still takes answers", suite.fullMailbox},
		{"sessions are unread until their messages are taken or marked", suite.unreadSessions},
		{"messages go only when their session is pruned", suite.removingMail},
		{"messages that race are all counted", suite.racingMessages},
		{"an answer needs a call that waits and has no decision", suite.answers},
		{"a run's decisions go if it changes nothing", suite.decisionsOfRuns},
		{"one of many answers wins", suite.racingAnswers},
		{"calls are listed and changed during a run", suite.waitingDuringRuns},
		{"runs and calls are listed, and sessions pruned, by scope", suite.scopes},
		{"the first who cancels a run is kept", suite.cancellers},
		{"a schedule is saved over its previous version", suite.schedules},
		{"a tick and its run are stored together", suite.ticks},
		{"one of many runs of a tick wins", suite.racingTicks},
		{"deleting leaves only a mark", suite.deleting},
		{"a deletion needs the session as it was seen", suite.deletionConditions},
		{"a tombstone is deleted under its session's mark", suite.deletingTombstones},
		{"a deletion or a claim wins, and never both", suite.racingDeletions},
		{"a deleted name leaves schedules and memories", suite.deletedNames},
		{"memories are deleted by a whole value of their context", suite.deletingMemories},
		{"the contexts of runs are listed", suite.contexts},
		{"usage is totalled by tenant, spec, day and currency", suite.usage},
		{"removing sessions at once changes no total", suite.keptUsage},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(suite{t, open(t)}) })
	}
	t.Run("memories", func(t *testing.T) { runMemories(t, open) })
}

// A suite is one subtest, with its store. The runs of most tests have the id "r",
// and their sessions the name "s".
type suite struct {
	*testing.T
	store session.Store
}

func (s suite) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s suite) wantError(err, want error) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Errorf("got the error %v, want %v", err, want)
	}
}

func (s suite) equal(what string, got, want any, options ...cmp.Option) {
	s.Helper()
	if diff := cmp.Diff(want, got, append(options, cmpopts.EquateEmpty())...); diff != "" {
		s.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func head(name string, revision int, lastRun string) *session.Head {
	return &session.Head{Session: name, Revision: revision, LastRun: lastRun, State: []byte(`{"of":"` + lastRun + `"}`)}
}

// opening returns the opening of a run with an hour's lease. The run continues
// the head seen, or starts the session if that is nil.
func opening(run, name string, seen *session.Head) *session.Opening {
	o := &session.Opening{Run: session.Run{ID: run, Session: name, Spec: "spec", Status: runner.Running, Owner: "first"}, Lease: time.Hour, Seen: seen}
	if seen == nil {
		o.Adopt = head(name, 0, "")
	}
	return o
}

// records returns events with the seqs from and to, and all between them.
func records(from, to int) (all []session.Record) {
	for seq := from; seq <= to; seq++ {
		all = append(all, session.Record{Seq: seq, Time: time.Unix(1700000000, int64(seq)), Type: "warning", Data: []byte(`{"message":"\u0000 é"}`)})
	}
	return all
}

func (s suite) begin(o *session.Opening) {
	s.Helper()
	s.check(s.store.Begin(s.Context(), o))
}

func (s suite) write(c session.Commit) session.Reply {
	s.Helper()
	replies, err := s.store.Write(s.Context(), c)
	s.check(err)
	return replies[0]
}

// complete begins a run and ends it with the head next, which it returns.
func (s suite) complete(o *session.Opening, next *session.Head) *session.Head {
	s.Helper()
	s.begin(o)
	s.equal("the reply", s.write(session.Commit{
		Run: o.Run.ID, Fence: 1, Step: session.End, Status: runner.Succeeded, Head: next, Events: records(1, 2),
	}), session.Reply{})
	return next
}

func (s suite) head(name string) *session.Head {
	s.Helper()
	found, err := s.store.Head(s.Context(), name, "")
	s.check(err)
	return found
}

func (s suite) run(id string) session.Run {
	s.Helper()
	runs, err := s.store.Runs(s.Context(), session.RunFilter{ID: id})
	s.check(err)
	if len(runs) != 1 {
		s.Fatalf("%d runs have the id %s", len(runs), id)
	}
	return runs[0]
}

// ids returns the ids of the runs that f selects.
func (s suite) ids(f session.RunFilter) (ids []string) {
	s.Helper()
	runs, err := s.store.Runs(s.Context(), f)
	s.check(err)
	for _, run := range runs {
		ids = append(ids, run.ID)
	}
	return ids
}
