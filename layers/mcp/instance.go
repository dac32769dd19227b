package mcp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/proc"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A lease is one run's use of a server. Its fields are set once ready is closed.
type lease struct {
	ready   chan struct{}
	server  *server
	listing *listing
	err     error
}

// An instance is the layer in one run.
type instance struct {
	server     *server
	credential auth.Credential // nil if the layer has none
	listing    *listing        // what the run's model is offered
	hasCalled  atomic.Bool     // since that was listed
	briefing   string          // the server's instructions, as the system prompt has them

	// Only the first instance among peers has these. It holds the leases of them
	// all, which is safe because it is the last to exit.
	leases map[*layer]*lease
	cancel context.CancelFunc
}

// Enter waits until this layer's server has listed its tools. The first mcp layer
// of a run starts the servers of all of them, so that they start in parallel.
func (l *layer) Enter(ctx context.Context, entry *compositor.Entry) (any, error) {
	own := new(instance)
	own.credential, _ = entry.Dep(auth.SlotName).(auth.Credential)
	first := own
	if !l.hasCredential {
		first, _ = compositor.Shared(entry, func() *instance { return own })
	}
	if first == own {
		own.leaseAll(ctx, l.peers, entry.Scope, own.credential)
	}
	mine := first.leases[l]
	<-mine.ready
	if mine.err != nil {
		return nil, errors.Join(mine.err, own.Exit(ctx))
	}
	for _, warning := range mine.listing.warnings {
		runner.Warnf(ctx, "layer %q: %s", l.name, warning)
	}
	own.server = mine.server
	own.listing = mine.listing
	if l.config.Instructions {
		own.briefing = l.quoteInstructions(ctx, mine.server.access.secrets().Redact(mine.listing.instructions))
	}
	return own, nil
}

func (i *instance) leaseAll(ctx context.Context, layers []*layer, scope *compositor.Scope, credential auth.Credential) {
	ctx, i.cancel = context.WithCancel(ctx)
	i.leases = map[*layer]*lease{}
	for _, l := range layers {
		taken := &lease{ready: make(chan struct{})}
		i.leases[l] = taken
		go func() {
			defer close(taken.ready)
			taken.server, taken.err = l.serverFor(scope, credential)
			if taken.err == nil {
				taken.listing, taken.err = taken.server.listWith(ctx, credential)
			}
		}()
	}
}

// serverFor takes the session's server from the pool. The credential may be nil.
func (l *layer) serverFor(scope *compositor.Scope, credential auth.Credential) (*server, error) {
	to, err := l.locate(l.context.Labels(scope.Inputs))
	if err != nil {
		return nil, err
	}
	key := fmt.Sprintf("%q %s", scope.Tenant, to.key())
	if credential != nil {
		key += credential.Key()
	}
	return l.pool.take(l, key, to, scope.Secrets)
}

// locate fills a context into the command line or the address.
func (l *layer) locate(values map[string]any) (location, error) {
	lookup := func(ref spec.Ref) any { return ref.In(values) }
	if l.line == nil {
		address, header, err := l.endpoint.Fill(auth.Fill("", lookup))
		headerWith := func(secret string) (http.Header, error) {
			if secret == "" {
				return header.Clone(), nil
			}
			_, filled, err := l.endpoint.Fill(auth.Fill(secret, lookup))
			return filled, err
		}
		return &remote{url: address, header: headerWith, transport: l.transport}, err
	}
	args, err := l.line.Args(lookup)
	envWith := func(secret string) map[string]string {
		env := proc.NetworkEnv()
		for name, value := range l.config.Env {
			env[name] = value.Expand(auth.Fill(secret, lookup))
		}
		return env
	}
	return &program{path: l.line.Program, args: args, env: envWith, dir: l.dir}, err
}

func (i *instance) Tools() []*runner.Tool { return i.listing.tools }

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
