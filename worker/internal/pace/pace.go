// Package pace spaces the model calls of a worker's runs once a provider has refused one for
// its rate limit.
//
// Calls under a quota are not held back at all until that happens. Then none is made for the
// time that the provider asks, and afterwards they are spaced by a gap. The gap doubles with
// each new refusal and shrinks with each answer, until it is gone.
package pace

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/compose/compose/internal/hosting"
	"github.com/compose/compose/llm"
)

const (
	firstGap   = 10 * time.Millisecond
	longestGap = 2 * time.Second

	// The bounds of the pause after a refusal, whatever the provider asks. The run that was
	// refused waits as long as it is asked to.
	shortestPause = 500 * time.Millisecond
	longestPause  = time.Minute

	// longestBlock is how long a call waits in its worker. For a longer wait its run is postponed.
	longestBlock = 200 * time.Millisecond
	// forgetAfter is how long a quota that nobody calls is remembered as slow.
	forgetAfter = 10 * time.Minute
)

// Quotas has the quotas that are being slowed down. The zero value has none. It is safe for
// concurrent use.
type Quotas struct {
	mu   sync.Mutex
	slow map[key]*quota
}

// Each tenant may have its own key for a provider, so one tenant's refusals do not slow another.
type key struct{ tenant, quota string }

type quota struct {
	pausedUntil time.Time
	next        time.Time // when the next call may be made
	gap         time.Duration
}

// For returns the pacer of one tenant's runs.
func (q *Quotas) For(tenant string, maxWait time.Duration) hosting.Pacer {
	return pacer{q, tenant, maxWait}
}

type pacer struct {
	*Quotas
	tenant  string
	maxWait time.Duration
}

func (p pacer) MaxWait() time.Duration { return p.maxWait }

func (p pacer) Admit(ctx context.Context, name string) time.Duration {
	wait := p.reserve(key{p.tenant, name})
	if wait == 0 || wait > longestBlock {
		return wait
	}
	select {
	case <-time.After(wait):
	case <-ctx.Done():
	}
	return 0
}

// reserve returns how long it is until a call may be made. It keeps that moment for the caller
// if it is near.
func (q *Quotas) reserve(k key) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	slow := q.slow[k]
	if slow == nil {
		return 0
	}
	now := time.Now()
	wait := max(slow.next.Sub(now), 0)
	if wait <= longestBlock {
		slow.next = now.Add(wait + slow.gap)
	}
	return wait
}

func (p pacer) Report(name string, limited *llm.Error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if limited != nil {
		p.slowDown(key{p.tenant, name}, limited.RetryAfter)
	} else {
		p.speedUp(key{p.tenant, name})
	}
}

func (q *Quotas) slowDown(k key, asked time.Duration) {
	now := time.Now()
	slow := q.slow[k]
	if slow == nil {
		maps.DeleteFunc(q.slow, func(_ key, old *quota) bool { return now.Sub(old.next) > forgetAfter })
		if q.slow == nil {
			q.slow = map[key]*quota{}
		}
		slow = new(quota)
		q.slow[k] = slow
	}
	if now.Before(slow.pausedUntil) { // the call was under way when an earlier one was refused
		return
	}
	slow.gap = min(max(2*slow.gap, firstGap), longestGap)
	slow.pausedUntil = now.Add(min(max(asked, shortestPause), longestPause))
	slow.next = slow.pausedUntil
}

func (q *Quotas) speedUp(k key) {
	slow := q.slow[k]
	if slow == nil || time.Now().Before(slow.pausedUntil) {
		return
	}
	slow.gap -= slow.gap / 5
	if slow.gap < firstGap/10 {
		delete(q.slow, k)
	}
}
