package mcp

import (
	"context"
	"errors"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A lease is one run's use of a server. Its fields are set once ready is closed.
type lease struct {
	ready   chan struct{}
	server  *server
	catalog *catalog
	err     error
}

// An instance is the layer in one run.
type instance struct {
	tools []*runner.Tool
	// Only the run's first mcp instance has these. It holds the leases of all the
	// mcp layers, which is safe because it is the last to exit.
	leases map[*layer]*lease
	cancel context.CancelFunc
}

// Enter waits until this layer's server has listed its tools. The first mcp layer
// of a run starts the servers of all of them, so that they start in parallel.
func (l *layer) Enter(ctx context.Context, entry *compositor.Entry) (any, error) {
	own := new(instance)
	first, isFirst := compositor.Shared(entry, func() *instance { return own })
	if isFirst {
		own.leaseAll(ctx, l.peers, entry.Scope)
	}
	mine := first.leases[l]
	<-mine.ready
	if mine.err != nil {
		return nil, errors.Join(mine.err, own.Exit(ctx))
	}
	for _, warning := range mine.catalog.warnings {
		runner.Warnf(ctx, "layer %q: %s", l.name, warning)
	}
	own.tools = mine.catalog.tools
	return own, nil
}

func (i *instance) leaseAll(ctx context.Context, layers []*layer, scope *compositor.Scope) {
	ctx, i.cancel = context.WithCancel(ctx)
	i.leases = map[*layer]*lease{}
	for _, l := range layers {
		taken := &lease{ready: make(chan struct{})}
		i.leases[l] = taken
		go func() {
			defer close(taken.ready)
			taken.server, taken.err = l.serverFor(scope)
			if taken.err == nil {
				taken.catalog, taken.err = taken.server.list(ctx)
			}
		}()
	}
}

// serverFor fills the session's context into the command line or the address, and
// takes the server for the result from the pool.
func (l *layer) serverFor(scope *compositor.Scope) (*server, error) {
	values := l.context.Labels(scope.Inputs)
	lookup := func(ref spec.Ref) any { return ref.In(values) }
	if l.line == nil {
		address, header, err := l.endpoint.Fill(lookup)
		if err != nil {
			return nil, err
		}
		return l.pool.take(l, &remote{address, header, l.transport}, scope.Secrets)
	}
	args, err := l.line.Args(lookup)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	for name, value := range l.config.Env {
		env[name] = value.Expand(lookup)
	}
	return l.pool.take(l, &program{l.line.Program, args, env, l.dir}, scope.Secrets)
}

func (i *instance) Tools() []*runner.Tool { return i.tools }

func (i *instance) Exit(context.Context) error {
	if i.cancel != nil {
		i.cancel()
	}
	for l, taken := range i.leases {
		<-taken.ready
		if taken.server != nil {
			l.pool.release(taken.server)
		}
	}
	return nil
}
