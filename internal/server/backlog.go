package server

import (
	"context"
	"sync"
	"time"

	"github.com/compose/compose/session"
)

// A backlog knows how many runs are queued without asking the store for every
// request: it counts them now and then, and adds those accepted here since.
type backlog struct {
	host *session.Host

	mu       sync.Mutex
	counted  time.Time
	queued   int
	reserved int
}

// reserve takes a place in the queue, if there is one. settle must follow.
func (b *backlog) reserve(ctx context.Context, limit int) (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if age := time.Since(b.counted); age > time.Second || b.queued+b.reserved >= limit && age > 50*time.Millisecond {
		runs, err := b.host.Runs(ctx, session.RunFilter{Status: session.Queued, Limit: limit})
		if b.counted = time.Now(); err != nil {
			return false, err
		}
		b.queued = len(runs)
	}
	if b.queued+b.reserved >= limit {
		return false, nil
	}
	b.reserved++
	return true, nil
}

func (b *backlog) settle(used bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.reserved--; used {
		b.queued++
	}
}
