package storetest

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// opening checks that Begin stores a run as it was given, held and with the fence 1, and makes
// it the session's open run. A name may hold any punctuation. The step End stores the status,
// the usage and the head, and leaves the session with no open run.
func (s suite) opening() {
	const name = `it's "a"; name % ../é`
	_, err := s.store.Head(s.Context(), name, "")
	s.wantError(err, session.ErrNotFound)
	o := opening("r", name, nil)
	o.Run.Key = "key"
	o.Run.Digest = "digest"
	o.Run.SpecPath = "spec.yaml"
	o.Run.File = "s.json"
	s.begin(o)
	got := s.run("r")
	want := o.Run
	want.Held = true
	want.Fence = 1
	s.equal("the run", got, want, cmpopts.IgnoreFields(got, "Created", "Number"))
	s.equal("its time", got.Created, time.Now(), cmpopts.EquateApproxTime(time.Hour))
	s.equal("the open run", s.head(name).OpenRun, "r")

	usage := llm.Usage{Requests: 2, InputTokens: 30}
	s.write(session.Commit{Run: "r", Fence: 1, Step: session.End, Status: runner.Failed, Usage: usage, Head: head(name, 1, "r"), Events: records(1, 3)})
	got = s.run("r")
	s.equal("the end", []any{got.Status, got.Usage, got.Held, got.Events, got.Ended.IsZero()}, []any{runner.Failed, usage, false, 3, false})
	s.equal("the head", s.head(name), head(name, 1, "r"))
}

// expectations checks that Begin fails with ErrConflict, and stores nothing, unless the session
// is just as Opening.Seen says, has no open run, and the run's id and key are new. It also
// checks that Opening.Adopt replaces the head.
func (s suite) expectations() {
	first := opening("r1", "s", nil)
	first.Run.Key = "key"
	seen := s.complete(first, head("s", 1, "r1"))
	reused := opening("r2", "other", nil)
	reused.Run.Key = "key"
	// In order: the session is expected to be unknown, to have another revision, and to have
	// another last run; an unknown session is expected to exist; the id is taken; the key is
	// taken.
	for _, o := range []*session.Opening{
		opening("r2", "s", nil), opening("r2", "s", head("s", 0, "")), opening("r2", "s", head("s", 1, "elsewhere")),
		opening("r2", "other", head("other", 0, "")), opening("r1", "s", seen), reused,
	} {
		s.wantError(s.store.Begin(s.Context(), o), session.ErrConflict)
	}
	_, err := s.store.Head(s.Context(), "other", "")
	s.wantError(err, session.ErrNotFound)

	adopting := opening("r2", "s", seen)
	adopting.Adopt = head("s", 5, "elsewhere")
	s.begin(adopting)
	got := s.head("s")
	s.equal("the adopted head", []any{got.Revision, got.LastRun, got.OpenRun}, []any{5, "elsewhere", "r2"})
	s.wantError(s.store.Begin(s.Context(), opening("r3", "s", got)), session.ErrConflict)
}

// race expects exactly one of many tries at once to win.
func (s suite) race(try func(i int) (won bool, err error)) {
	s.Helper()
	var winners atomic.Int64
	var all sync.WaitGroup
	for i := range 16 {
		all.Go(func() {
			if won, err := try(i); err != nil && !errors.Is(err, session.ErrConflict) {
				s.Error(err)
			} else if won {
				winners.Add(1)
			}
		})
	}
	all.Wait()
	s.equal("the winners", winners.Load(), int64(1))
}

// racingOpenings checks that Begin tests its conditions and writes in one atomic step. The
// openings race for a new session, for a known one, and for one key in different sessions.
func (s suite) racingOpenings() {
	seen := s.complete(opening("r", "known", nil), head("known", 1, "r"))
	for _, open := range []func(id string) *session.Opening{
		func(id string) *session.Opening { return opening("a"+id, "new", nil) },
		func(id string) *session.Opening { return opening("b"+id, "known", seen) },
		func(id string) *session.Opening {
			o := opening("c"+id, id, nil)
			o.Run.Key = "key"
			return o
		},
	} {
		s.race(func(i int) (bool, error) {
			err := s.store.Begin(s.Context(), open(fmt.Sprint(i)))
			return err == nil, err
		})
	}
}

// racingTakeovers checks that of many takeovers with the same fence, all but one are Lost.
func (s suite) racingTakeovers() {
	s.begin(opening("r", "s", nil))
	s.race(func(int) (bool, error) {
		replies, err := s.store.Write(s.Context(), session.Commit{Run: "r", Fence: 1, Step: session.TakeOver, Lease: time.Hour})
		return err == nil && !replies[0].Lost, err
	})
}

// fencing checks that a takeover raises the fence, and that a commit with the old one changes
// nothing, whatever its step. Such a commit is Lost, which is no error, and does not keep the
// other commits of a Write from being applied. Once a run has ended, every commit is Lost.
func (s suite) fencing() {
	s.begin(opening("r", "s", nil))
	s.write(session.Commit{Run: "r", Fence: 1, Step: session.TakeOver, Lease: time.Hour, Owner: "second", File: "s.json"})
	before := s.run("r")
	s.equal("the takeover", []any{before.Fence, before.Owner, before.File}, []any{2, "second", "s.json"})
	for step := session.Keep; step <= session.Forget; step++ {
		stale := session.Commit{Run: "r", Fence: 1, Step: step, Owner: "first", Events: records(1, 1), Status: runner.Failed, Head: head("s", 1, "r")}
		s.equal("the reply", s.write(stale), session.Reply{Lost: true})
	}
	s.equal("the run", s.run("r"), before)
	s.equal("the revision", s.head("s").Revision, 0)

	replies, err := s.store.Write(s.Context(), session.Commit{Run: "none", Fence: 1},
		session.Commit{Run: "r", Fence: 2, Step: session.End, Status: runner.Cancelled, Events: records(1, 1)})
	s.check(err)
	s.equal("the replies to two commits", replies, []session.Reply{{Lost: true}, {}})
	s.equal("the head after an end without one", s.head("s"), head("s", 0, ""))
	for fence := 2; fence <= 3; fence++ {
		s.equal("the reply after the end", s.write(session.Commit{Run: "r", Fence: fence, Events: records(2, 2)}), session.Reply{Lost: true})
	}
}

// atomicity checks that a commit with a repeated Seq fails, and that none of it is stored: not
// its earlier events, its status or its head.
func (s suite) atomicity() {
	s.begin(opening("r", "s", nil))
	twice := append(records(1, 2), records(2, 2)...)
	_, err := s.store.Write(s.Context(), session.Commit{Run: "r", Fence: 1, Step: session.End, Status: runner.Failed, Head: head("s", 1, "r"), Events: twice})
	got := s.run("r")
	s.equal("after an event that came twice", []any{err != nil, got.Events, got.Status, s.head("s").Revision}, []any{true, 0, runner.Running, 0})
}

// leases checks that a run is no longer Held once its lease has run out, and that its owner can
// still renew the lease if nobody has taken the run over. A commit with no Lease leaves the
// lease alone. Release ends it and raises the fence, and the run stays running.
func (s suite) leases() {
	o := opening("r", "s", nil)
	o.Lease = time.Millisecond
	s.begin(o)
	for deadline := time.Now().Add(10 * time.Second); s.run("r").Held && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	s.equal("held, once its lease has run out", s.run("r").Held, false)
	s.write(session.Commit{Run: "r", Fence: 1, Lease: time.Hour})
	s.write(session.Commit{Run: "r", Fence: 1, Owner: "again", Events: records(1, 1)})
	s.equal("held, after a renewal", s.run("r").Held, true)
	s.write(session.Commit{Run: "r", Fence: 1, Step: session.Release})
	got := s.run("r")
	s.equal("after a release", []any{got.Held, got.Fence, got.Status, got.Owner}, []any{false, 2, runner.Running, "again"})
}

// queue checks that a queued run keeps its status and its Request through a takeover, so that
// another worker can start it if this one dies. Its first event makes it running and drops the
// Request.
func (s suite) queue() {
	o := opening("r", "s", nil)
	o.Lease = 0
	o.Run.Status = session.Queued
	o.Run.Request = []byte(`{"prompt":"Hi"}`)
	s.begin(o)
	s.equal("held, while it is queued", s.run("r").Held, false)
	s.write(session.Commit{Run: "r", Fence: 1, Step: session.TakeOver, Lease: time.Hour})
	got := s.run("r")
	s.equal("once it is claimed", []any{got.Status, got.Request, got.Held}, []any{session.Queued, o.Run.Request, true})
	s.write(session.Commit{Run: "r", Fence: 2, Events: records(1, 1)})
	got = s.run("r")
	s.equal("after an event", []any{got.Status, got.Request}, []any{runner.Running, []byte{}})
}

// discarding checks the steps that undo a Begin. Forget removes the run and the session that it
// added, so both names can be used again. Discard removes only the run. A run that has events is
// not removed: the commit is Lost.
func (s suite) discarding() {
	s.begin(opening("r1", "s", nil))
	s.write(session.Commit{Run: "r1", Fence: 1, Step: session.Forget})
	_, err := s.store.Head(s.Context(), "s", "")
	s.wantError(err, session.ErrNotFound)

	seen := s.complete(opening("r1", "s", nil), head("s", 1, "r1"))
	s.begin(opening("r2", "s", seen))
	s.write(session.Commit{Run: "r2", Fence: 1, Step: session.Discard})
	s.equal("the head", s.head("s"), seen)
	s.equal("the runs", s.ids(session.RunFilter{}), []string{"r1"})

	s.begin(opening("r3", "s", seen))
	s.write(session.Commit{Run: "r3", Fence: 1, Events: records(1, 1)})
	s.equal("the reply once there are events", s.write(session.Commit{Run: "r3", Fence: 1, Step: session.Discard}).Lost, true)
	s.equal("the events", s.run("r3").Events, 1)
}

// signals checks that a cancel and steering need no fence, and are in every later reply, even to
// a new owner. Steering keeps its order and its bytes. A run that has ended refuses both with
// ErrConflict, but still takes Copied.
func (s suite) signals() {
	s.wantError(s.store.Signal(s.Context(), "r", session.Signal{Cancel: true}), session.ErrNotFound)
	o := opening("r", "s", nil)
	o.Run.File = "s.json"
	s.begin(o)
	for _, signal := range []session.Signal{{Steer: "one,\n\"x\"\x00"}, {Cancel: true}, {Steer: "two"}} {
		s.check(s.store.Signal(s.Context(), "r", signal))
	}
	want := session.Reply{Cancel: true, Steering: []string{"one,\n\"x\"\x00", "two"}}
	s.equal("the reply", s.write(session.Commit{Run: "r", Fence: 1, Step: session.TakeOver}), want)
	s.equal("the next reply", s.write(session.Commit{Run: "r", Fence: 2, Step: session.End, Status: runner.Cancelled}), want)
	s.wantError(s.store.Signal(s.Context(), "r", session.Signal{Cancel: true}), session.ErrConflict)
	s.wantError(s.store.Signal(s.Context(), "r", session.Signal{Steer: "late"}), session.ErrConflict)
	s.equal("the file", s.run("r").File, "s.json")
	s.check(s.store.Signal(s.Context(), "r", session.Signal{Copied: true}))
	s.equal("the file once it is copied", s.run("r").File, "")
}
