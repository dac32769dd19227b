package worker

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/compose/compose/internal/attended"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker/internal/queue"
)

// Run does the store's work until ctx ends, and then drains: it starts nothing
// more, lets the model calls and tool calls in flight finish, and leaves their
// runs for another worker or the next start to carry on. No run is cancelled.
// The values of ctx reach [Config.Prepare] and the runs.
//
// Run returns nil once it has drained, and an error only if it cannot start.
// Failures after that are logged, and the work is tried again. A worker that has
// drained cannot be run again, but can still submit and follow.
func (w *Worker) Run(ctx context.Context) error {
	if err := w.beginWork(); err != nil {
		return err
	}
	defer w.working.Store(false)

	if err := w.queue.Start(attended.With(ctx), jobHandler{w}, w.config.Concurrency); err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, w.drain)
	defer stop()
	w.sweepOwnSpecs(ctx)

	w.drain()
	w.queue.Stop()
	w.pruner.running.Wait()
	return nil
}

// RunOnce does the work that is due now, and returns: it resumes the sessions
// that have a message or a time to go on with, queues the runs of the ticks that are
// due, executes the runs that are queued or interrupted, tries each announcement that
// is due, and prunes. It suits a program that a scheduler starts. It may be called
// again, but not during another Run or RunOnce.
//
// A run that fails is no error of RunOnce; a store that cannot be searched is.
// If ctx ends, RunOnce drains as [Worker.Run] does and returns the context's error.
func (w *Worker) RunOnce(ctx context.Context) error {
	if err := w.beginWork(); err != nil {
		return err
	}
	defer w.working.Store(false)
	stop := context.AfterFunc(ctx, w.drain)
	defer stop()

	err := w.doDueWork(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}

func (w *Worker) doDueWork(ctx context.Context) error {
	if _, err := w.wakeAll(ctx, w.dueSessions, unlimited); err != nil {
		return err
	}

	if err := w.startDueTicks(ctx); err != nil {
		return err
	}

	// A run may leave messages for the next, such as a prompt that a flow has held up.
	for round := 0; ctx.Err() == nil; round++ {
		woken, err := w.wakeAll(ctx, w.unreadSessions, unlimited)
		if err != nil {
			return err
		}
		if woken == 0 && round > 0 {
			break
		}
		runs, err := w.findExecutions(ctx)
		if err != nil {
			return err
		}
		w.workAll(ctx, runs, w.config.Concurrency)
	}

	announcements, err := w.findAnnouncements(ctx, unlimited)
	if err != nil {
		return err
	}
	w.workAll(ctx, announcements, queue.MaxAnnouncing)

	return w.prune(ctx)
}

// workAll does jobs in this process, up to limit at once, and waits for them.
func (w *Worker) workAll(ctx context.Context, jobs []queue.Job, limit int) {
	if limit == 0 {
		return
	}
	var group errgroup.Group
	group.SetLimit(limit)
	for _, job := range jobs {
		group.Go(func() error {
			w.work(context.WithoutCancel(ctx), job)
			return nil
		})
	}
	_ = group.Wait() // a job logs its own failure
}

func (w *Worker) beginWork() error {
	if w != w.root {
		return invalid("a worker that acts for a principal does none of the work")
	}
	if w.draining.Err() != nil || isClosed(w.closed) {
		return invalid("the worker has stopped, and cannot be run again")
	}
	if !w.working.CompareAndSwap(false, true) {
		return invalid("the worker is running already")
	}
	return nil
}

// drain pauses the runs under way, and keeps new ones from starting.
func (w *Worker) drain() {
	w.drainOnce.Do(func() {
		w.log.Info("stopping once the calls in flight have finished", "runs", w.stats.running.Load())
		w.beginDrain()
	})
}

// A jobHandler is a worker as its queue sees it.
type jobHandler struct{ worker *Worker }

func (h jobHandler) Work(ctx context.Context, job queue.Job) { h.worker.work(ctx, job) }
func (h jobHandler) Sweep(ctx context.Context) []queue.Job   { return h.worker.sweep(ctx) }

// work does one job. The job may be stale, so the store decides what is left to do.
func (w *Worker) work(ctx context.Context, job queue.Job) {
	if w.draining.Err() != nil {
		return
	}
	run, err := w.runOf(ctx, job)
	if errors.Is(err, session.ErrNotFound) { // it was pruned
		return
	}
	if err != nil {
		w.log.Warn("a job is left for the sweep", "run", job.Run, "error", err)
		return
	}

	switch job.Kind {
	case queue.Execute:
		w.prepareAndExecute(ctx, run)
		if w.postponed.Has(run.ID) {
			w.passOn(ctx, job, run)
		}
	case queue.Announce:
		w.announce(ctx, run)
	}
}

func (w *Worker) runOf(ctx context.Context, job queue.Job) (*session.Run, error) {
	if job.Accepted != nil {
		return job.Accepted, nil
	}
	return w.host.Find(context.WithoutCancel(ctx), job.Run)
}

// A run that no node can take must not circle for ever, so only a new one is passed
// on, and only so often. After that each sweep offers it once.
const (
	maxPasses    = 16
	maxAgeToPass = 5 * time.Second
)

// passOn offers the other nodes of a cluster a run that this one has taken and cannot
// execute, as when it lacks the spec.
func (w *Worker) passOn(ctx context.Context, job queue.Job, run *session.Run) {
	if w.config.Cluster == nil || job.Passes >= maxPasses || time.Since(run.Created) > maxAgeToPass {
		return
	}
	next := executeJob(run)
	next.Passes = job.Passes + 1
	w.addJob(ctx, next)
}
