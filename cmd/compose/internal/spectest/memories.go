package spectest

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/compose/compose/runner"
)

// caseMemories is the [runner.MemoryStore] of one case, which ends with it. Every key
// starts with the case's own memories.
type caseMemories struct {
	first []runner.Memory

	mu    sync.Mutex
	byKey map[string][]runner.Memory
}

func newCaseMemories(texts []string) *caseMemories {
	s := &caseMemories{byKey: map[string][]runner.Memory{}}
	for i, text := range texts {
		s.first = append(s.first, runner.Memory{ID: fmt.Sprint("m-", i+1), Text: text})
	}
	return s
}

// copyOf returns a key's memories. The caller holds the lock.
func (s *caseMemories) copyOf(key string) []runner.Memory {
	memories, changed := s.byKey[key]
	if !changed {
		memories = s.first
	}
	return slices.Clone(memories)
}

func hasID(id string) func(runner.Memory) bool {
	return func(m runner.Memory) bool { return m.ID == id }
}

func (s *caseMemories) SaveMemory(_ context.Context, key string, m runner.Memory, limit int) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	memories := s.copyOf(key)
	if slices.ContainsFunc(memories, hasID(m.ID)) {
		return nil
	}
	if len(memories) >= limit {
		return runner.ErrMemoryFull
	}
	s.byKey[key] = append(memories, m)
	return nil
}

func (s *caseMemories) Memories(_ context.Context, key string) ([]runner.Memory, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.copyOf(key), nil
}

func (s *caseMemories) ForgetMemory(_ context.Context, key, id string) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	memories := s.copyOf(key)
	found := slices.ContainsFunc(memories, hasID(id))
	s.byKey[key] = slices.DeleteFunc(memories, hasID(id))
	return found, nil
}

func (s *caseMemories) ClearMemories(_ context.Context, key string) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := len(s.copyOf(key))
	s.byKey[key] = nil
	return count, nil
}
