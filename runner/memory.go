package runner

import (
	"context"
	"time"
)

// A Memory is a note that outlives the session in which it was saved.
type Memory struct {
	ID    string    `json:"id"`
	Text  string    `json:"text"`
	Saved time.Time `json:"saved_at"`
	// Session and RunID say where it was saved.
	Session string `json:"session"`
	RunID   string `json:"run_id"`
}

// A MemoryStore keeps memories under keys, for any number of sessions and processes.
// Its methods are called concurrently, and each takes effect wholly or not at all.
type MemoryStore interface {
	// SaveMemory adds a memory, unless the key has one with its id.
	SaveMemory(ctx context.Context, key string, m Memory) error
	// ForgetMemory removes a memory, and reports whether there was one.
	ForgetMemory(ctx context.Context, key, id string) (bool, error)
	// Memories lists those under a key, the oldest first.
	Memories(ctx context.Context, key string) ([]Memory, error)
}

// MemoryOf returns the [Durability.Memory] of the run that ctx comes from, with that
// run's id. The store is nil outside a run, and for a run that has none.
func MemoryOf(ctx context.Context) (store MemoryStore, runID string) {
	c, ok := ctx.Value(conversationKey{}).(*conversation)
	if !ok {
		return nil, ""
	}
	return c.run.req.Memory, c.run.runID
}
