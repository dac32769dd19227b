// Package callindex searches, counts and orders the calls that wait for an answer.
//
// It keeps a summary of each call in memory, so it works on any store, and many people can
// poll it for the price of one. A refresh reads the ids of all waiting calls, and the
// contents of only those that are new.
package callindex

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/compose/compose/session"
)

const (
	// An index is refreshed at most every minAge, and for at most a tenth of the time.
	minAge     = 500 * time.Millisecond
	restFactor = 9

	// maxIdle is how long an index is kept after its last use.
	maxIdle = time.Minute

	refreshTimeout = time.Minute
	pageSize       = 200
)

// A Set has an index for each scope that is in use. Its zero value is ready, and it is safe
// for concurrent use.
type Set struct {
	mu      sync.Mutex
	byScope map[string]*index
}

// An index has the calls of one scope.
type index struct {
	expiry *time.Timer // removes it from its set

	mu         sync.Mutex
	calls      []*Call // the oldest first; the slice is replaced, and never changed
	byKey      map[key]*Call
	freshUntil time.Time
}

// A key tells one wait of a call from all others.
type key struct{ cursor, id string }

func keyOf(call *session.Pending) key { return key{call.Cursor, call.ID} }

// Search returns the calls that a host's principal sees and a query selects. They may be
// half a second old, or more if there are very many.
func (s *Set) Search(ctx context.Context, host *session.Host, q Query) (*Page, error) {
	p := host.Principal()
	calls, err := s.indexOf(p).current(ctx, host)
	if err != nil {
		return nil, err
	}
	return q.run(calls, p, time.Now()), nil
}

func (s *Set) indexOf(p *session.Principal) *index {
	scope := fmt.Sprintf("%q %q", p.Tenant, p.Specs)
	s.mu.Lock()
	defer s.mu.Unlock()

	if known := s.byScope[scope]; known != nil {
		known.expiry.Reset(maxIdle)
		return known
	}
	added := new(index)
	added.expiry = time.AfterFunc(maxIdle, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.byScope, scope)
	})
	if s.byScope == nil {
		s.byScope = map[string]*index{}
	}
	s.byScope[scope] = added
	return added
}

// current returns the calls, which it refreshes first if that is due.
func (x *index) current(ctx context.Context, host *session.Host) ([]*Call, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if time.Now().Before(x.freshUntil) {
		return x.calls, nil
	}

	// Others wait for this refresh too, so it goes on if its own client leaves.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), refreshTimeout)
	defer cancel()
	start := time.Now()
	listed, err := host.Pending(ctx, session.PendingFilter{OnlyIDs: true})
	if err != nil {
		return nil, err
	}
	rest := max(minAge, restFactor*time.Since(start))
	if err := x.update(ctx, host, listed); err != nil {
		return nil, err
	}
	x.freshUntil = time.Now().Add(rest)
	return x.calls, nil
}

// update makes the index hold the listed calls. One that is answered before it can be read is left out.
func (x *index) update(ctx context.Context, host *session.Host, listed []session.Pending) error {
	known := maps.Clone(x.byKey)
	if known == nil {
		known = map[key]*Call{}
	}
	for i := range listed {
		isWhole := listed[i].Kind != "" // a store may give more than was asked for
		if isWhole {
			known[keyOf(&listed[i])] = summarize(&listed[i])
		} else if known[keyOf(&listed[i])] == nil {
			if err := readFrom(ctx, host, listed, i, known); err != nil {
				return err
			}
		}
	}

	x.calls = make([]*Call, 0, len(listed))
	x.byKey = make(map[key]*Call, len(listed))
	for i := range listed {
		if call := known[keyOf(&listed[i])]; call != nil {
			x.calls = append(x.calls, call)
			x.byKey[keyOf(&listed[i])] = call
		}
	}
	return nil
}

// readFrom reads a listed call into known, with the new ones that directly follow it.
func readFrom(ctx context.Context, host *session.Host, listed []session.Pending, first int, known map[key]*Call) error {
	end := first + 1
	for end < min(len(listed), first+pageSize) && known[keyOf(&listed[end])] == nil {
		end++
	}
	filter := session.PendingFilter{Limit: end - first}
	if first > 0 {
		filter.After = listed[first-1].Cursor
	}
	page, err := host.Pending(ctx, filter)
	for i := range page {
		known[keyOf(&page[i])] = summarize(&page[i])
	}
	return err
}
