package tools

import (
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/layers/workspace"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A destination says where the calls of one kind of tool go.
type destination func(*runner.Call, target.Values) runner.Target

// targetOf returns the Target of a tool that runs: its destination, and the
// fields that go into each of its calls.
func (l *layer) targetOf(b *compositor.Build, config *Tool, where destination) func(*runner.Call) runner.Target {
	fields := []any{&config.Fixed, &config.Env}
	refs := spec.RefsIn(config.Fixed)
	for _, value := range config.Env {
		refs = append(refs, value.Refs()...)
	}
	if h := config.HTTP; h != nil {
		fields = append(fields, &h.Query, &h.Body)
		refs = slices.Concat(refs, spec.RefsIn(h.Query), spec.RefsIn(h.Body))
	}
	settings := target.Fields(b, fields...)
	return func(call *runner.Call) runner.Target {
		values := l.TargetValues(call)
		to := where(call, values)
		to.Details = append(to.Details, settings(), values.Details(refs))
		return to
	}
}

func (c *command) destination(call *runner.Call, values target.Values) runner.Target {
	to := c.line.Target(values)
	to.Details = append(to.Details, target.Exact(c.portableDir))
	bound, inWorkspace := call.Layer.Dep("workspace").(*workspace.Workspace)
	if !inWorkspace {
		return target.Between("", to, " in "+target.Folder(c.portableDir))
	}
	place := bound.Target()
	to.Details = append(to.Details, place.Details...)
	return target.Between("", to, " in "+place.Shown)
}

func (r *request) destination(_ *runner.Call, values target.Values) runner.Target {
	return target.Between(r.Method+" ", r.endpoint.Target(values), "")
}

func (f Function) destination() destination {
	to := runner.Target{Shown: "the function " + f.name}
	return func(*runner.Call, target.Values) runner.Target { return to }
}
