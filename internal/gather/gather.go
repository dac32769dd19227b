// Package gather lets concurrent callers send their items to a server in one request, which is
// called a trip here.
//
// No caller waits for others to arrive. One that finds no trip under way makes one at once.
// Those who arrive meanwhile wait, and the first of them then makes the next trip for them all.
// So groups grow with the load, and a lone caller is not delayed.
package gather

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A Queue sends items in groups. It is safe for concurrent use.
type Queue[T any] struct {
	// Send deals with a group, and leaves each item's outcome in the item. It runs in the
	// goroutine of the caller with the group's first item, and gets that caller's context.
	Send func(ctx context.Context, group []T)
	// Max is the most items in a group.
	Max int
	// MaxWait, unless it is zero, is the longest that an item waits to be taken into a group. It
	// does not bound Send.
	MaxWait time.Duration
	// Overlap, unless it is zero, allows a second trip beside the one under way, once this many
	// items wait. Send is then called concurrently. With zero there is one trip at a time.
	Overlap int

	mu      sync.Mutex
	waiting []*entry[T]
	trips   int // callers who are in Send, or have been told to go there
}

type entry[T any] struct {
	item T
	// turn receives true if the caller is to send the next group, and false once
	// another has sent its item.
	turn chan bool
}

// Do returns once Send has dealt with the item. If ctx ends or MaxWait passes while the item
// waits for a group, Do returns the context's error or [context.DeadlineExceeded], and the item
// is never sent. Once the item is in a group, Do waits for Send even if ctx ends.
func (q *Queue[T]) Do(ctx context.Context, item T) error {
	e := &entry[T]{item: item, turn: make(chan bool, 1)}
	leads := q.add(e)
	if !leads {
		var err error
		leads, err = q.wait(ctx, e)
		if err != nil {
			return err
		}
	}
	if leads {
		q.lead(ctx, e)
	}
	return nil
}

// add reports true if the caller is to make a trip now. Otherwise it queues the entry.
func (q *Queue[T]) add(e *entry[T]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.mayStart(len(q.waiting) + 1) {
		q.waiting = append(q.waiting, e)
		return false
	}
	q.trips++
	return true
}

// mayStart reports whether to start a trip for so many items. It needs the lock.
func (q *Queue[T]) mayStart(items int) bool {
	if q.trips == 0 {
		return items > 0
	}
	return q.trips == 1 && q.Overlap > 0 && items >= q.Overlap
}

// wait blocks until another caller has sent the entry's item, or until it is this caller's turn
// to make a trip, which it reports as leads.
func (q *Queue[T]) wait(ctx context.Context, e *entry[T]) (leads bool, err error) {
	var tooLong <-chan time.Time
	if q.MaxWait > 0 {
		tooLong = time.After(q.MaxWait)
	}
	select {
	case leads = <-e.turn:
		return leads, nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-tooLong:
		err = context.DeadlineExceeded
	}
	if q.withdraw(e) {
		return false, err
	}
	// It is too late to give up: the entry was taken into a group, or chosen to lead one.
	return <-e.turn, nil
}

// withdraw removes an entry from the queue. It reports false if the entry is no longer there.
func (q *Queue[T]) withdraw(e *entry[T]) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.Index(q.waiting, e)
	if i < 0 {
		return false
	}
	q.waiting = slices.Delete(q.waiting, i, i+1)
	return true
}

// lead makes a trip with the caller's own item and as many of the waiting ones as fit.
func (q *Queue[T]) lead(ctx context.Context, first *entry[T]) {
	others := q.take(q.Max - 1)
	defer q.finish(others)

	group := make([]T, 0, 1+len(others))
	group = append(group, first.item)
	for _, e := range others {
		group = append(group, e.item)
	}
	q.Send(ctx, group)
}

// take removes and returns up to n of the entries that have waited longest.
func (q *Queue[T]) take(n int) []*entry[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	n = min(n, len(q.waiting))
	taken := q.waiting[:n:n]
	q.waiting = q.waiting[n:]
	return taken
}

// finish ends a trip. It wakes the callers whose items were sent, and tells the one that has
// waited longest to make the next trip, if one may start.
func (q *Queue[T]) finish(sent []*entry[T]) {
	for _, e := range sent {
		e.turn <- false
	}
	clear(sent) // they share an array with those that wait

	q.mu.Lock()
	defer q.mu.Unlock()
	q.trips--
	if !q.mayStart(len(q.waiting)) {
		return
	}
	q.trips++
	q.waiting[0].turn <- true
	q.waiting[0] = nil
	q.waiting = q.waiting[1:]
}
