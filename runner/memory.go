package runner

import (
	"context"
	"errors"
	"time"

	"github.com/compose/compose/compositor"
)

// A Memory is a short text that outlives the session in which it was saved.
type Memory struct {
	ID    string    `json:"id"`
	Text  string    `json:"text"`
	Saved time.Time `json:"saved_at"`
	// Session and RunID say where it was saved. They are empty once that session is deleted.
	Session string `json:"session"`
	RunID   string `json:"run_id"`
	// Context has the values of the context that its key stands for, as text, so that it can be
	// deleted by one of them. A store need not return it.
	Context map[string]string `json:"-"`
}

// ErrMemoryFull says that a key has as many memories as it may.
var ErrMemoryFull = errors.New("the memory is full")

// A MemoryStore keeps memories under keys, for any number of sessions and processes.
// Its methods are called concurrently, and each takes effect wholly or not at all.
// Keys are compared byte by byte, and an id means nothing outside its key.
//
// A store of sessions that is also a MemoryStore keeps the memories of its runs.
// Pruning a session leaves them.
type MemoryStore interface {
	// SaveMemory adds a memory. If the key has one with its id, it changes nothing and
	// succeeds. Otherwise it returns [ErrMemoryFull] if the key has limit memories.
	SaveMemory(ctx context.Context, key string, m Memory, limit int) error
	// Memories lists those under a key, in the order in which they were added.
	Memories(ctx context.Context, key string) ([]Memory, error)
	// ForgetMemory removes a memory, and reports whether there was one.
	ForgetMemory(ctx context.Context, key, id string) (bool, error)
	// ClearMemories removes all those under a key, and returns how many there were.
	ClearMemories(ctx context.Context, key string) (int, error)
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

// A MemoryUser is the value of a layer that keeps memories. A request with no
// [Durability.Memory] is refused if its plan or a sub-agent's has one.
type MemoryUser interface {
	// MemoryKey returns the key under which a session with these inputs keeps its memories. The
	// runner calls it while it checks a request, for several requests at once, so it must have
	// no side effect. An error refuses the request. It is not called for a sub-agent, whose
	// inputs are not known that early.
	MemoryKey(inputs map[string]any, secrets []string) (string, error)
}

// checkMemoryKey refuses a request whose inputs make no key for its memories.
func (r *run) checkMemoryKey() error {
	for _, layer := range r.root.plan.Layers {
		user, ok := layer.Value.(MemoryUser)
		if !ok {
			continue
		}
		if _, err := user.MemoryKey(r.root.setup.inputs, r.secrets.Fixed); err != nil {
			return Errorf(CodeInvalidRequest, "layer %q: %w", layer.Name, err)
		}
	}
	return nil
}

// checkMemoryStore refuses a run that has no store for the memories of a plan or its
// sub-agents. It is no part of [Validate], since a host adds the store after that.
func (r *run) checkMemoryStore(plan *compositor.Plan) error {
	if r.req.Memory != nil {
		return nil
	}
	for _, layer := range plan.Layers {
		if _, ok := layer.Value.(MemoryUser); ok {
			return Errorf(CodeInvalidRequest, "the layer %q of %s needs a store that keeps memories, such as SQLite or PostgreSQL, and this run has none",
				layer.Name, plan.Spec.Name)
		}
	}
	for _, child := range plan.Children() {
		if err := r.checkMemoryStore(child); err != nil {
			return err
		}
	}
	return nil
}
