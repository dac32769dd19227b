// Package flow is the layer type "flow": steps that run in a fixed order, with
// branches and loops, in place of a model that chooses the calls.
//
// A step is an ordinary call of one of the composition's tools or models, so
// policies, approvals, limits and recovery hold for it. A [Config] can be written
// in Go as well as in YAML, and then a Go function becomes a step through tools.Func.
package flow

import (
	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/layers/flow/internal/check"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/layers/flow/internal/walk"
	"github.com/compose/compose/layers/runcontext"
)

// Type returns the layer type.
func Type() compositor.Type {
	return compositor.Define(compositor.Type{
		Name:   drive.TypeName,
		Doc:    "Steps that run in a fixed order, in place of a model that chooses the calls.",
		Single: true,
		Slots:  []compositor.Slot{runcontext.Slot()},
		Check:  checkPlan,
	}, build)
}

// A layer is a flow that has been read. Its Driver runs it.
type layer struct {
	*walk.Driver
	flow *tree.Flow

	// The check of the plan completes these, before any run.
	setting         check.Setting
	callsUndeclared bool // a step names a tool that is not known until a run
}

var (
	_ drive.Driver = (*layer)(nil)
	_ drive.Drawer = (*layer)(nil)
)

func build(b *compositor.Build, config *Config) (*layer, error) {
	values := runcontext.Of(b)
	flow := read(b.Source, config)
	flow.Context = values.Labels
	return &layer{
		Driver:  walk.New(flow),
		flow:    flow,
		setting: check.Setting{Source: b.Source, HasContext: values != nil},
	}, nil
}
