package mcp

import (
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// targetOf returns the Target of the tool that the server knows by a name.
func (s *server) targetOf(name string) func(*runner.Call) runner.Target {
	return func(call *runner.Call) runner.Target {
		values := target.Values{Context: s.layer.context.Labels(call.Inputs), Secrets: s.access.fixed}
		to := s.layer.serverTarget(values)
		to.Shown = "the MCP server " + to.Shown
		to.Details = append(to.Details, name)
		return to
	}
}

func (l *layer) serverTarget(values target.Values) runner.Target {
	if l.line == nil {
		return l.endpoint.Target(values)
	}
	var refs []spec.Ref
	for _, value := range l.config.Env {
		refs = append(refs, value.Refs()...)
	}
	to := l.line.Target(values)
	to.Shown += " in " + target.Folder(l.portableDir)
	to.Details = append(to.Details, l.envDetail(), target.Exact(l.portableDir), values.Details(refs))
	return to
}
