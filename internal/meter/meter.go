// Package meter carries the usage of calls for embeddings and rankings back to
// whoever caused them. It goes through the context, because [llm.Embedder] and
// [llm.Reranker] return no usage.
package meter

import (
	"context"
	"sync"

	"github.com/compose/compose/llm"
)

// A Meter sums usage. It is safe for concurrent use.
type Meter struct {
	mu    sync.Mutex
	total llm.Usage
}

type key struct{}

// Start returns a context under which usage goes to a new meter, and not to any
// that ctx has.
func Start(ctx context.Context) (context.Context, *Meter) {
	m := new(Meter)
	return context.WithValue(ctx, key{}, m), m
}

// Add adds to the meter of ctx, if it has one.
func Add(ctx context.Context, used llm.Usage) {
	m, ok := ctx.Value(key{}).(*Meter)
	if !ok {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total = m.total.Add(used)
}

// Total returns the sum so far.
func (m *Meter) Total() llm.Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.total
}
