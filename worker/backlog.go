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
	queued    tally
	reserved  tally // places of requests that are being stored
}

// A tally counts runs, in all and by group.
type tally struct {
	all     int
	byGroup map[string]int
}

func (t *tally) add(group string, n int) {
	if t.byGroup == nil {
		t.byGroup = map[string]int{}
	}
	t.all += n
	t.byGroup[group] += n
	if t.byGroup[group] == 0 {
		delete(t.byGroup, group)
	}
}

// reserve takes a place in the queue, if there is one. If so, either confirm or
// giveBack must follow.
func (b *backlog) reserve(ctx context.Context, group string) (bool, error) {
	b.mu.Lock()
	defer b.mu.Unlock()

	maxAge := maxCountAge
	if b.full(group) {
		maxAge = maxCountAgeWhenFull
	}
	if time.Since(b.countedAt) > maxAge {
		runs, err := b.host.Runs(ctx, session.RunFilter{Status: session.Queued, Limit: 2 * b.limit})
		b.countedAt = time.Now()
		if err != nil {
			return false, err
		}
		b.queued = tally{}
		for _, run := range runs {
			b.queued.add(groupOf(run.Tenant, run.Spec), 1)
		}
	}

	if b.full(group) {
		return false, nil
	}
	b.reserved.add(group, 1)
	return true, nil
}

// full reports whether there is no place for a group. One that has few runs in the queue gets a
// place beyond the limit.
func (b *backlog) full(group string) bool {
	all := b.queued.all + b.reserved.all
	own := b.queued.byGroup[group] + b.reserved.byGroup[group]
	if own*10 < b.limit {
		return all >= 2*b.limit
	}
	return all >= b.limit
}

// confirm gives a reserved place to the run that was stored.
func (b *backlog) confirm(group string) {
	b.mu.Lock()
	defer b.mu.Unlock()

	b.reserved.add(group, -1)
	b.queued.add(group, 1)
}

// giveBack frees a reserved place, for which no run was stored.
func (b *backlog) giveBack(group string) {
	b.mu.Lock()
	defer b.mu.Unlock()

	b.reserved.add(group, -1)
}
