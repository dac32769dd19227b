// Package ttlset has a set whose members expire.
package ttlset

import (
	"maps"
	"sync"
	"time"
)

// A Set holds each of its keys for a limited time. It is safe for concurrent
// use, and its zero value is empty.
type Set struct {
	mu      sync.Mutex
	expires map[string]time.Time
	purgeAt int // the size at which expired keys are next removed
}

// Add makes key a member for the time ttl, counted from now.
func (s *Set) Add(key string, ttl time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()

	now := time.Now()
	if s.expires == nil {
		s.expires = map[string]time.Time{}
	}
	// Purging only when the set has doubled keeps the average cost of Add constant.
	if len(s.expires) >= s.purgeAt {
		maps.DeleteFunc(s.expires, func(_ string, expires time.Time) bool { return expires.Before(now) })
		s.purgeAt = 2*len(s.expires) + 64
	}
	s.expires[key] = now.Add(ttl)
}

// Has reports whether key was added and has not expired.
func (s *Set) Has(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()

	expires, ok := s.expires[key]
	return ok && time.Now().Before(expires)
}
