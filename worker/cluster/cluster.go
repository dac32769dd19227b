// Package cluster joins the workers that share a PostgreSQL database. A run that
// is submitted to one node starts at once on any that has room, a cancel reaches
// the node that executes the run, and that run's deltas reach followers on every node.
//
// River (https://riverqueue.com) hands out the jobs and schedules the sweep, and
// PostgreSQL's NOTIFY carries events and cancels. Both only save time: the store holds
// the truth, and a run's lease decides which node may write.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"

	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/worker"
	"github.com/compose/compose/worker/internal/feed"
	"github.com/compose/compose/worker/internal/queue"
)

const migrationLock = 0x636d7071 // "cmpq"

// New returns the value for [worker.Config.Cluster]. The pool is that of the
// worker's store, as from [postgres.Store.Pool]; the worker may be given that
// store in a wrapper. The pool stays the caller's to close, after the worker.
//
// [worker.New] makes the queue's tables in the schema [postgres.Schema], and any
// number of nodes may do so at once. Each node keeps up to two connections beside
// the pool's, on which it listens. So a pooler between it and the database must be
// in session mode.
func New(pool *pgxpool.Pool) worker.Cluster {
	return cluster{pool}
}

type cluster struct{ pool *pgxpool.Pool }

// Join implements [worker.Cluster].
func (c cluster) Join(ctx context.Context, hub *feed.Hub, log *slog.Logger) (queue.Queue, error) {
	if c.pool == nil {
		return nil, errors.New("a cluster needs a pool of connections")
	}
	log = slog.New(warningsOnly{log.Handler()})
	if err := migrate(ctx, c.pool, log); err != nil {
		return nil, fmt.Errorf("set up the queue's tables: %w", err)
	}

	// This client is never started, so a node that executes nothing can add jobs.
	config := &river.Config{Schema: postgres.Schema, Logger: log, FetchCooldown: notifyCooldown, MaxAttempts: 1}
	producer, err := river.NewClient(riverpgxv5.New(c.pool), config)
	if err != nil {
		return nil, err
	}

	relay := startRelay(c.pool, hub, log)
	hub.Relay = relay
	q := &sharedQueue{pool: c.pool, log: log, producer: producer, relay: relay, handedOver: make(chan queue.Job)}
	q.additions.Max = maxAdditions
	q.additions.Send = q.addGroup
	return q, nil
}

// migrate makes River's tables. It holds a lock, since River's migrations take none.
func migrate(ctx context.Context, pool *pgxpool.Pool, log *slog.Logger) error {
	conn, err := connectOutsidePool(ctx, pool)
	if err != nil {
		return err
	}
	defer conn.Close(ctx) // which releases the lock

	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock($1)`, migrationLock); err != nil {
		return err
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(pool), &rivermigrate.Config{Schema: postgres.Schema, Logger: log})
	if err != nil {
		return err
	}
	_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	return err
}

// connectOutsidePool returns a connection that does not count against the pool.
func connectOutsidePool(ctx context.Context, pool *pgxpool.Pool) (*pgx.Conn, error) {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	return conn.Hijack(), nil
}

// warningsOnly quiets River, which also logs its routine work.
type warningsOnly struct{ slog.Handler }

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
