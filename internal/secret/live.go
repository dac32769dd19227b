package secret

import (
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
)

// Live holds the secrets of one run: those that it began with, and those that were
// fetched since. It is safe for concurrent use, and reading it takes no lock.
type Live struct {
	Fixed Set // must not change once it is in use

	all atomic.Pointer[Set] // nil until something is fetched

	mu      sync.Mutex
	fetched map[any][]string // by source
}

// Put replaces the secrets of one source, which is any comparable value. They are
// masked by every call that begins after Put has returned.
func (l *Live) Put(source any, values []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Equal(l.fetched[source], values) {
		return
	}
	if l.fetched == nil {
		l.fetched = map[any][]string{}
	}
	l.fetched[source] = slices.Clone(values)

	var fetched []string
	for _, values := range l.fetched {
		fetched = append(fetched, values...)
	}
	l.all.Store(new(l.Fixed.With(fetched...)))
}

// Now returns the secrets so far. A later Put does not change the result.
func (l *Live) Now() Set {
	if all := l.all.Load(); all != nil {
		return *all
	}
	return l.Fixed
}

// All is [Live.Now] for code outside this module.
func (l *Live) All() []string { return l.Now() }

// Redact is [Set.Redact] with the secrets so far.
func (l *Live) Redact(text string) string { return l.Now().Redact(text) }

// RedactJSON is [Set.RedactJSON] with the secrets so far.
func (l *Live) RedactJSON(value json.RawMessage) json.RawMessage { return l.Now().RedactJSON(value) }

// Follow makes the stream mask the secrets that l has by now, also in the text
// that it is holding back.
func (s *Stream) Follow(l *Live) {
	now := l.Now()
	isSame := len(now) == len(s.Set) && (len(now) == 0 || &now[0] == &s.Set[0])
	if !isSame {
		s.Set = now
		s.index = nil
	}
}
