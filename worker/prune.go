package worker

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/compose/compose/session"
	"github.com/compose/compose/snapshot"
)

// pruneTimeout bounds one round of pruning, which a drain has to wait for. The
// next round goes on where it stopped.
const pruneTimeout = 10 * time.Second

// A pruner keeps a worker to one round of pruning at a time.
type pruner struct {
	busy     atomic.Bool
	finished time.Time // when a round last ran to its end; belongs to whoever set busy
	running  sync.WaitGroup
}

// pruneInBackground starts a round of pruning, unless one is under way or was
// finished lately. The sweep does not wait for it, since takeovers would be late.
func (w *Worker) pruneInBackground() {
	p := &w.pruner
	if w.config.Retain == 0 {
		return
	}
	if !p.busy.CompareAndSwap(false, true) {
		return
	}
	interval := min(w.config.Retain/4, time.Minute)
	if time.Since(p.finished) < interval {
		p.busy.Store(false)
		return
	}

	p.running.Go(func() {
		defer p.busy.Store(false)
		ctx, cancel := context.WithTimeout(context.Background(), pruneTimeout)
		defer cancel()

		err := w.prune(ctx)
		if ctx.Err() != nil {
			return
		}
		p.finished = time.Now()
		if err != nil {
			w.log.Warn("pruning failed", "error", err)
		}
	})
}

// cleanUp returns the program's CleanUp, protected from panics, or nil.
func (w *Worker) cleanUp() func(context.Context, *snapshot.Snapshot) error {
	if w.config.CleanUp == nil {
		return nil
	}
	return func(ctx context.Context, last *snapshot.Snapshot) error {
		return w.protect("CleanUp", func() error { return w.config.CleanUp(ctx, last) })
	}
}

// prune removes the sessions that are older than [Config.Retain].
func (w *Worker) prune(ctx context.Context) error {
	if w.config.Retain == 0 {
		return nil
	}
	count, err := w.host.Prune(ctx, session.PruneFilter{OlderThan: w.config.Retain}, w.cleanUp())
	if count > 0 {
		w.log.Info("sessions pruned", "count", count)
	}
	return err
}
