// Package worker executes durable runs in the background of a program.
//
// A [Worker] stands on a [session.Store], which any number of processes can
// share. [Worker.Submit] stores a run, and [Worker.Follow] and [Worker.Wait]
// watch it, in whichever process it executes. A process that calls [Worker.Run]
// also does the work:
//
//   - it executes queued runs;
//   - it takes over the runs of a process that has died;
//   - it resumes a session when it has a message, or when a wait's time is up;
//   - it starts the runs of the schedules in [Config.Specs];
//   - it announces the ends of runs, and prunes old sessions.
//
// A run may begin in one process and end in another, days later. So its plan,
// and whatever else is code, comes from [Config.Prepare] each time it is needed.
//
// The package worker/cluster joins the workers on one PostgreSQL database, and
// the package server puts an HTTP API in front of a worker.
package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/worker/internal/feed"
	"github.com/compose/compose/worker/internal/pace"
	"github.com/compose/compose/worker/internal/queue"
	"github.com/compose/compose/worker/internal/ttlset"
)

// MaxConcurrency is the highest [Config.Concurrency].
const MaxConcurrency = 10_000

// ErrClosed ends a [Worker.Follow] or a [Worker.Wait] when the worker is closed.
// The run is not affected, and another worker can follow it from there.
var ErrClosed = errors.New("the worker is closed")

// A Config describes a [Worker]. Store and Prepare are required.
//
// A panic in Prepare, Announce or CleanUp is logged, and counts as that call's error.
type Config struct {
	// Store keeps the sessions and their runs. The worker never closes it.
	Store session.Store

	// Prepare returns the plan of a run, and whatever else the store cannot keep.
	// It is called concurrently, and several times for one run: when the run is
	// submitted, steered or cancelled, and each time that a worker starts it or
	// takes it over. It should be quick, and give the same answer in every process.
	//
	// For a run that is being submitted only Spec, Session, Tenant and SpecPath are set.
	// If the request names no session, Session is the name that the new one will get.
	// For a message, and for a wait whose time is up, the run is the session's latest.
	//
	// Its context ends if the caller of Submit, Steer or Cancel gives up. In the
	// background it ends if the worker drains before Prepare has returned.
	//
	// Prepare returns [ErrUnknownSpec] for a run that this process does not
	// execute. Any other error fails the Submit or the Steer that led to the call.
	// A run that is stored already stays as it is, and is tried again in a few seconds.
	// To refuse a request for a reason that its sender may read, return a
	// [*runner.Error]. The package server shows a client no other error's text.
	Prepare func(ctx context.Context, run session.Run) (Setup, error)

	// Specs, if set, names the only specs that Prepare is asked about. Set it if
	// the store is shared with programs that have other specs: the worker then
	// does not read their waiting calls.
	//
	// Only the schedules of these specs start runs. To find them, a worker that
	// begins to work asks Prepare about each spec, with only Spec set in the run.
	Specs []string

	// Cluster, if set, makes the worker a node of a cluster; see the package
	// worker/cluster. It is never inferred from the store.
	//
	// Workers that share a store are also safe without it, but they learn of each
	// other's runs only by polling, and Follow gives no deltas of those runs.
	Cluster Cluster

	// Concurrency is how many runs the worker executes at once. If it is negative
	// the worker executes none, and does the rest of its work. Default: 64.
	Concurrency int

	// MaxQueued is how many runs may wait in the store before Submit refuses more.
	// Each process counts them once a second, so several processes can overshoot
	// by what they accept in that time. Default: 1000.
	//
	// A spec of a tenant whose own runs are less than a tenth of that is refused only at
	// twice the number, so that one backlog does not shut everyone out.
	MaxQueued int

	// RateLimitWait is for how long a run is put off again and again while its model's
	// provider answers with a rate limit. The run holds no worker meanwhile, and then fails.
	// If it is negative, a run retries as it does with no worker. Default: one hour.
	RateLimitWait time.Duration

	// Announce, if set, is given the terminal event of each run that was submitted
	// to a worker that has one. [Webhook] makes such a function.
	//
	// It is called concurrently, in any of the store's workers, and at least once
	// for each run, also across a crash. After an error it is called again, at
	// intervals that double from a second to an hour, for three days. Its context
	// ends after 15 seconds.
	Announce func(ctx context.Context, terminal runner.Event) error

	// Retain is how long a session is kept after its last run. One with a waiting
	// call, or an end that has yet to be announced, is kept regardless.
	// Default: for ever.
	Retain time.Duration

	// CleanUp, if set, removes what a pruned or deleted session keeps outside the store.
	// See [session.Host.Prune].
	CleanUp func(ctx context.Context, last *snapshot.Snapshot) error

	// PollInterval is how often Follow and Wait read the store. It matters only
	// for a run in a process that is not in this worker's cluster. Default: 2 seconds.
	PollInterval time.Duration

	// Log gets a record for each run that ends or changes hands, and for each
	// failure in the background. Default: [slog.Default].
	Log *slog.Logger
}

// A Cluster connects the workers of several processes. The package
// worker/cluster has the only implementation.
type Cluster interface {
	// Join is called by [New], and is not for other callers.
	Join(context.Context, *feed.Hub, *slog.Logger) (queue.Queue, error)
}

// A Worker submits, executes and follows the runs of a store. It is safe for
// concurrent use, and a program needs just one.
type Worker struct {
	host *session.Host // which may act for a principal
	*shared
}

// shared is what a worker has in common with those that [Worker.As] makes of it.
type shared struct {
	root   *Worker // that acts for nobody
	config Config
	log    *slog.Logger
	queue  queue.Queue
	hub    feed.Hub

	backlog backlog
	quotas  pace.Quotas
	pruner  pruner
	stats   counters
	// postponed has the ids of the runs that this worker could not take, until it
	// is time to try them again.
	postponed ttlset.Set
	timetable timetable

	working    atomic.Bool     // Run or RunOnce is under way
	draining   context.Context // ends once the worker is to start nothing more
	beginDrain context.CancelFunc
	drainOnce  sync.Once
	closed     chan struct{}
	closeOnce  sync.Once
}

// New returns a worker that can submit and follow runs. It executes none until
// [Worker.Run] is called. The context is only for setting up, which in a cluster
// makes the queue's tables. The caller closes the worker.
func New(ctx context.Context, config Config) (*Worker, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	config.Concurrency = max(0, cmp.Or(config.Concurrency, 64))
	config.MaxQueued = cmp.Or(config.MaxQueued, 1000)
	config.RateLimitWait = cmp.Or(config.RateLimitWait, time.Hour)
	config.PollInterval = cmp.Or(config.PollInterval, 2*time.Second)

	w := &Worker{host: session.New(config.Store)}
	w.shared = &shared{
		root:   w,
		config: config,
		log:    cmp.Or(config.Log, slog.Default()),
		queue:  new(queue.Local),
		closed: make(chan struct{}),
	}
	w.draining, w.beginDrain = context.WithCancel(context.Background())
	w.backlog.host = w.host
	w.backlog.limit = config.MaxQueued

	if config.Cluster != nil {
		shared, err := config.Cluster.Join(ctx, &w.hub, w.log)
		if err != nil {
			return nil, err
		}
		w.queue = shared
	}
	return w, nil
}

func (c *Config) check() error {
	switch {
	case c.Store == nil:
		return invalid("this needs a store, and there is none")
	case c.Prepare == nil:
		return invalid("a worker needs a Prepare function")
	case c.Concurrency > MaxConcurrency:
		return invalid("a worker's Concurrency can be at most %d", MaxConcurrency)
	case c.MaxQueued < 0 || c.Retain < 0 || c.PollInterval < 0:
		return invalid("a worker's MaxQueued, Retain and PollInterval cannot be negative")
	}
	return nil
}

// Host returns the worker's host. It reads results, events, snapshots and
// waiting calls, and can make a run in the foreground.
func (w *Worker) Host() *session.Host { return w.host }

// Close ends every Follow and Wait with [ErrClosed], and leaves the cluster. It
// is called once Run has returned, and may be called more than once.
//
// A program that streams events over HTTP closes the worker before it shuts its
// HTTP server down, which would otherwise wait for those streams.
func (w *Worker) Close() {
	w.closeOnce.Do(func() {
		close(w.closed)
		w.queue.Close()
	})
}

func invalid(format string, args ...any) error {
	return runner.Errorf(runner.CodeInvalidRequest, format, args...)
}

func hasCode(err error, code runner.Code) bool {
	return err != nil && runner.AsError(err).Code == code
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
