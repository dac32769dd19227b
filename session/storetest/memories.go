package storetest

import (
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// A memorySuite is one subtest of a store that keeps memories.
type memorySuite struct {
	suite
	memories runner.MemoryStore
}

// roomy is a limit that no test reaches.
const roomy = 1000

func runMemories(t *testing.T, open func(t *testing.T) session.Store) {
	for _, test := range []struct {
		name string
		run  func(memorySuite)
	}{
		{"they are read back in the order of saving", memorySuite.order},
		{"an id is stored once", memorySuite.repeats},
		{"a key reaches only its own", memorySuite.keys},
		{"a full key takes no more", memorySuite.limit},
		{"saves that overlap lose nothing", memorySuite.racingSaves},
		{"saves that overlap keep to the limit", memorySuite.racingForRoom},
		{"pruning leaves them", memorySuite.outlivePruning},
	} {
		t.Run(test.name, func(t *testing.T) {
			store := open(t)
			memories, ok := store.(runner.MemoryStore)
			if !ok {
				t.Skip("the store is no runner.MemoryStore, so a spec with a memory layer cannot run on it")
			}
			test.run(memorySuite{suite{t, store}, memories})
		})
	}
}

// note returns a memory whose text has characters that a store might fail to keep.
func note(id string) runner.Memory {
	return runner.Memory{ID: id, Text: id + " \x00 é\n'", Saved: time.Unix(1700000000, 5), Session: "s", RunID: "r"}
}

func (s memorySuite) save(key string, ids ...string) {
	s.Helper()
	for _, id := range ids {
		s.check(s.memories.SaveMemory(s.Context(), key, note(id), roomy))
	}
}

func (s memorySuite) list(key string) []runner.Memory {
	s.Helper()
	memories, err := s.memories.Memories(s.Context(), key)
	s.check(err)
	return memories
}

// holds expects a key to have exactly the memories with these ids, in this order.
func (s memorySuite) holds(key string, ids ...string) {
	s.Helper()
	var want []runner.Memory
	for _, id := range ids {
		want = append(want, note(id))
	}
	s.equal("the memories of "+key, s.list(key), want)
}

func (s memorySuite) forget(key, id string) bool {
	s.Helper()
	found, err := s.memories.ForgetMemory(s.Context(), key, id)
	s.check(err)
	return found
}

// saveAtOnce saves each id under the key "k" in a goroutine of its own, and returns
// how many found the key full.
func (s memorySuite) saveAtOnce(ids []string, limit int) (refused int) {
	s.Helper()
	errs := make([]error, len(ids))
	var saving sync.WaitGroup
	for i, id := range ids {
		saving.Go(func() { errs[i] = s.memories.SaveMemory(s.Context(), "k", note(id), limit) })
	}
	saving.Wait()
	for _, err := range errs {
		if errors.Is(err, runner.ErrMemoryFull) {
			refused++
		} else {
			s.check(err)
		}
	}
	return refused
}

func numbered(count int) (ids []string) {
	for i := range count {
		ids = append(ids, fmt.Sprint("m", i))
	}
	return ids
}

func (s memorySuite) order() {
	s.holds("k")
	s.save("k", "c", "a", "d")
	s.equal("the first forgetting", s.forget("k", "c"), true)
	s.equal("the second forgetting", s.forget("k", "c"), false)
	s.save("k", "b")
	s.holds("k", "a", "d", "b")
}

// repeats checks that saving an id again succeeds and changes nothing, so that a call which is
// run again after a crash saves its memory once.
func (s memorySuite) repeats() {
	s.save("k", "a", "b")
	again := runner.Memory{ID: "a", Text: "other", Saved: time.Now(), Session: "s", RunID: "later"}
	s.check(s.memories.SaveMemory(s.Context(), "k", again, roomy))
	s.holds("k", "a", "b")
}

// keys checks that keys are compared byte by byte. Case, spaces, accents and SQL's wildcards all
// make another key.
func (s memorySuite) keys() {
	others := []string{"Ann", "ann ", "ann/x", "an%", "an_", "änn"}
	s.save("ann", "same", "own")
	for _, key := range others {
		s.save(key, "same")
		s.equal("forgetting another key's", s.forget(key, "own"), false)
		s.holds(key, "same")
	}
	s.equal("forgetting its own", s.forget("Ann", "same"), true)
	for _, key := range others[1:] {
		count, err := s.memories.ClearMemories(s.Context(), key)
		s.check(err)
		s.equal("the number cleared", count, 1)
		s.holds(key)
	}
	s.holds("ann", "same", "own")
}

func (s memorySuite) limit() {
	s.save("k", "a", "b")
	s.wantError(s.memories.SaveMemory(s.Context(), "k", note("c"), 2), runner.ErrMemoryFull)
	s.check(s.memories.SaveMemory(s.Context(), "k", note("b"), 2)) // a repeat needs no room
	s.check(s.memories.SaveMemory(s.Context(), "other", note("c"), 2))
	s.forget("k", "a")
	s.check(s.memories.SaveMemory(s.Context(), "k", note("d"), 2))
	s.holds("k", "b", "d")
}

func (s memorySuite) racingSaves() {
	ids := numbered(12)
	s.equal("the number refused", s.saveAtOnce(append(ids, ids...), roomy), 0)
	s.equal("the number kept", len(s.list("k")), len(ids))
	for _, id := range ids {
		s.equal("whether it has "+id, s.forget("k", id), true)
	}
}

// racingForRoom checks that counting a key's memories and adding one are a single atomic step.
func (s memorySuite) racingForRoom() {
	s.equal("the number refused", s.saveAtOnce(numbered(16), 5), 11)
	s.equal("the number kept", len(s.list("k")), 5)
}

func (s memorySuite) outlivePruning() {
	s.complete(opening("r", "s", nil), head("s", 1, "r"))
	s.save("k", "a")
	pruned, err := s.store.Prune(s.Context(), session.PruneFilter{}, 10)
	s.check(err)
	s.equal("the number of sessions pruned", len(pruned), 1)
	s.holds("k", "a")
}
