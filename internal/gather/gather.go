// Package gather lets concurrent callers share one trip to a server.
//
// Nothing waits for company. A caller that finds no trip under way makes one at once.
// Those who come meanwhile go together on the next, which the first of them makes. So
// groups grow with the load, and a lone caller pays nothing for them.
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
	// MaxWait, unless it is zero, is how long an item waits for its group.
	MaxWait time.Duration
	// Overlap, unless it is zero, is how many items make a second trip worth starting while
	// one is under way. Otherwise there is one at a time.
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

// Do returns once the item has been sent. If ctx ends or MaxWait passes while the item
// waits for a group, Do returns a context's error, and the item is never sent.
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

// add reports true if the caller is to make a trip, and otherwise has the entry wait.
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

// wait returns what the entry's turn receives.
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
	return <-e.turn, nil
}

// withdraw reports false if the entry has been taken already.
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

// lead sends the first entry's item with those that wait.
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

// finish lets the callers of a group go, and gives the next caller its turn.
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
