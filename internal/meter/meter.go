// Package meter carries the usage of calls back to whoever caused them, through
// the context. It is for interfaces whose methods return no usage, such as those
// for embeddings and rankings.
package meter

import (
	"context"
	"sync"
)

// Usage is a value that can be summed.
type Usage[U any] interface{ Add(U) U }

// A Meter sums usage. It is safe for concurrent use.
type Meter[U Usage[U]] struct {
	mu    sync.Mutex
	total U
}

type key struct{}

// Start returns a context under which usage goes to a new meter, and not to any
// that ctx has.
func Start[U Usage[U]](ctx context.Context) (context.Context, *Meter[U]) {
	m := new(Meter[U])
	return context.WithValue(ctx, key{}, m), m
}

// Add adds to the meter of ctx, if it has one.
func Add[U Usage[U]](ctx context.Context, used U) {
	m, ok := ctx.Value(key{}).(*Meter[U])
	if !ok {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total = m.total.Add(used)
}

// Total returns the sum so far.
func (m *Meter[U]) Total() U {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.total
}
