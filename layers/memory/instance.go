package memory

import (
	"context"
	"errors"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/runner"
)

// An instance is the layer in one run. It has no state, since the store has the memories.
type instance struct {
	layer   *layer
	store   runner.MemoryStore
	key     string
	context map[string]string // see [runner.Memory.Context]
	runID   string
	secrets secret.Set
}

// Enter implements [compositor.Enterer].
func (l *layer) Enter(ctx context.Context, entry *compositor.Entry) (any, error) {
	store, runID := runner.MemoryOf(ctx)
	if store == nil {
		return nil, errors.New("there is no store for memories")
	}
	key, err := l.MemoryKey(entry.Inputs, entry.Secrets)
	if err != nil {
		return nil, err
	}
	return &instance{layer: l, store: store, key: key, context: l.keyContext(entry.Inputs), runID: runID, secrets: entry.Secrets}, nil
}

// Ground implements [runner.Grounder]. The memories do not depend on the prompt.
func (in *instance) Ground(ctx context.Context, _ string) (*runner.Retrieved, error) {
	stored, err := in.store.Memories(ctx, in.key)
	if err != nil {
		return nil, runner.Errorf(runner.CodeStoreError, "layer %q: read the memories: %w", in.layer.name, err)
	}
	if len(stored) == 0 {
		return nil, nil
	}
	shown := in.layer.newestThatFit(stored)
	leftOut := len(stored) - len(shown)
	if leftOut > 0 {
		runner.Warnf(ctx, "layer %q: the model is shown %d of %d memories, since max_tokens is %d; the others stay in the store",
			in.layer.name, len(shown), len(stored), in.layer.config.MaxTokens)
	}
	// The passages have no number, since an answer does not cite a memory.
	passages := make([]runner.Passage, len(shown))
	for i, m := range shown {
		passages[i].Source = m.ID
	}
	return &runner.Retrieved{Layer: in.layer.name, Passages: passages, Grounding: present(shown, leftOut)}, nil
}
