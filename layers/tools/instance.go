package tools

import (
	"context"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/runner"
)

// An instance is the layer in one run.
type instance struct{ scope *compositor.Scope }

func (*layer) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	return &instance{scope: entry.Scope}, nil
}

// Inspect returns an instance with which [runner.CheckResume] can ask for targets.
func (*layer) Inspect(secrets []string) any {
	return &instance{scope: &compositor.Scope{Secrets: secrets}}
}

// secretsOf returns what a tool must mask in its output before it cuts that.
func secretsOf(call *runner.Call) secret.Set { return scopeOf(call).SecretsNow() }

func scopeOf(call *runner.Call) *compositor.Scope { return call.Layer.Value.(*instance).scope }
