package flow

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/flow/internal/check"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// An instance is a flow in one run. It checks the steps that call tools which are
// known only once the layers are entered, such as those of an MCP server.
type instance struct {
	*layer
	checkOnce func() error
}

// Enter implements [compositor.Enterer].
func (l *layer) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	if !l.callsUndeclared {
		return l, nil
	}
	checkOnce := sync.OnceValue(func() error { return l.checkEntered(entry.Entered) })
	return &instance{layer: l, checkOnce: checkOnce}, nil
}

// CheckReach implements [runner.ReachChecker]. It does not use the reach, which
// also has the sub-agents' tools: a step can call only those of its own spec.
func (in *instance) CheckReach(runner.Reach) error { return in.checkOnce() }

// checkEntered checks the whole flow again, since the types of the new tools'
// results reach other steps.
func (l *layer) checkEntered(layers *compositor.Composition) error {
	setting := l.setting
	setting.MoreTools = false
	setting.Tools = maps.Clone(setting.Tools)
	for _, set := range compositor.All[runner.Toolset](layers) {
		for _, tool := range set.Tools() {
			setting.Tools[tool.Name] = tool
		}
	}
	problems := check.Flow(l.flow, setting)
	return slices.DeleteFunc(problems, func(p spec.Problem) bool { return p.Warning }).Err()
}
