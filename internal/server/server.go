// Package server serves a folder of specs over HTTP, with an inbox for the
// people who answer. Every run goes through the package session, so a node
// keeps nothing that another needs.
package server

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/queue"
	"github.com/compose/compose/session"
	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/snapshot"
)

// A Config describes one node.
type Config struct {
	Specs map[string]Spec // by name
	Store session.Store   // one in PostgreSQL makes the node part of a cluster
	Log   *slog.Logger

	Token string
	Hosts []string // the names that it answers to, beside localhost and addresses

	Workers         int // runs at once
	MaxQueued       int
	AcceptSnapshots bool
	Webhook         *Webhook

	// Retain, unless it is zero, is how long a finished session is kept.
	Retain time.Duration
	// CleanUp removes what a pruned session keeps outside the store.
	CleanUp func(context.Context, *snapshot.Snapshot) error

	// Patience is how long a client may stall. Default: 30 seconds.
	Patience time.Duration
}

// A node is a running server.
type node struct {
	Config
	host    *session.Host
	queue   queue.Queue
	hub     hub
	backlog backlog
	metrics metrics
	resting expiring // the runs that the sweep leaves alone for now
	pruning sync.Mutex
	pruned  time.Time

	draining <-chan struct{} // closed when the node begins to stop
	drained  chan struct{}   // closed when its last run has ended or paused
	chores   sync.WaitGroup
}

// Serve answers on l until ctx ends. Then it lets the calls in flight finish,
// and leaves their runs to another node or to its next start.
func Serve(ctx context.Context, l net.Listener, config Config) error {
	defer l.Close()
	if config.Token == "" {
		return errors.New("a server needs a token")
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	config.Patience = cmp.Or(config.Patience, 30*time.Second)
	n := &node{Config: config, host: session.New(config.Store), queue: new(queue.Local), draining: ctx.Done(), drained: make(chan struct{})}
	n.backlog.host = n.host

	late, stopLate := context.WithCancel(context.WithoutCancel(ctx))
	defer n.chores.Wait()
	defer stopLate()
	if store, ok := n.Store.(*postgres.Store); ok {
		n.join(late, store)
	}
	if err := n.queue.Start(ctx, n, n.Workers); err != nil {
		return err
	}
	web := &http.Server{
		Handler: n.guard(n.routes()), ErrorLog: slog.NewLogLogger(n.Log.Handler(), slog.LevelWarn),
		ReadHeaderTimeout: n.Patience / 3, ReadTimeout: 4 * n.Patience, IdleTimeout: 4 * n.Patience, MaxHeaderBytes: 32 << 10,
	}
	var failure error
	var serving sync.WaitGroup
	serving.Go(func() {
		defer stop()
		if err := web.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			failure = err
		}
	})
	n.Log.Info("serving", "address", l.Addr().String(), "specs", len(n.Specs), "workers", n.Workers)

	<-ctx.Done()
	n.Log.Info("stopping once the calls in flight have finished", "runs", n.metrics.running.Load())
	n.queue.Stop()
	close(n.drained)
	grace, cancel := context.WithTimeout(late, 5*time.Second)
	defer cancel()
	if web.Shutdown(grace) != nil {
		_ = web.Close() // the listener is closed already
	}
	serving.Wait()
	return failure
}

// join makes the node one of a cluster.
func (n *node) join(ctx context.Context, store *postgres.Store) {
	cluster := &queue.Cluster{Pool: store.Pool(), Log: slog.New(warningsOnly{n.Log.Handler()})}
	relay := newRelay(&n.hub, cluster)
	n.queue, n.hub.relay = cluster, relay
	n.chores.Go(func() { cluster.Listen(ctx, relay.hear) })
	n.chores.Go(func() { relay.run(ctx) })
	for name, s := range n.Specs {
		if hasWorkspace(s.Plan) {
			n.Log.Warn("a run can move between nodes, so its workspace must be on a folder that all of them share under one path: its root, or else XDG_STATE_HOME", "spec", name)
		}
	}
}

func hasWorkspace(plan *compositor.Plan) bool {
	return slices.ContainsFunc(plan.Children(), hasWorkspace) ||
		slices.ContainsFunc(plan.Layers, func(l *compositor.Layer) bool { return l.Type.Name == "workspace" })
}

// warningsOnly quiets a library that logs its routine.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
