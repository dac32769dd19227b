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

// reserve takes a place in the queue, if there is one. If so, either confirm or
// giveBack must follow.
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

// confirm gives a reserved place to the run that was stored.
func (b *backlog) confirm() {
	b.mu.Lock()
	defer b.mu.Unlock()

	b.reserved--
	b.queued++
}

// giveBack frees a reserved place, for which no run was stored.
func (b *backlog) giveBack() {
	b.mu.Lock()
	defer b.mu.Unlock()

	b.reserved--
}
