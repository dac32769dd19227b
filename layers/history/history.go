// Package history is the layer type "history": it keeps the conversation from
// one run of a session to the next.
package history

import (
	"context"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
)

// Config is a history layer's config.
type Config struct{}

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{
		Name: "history", Doc: "Keeps the conversation from run to run.",
		Reserved: true, Single: true, StateVersion: 1,
	}, build)
}

type layer struct{}

// The messages themselves are the snapshot's. That there is a state at all is
// what makes removing this layer a loss.
type state struct{}

func build(*compositor.Build, *Config) (*layer, error) { return &layer{}, nil }

func (*layer) CheckState(saved compositor.State) error { return saved.Decode(new(state)) }

func (*layer) State() any { return state{} }

func (*layer) Compact(context.Context, *runner.Window) error { return nil }
