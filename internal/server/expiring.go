package server

import (
	"maps"
	"sync"
	"time"
)

// An expiring is a set whose members leave after a while.
type expiring struct {
	mu     sync.Mutex
	until  map[string]time.Time
	tidyAt int // the size at which those that have left are removed
}

func (s *expiring) add(key string, stay time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	if s.until == nil {
		s.until = map[string]time.Time{}
	} else if len(s.until) >= s.tidyAt {
		maps.DeleteFunc(s.until, func(_ string, until time.Time) bool { return until.Before(now) })
		s.tidyAt = 2*len(s.until) + 64
	}
	s.until[key] = now.Add(stay)
}

func (s *expiring) has(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	until, ok := s.until[key]
	return ok && time.Now().Before(until)
}
