package files

import (
	"context"
	"fmt"
	"hash/maphash"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/runner"
)

// An instance is the layer in one run.
type instance struct {
	layer     *layer
	workspace *workspace.Workspace
	scope     *compositor.Scope
	exported  sync.Map // the path that each name stands for
}

func (l *layer) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	return &instance{layer: l, workspace: entry.Dep("workspace").(*workspace.Workspace), scope: entry.Scope}, nil
}

func (f *instance) secrets() secret.Set { return f.scope.AllSecrets() }

// lock keeps other calls from changing the workspace's files.
func (f *instance) lock() (unlock func()) {
	lock := &f.layer.locks[maphash.String(f.layer.seed, f.workspace.Dir())%uint64(len(f.layer.locks))]
	lock.Lock()
	return lock.Unlock
}

func say(format string, args ...any) (runner.ToolResult, error) {
	return runner.ToolResult{Content: fmt.Sprintf(format, args...)}, nil
}
