package tools

import (
	"context"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/runner"
)

// An instance is the layer in one run.
type instance struct{ secrets secret.Set }

func (*layer) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	return &instance{secrets: entry.Secrets}, nil
}

// secretsOf returns what a tool must mask in its output before it cuts that.
func secretsOf(call *runner.Call) secret.Set { return call.Layer.Value.(*instance).secrets }
