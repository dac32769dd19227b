package worker

import (
	"context"
	"sync"
	"time"

	"github.com/compose/compose/session"
)

// How old a count of the queued runs may be. A count that would refuse a run is
// renewed sooner, since the queue may have shrunk.
const (
	maxCountAge         = time.Second
	maxCountAgeWhenFull = 50 * time.Millisecond
)

// A backlog bounds the number of queued runs without asking the store for each
// request. It counts them now and then, and adds those accepted here since.
type backlog struct {
	host  *session.Host
	limit int

	mu        sync.Mutex
	countedAt time.Time
	queued    int
	reserved  int // places of requests that are being stored
}

// reserve takes a place in the queue, if there is one. If so, release must follow.
func (b *backlog) reserve(ctx context.Context) (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()

	maxAge := maxCountAge
	if b.full() {
		maxAge = maxCountAgeWhenFull
	}
	if time.Since(b.countedAt) > maxAge {
		runs, err := b.host.Runs(ctx, session.RunFilter{Status: session.Queued, Limit: b.limit})
		b.countedAt = time.Now()
		if err != nil {
			return false, err
		}
		b.queued = len(runs)
	}

	if b.full() {
		return false, nil
	}
	b.reserved++
	return true, nil
}

func (b *backlog) full() bool { return b.queued+b.reserved >= b.limit }

// release ends a reservation. If a run was stored, it keeps the place.
func (b *backlog) release(stored bool) {
	b.mu.Lock()
	defer b.mu.Unlock()

	b.reserved--
	if stored {
		b.queued++
	}
}
