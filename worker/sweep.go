package worker

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/compose/compose/session"
	"github.com/compose/compose/worker/internal/queue"
)

// Limits on how many wakes, and how many announcements, are taken on at once.
const (
	sweepLimit = 500
	unlimited  = math.MaxInt32
)

// sweep searches the store for work. Nothing else watches a waiting session,
// which is why one costs no memory.
func (w *Worker) sweep(ctx context.Context) []queue.Job {
	_, dueErr := w.wakeAll(ctx, w.dueSessions, sweepLimit)
	_, unreadErr := w.wakeAll(ctx, w.unreadSessions, sweepLimit)
	scheduleErr := w.sweepSchedules(ctx)
	executions, executionErr := w.findExecutions(ctx)
	announcements, announcementErr := w.findAnnouncements(ctx, sweepLimit)

	err := errors.Join(dueErr, unreadErr, scheduleErr, executionErr, announcementErr)
	if err != nil && ctx.Err() == nil {
		w.log.Warn("the sweep failed", "error", err)
	}
	w.pruneInBackground()
	return append(executions, announcements...)
}

// findExecutions returns a job for each run that is queued or has lost its
// worker, the oldest first.
func (w *Worker) findExecutions(ctx context.Context) ([]queue.Job, error) {
	open, err := w.host.Runs(ctx, session.RunFilter{Open: true})
	if err != nil {
		return nil, err
	}
	var jobs []queue.Job
	for _, run := range slices.Backward(open) {
		if run.Held || !w.mayBeTaken(&run) {
			continue
		}
		begun := run.Fence > 1 || run.Events > 0
		jobs = append(jobs, queue.Job{Kind: queue.Execute, Run: run.ID, Urgent: begun})
	}
	return jobs, nil
}

// mayBeTaken reports whether a job for a run might find a worker that takes it.
func (w *Worker) mayBeTaken(run *session.Run) bool {
	// In a cluster one node sweeps for all, and another may have a spec that this one
	// lacks. But a run with a SpecPath began on a command line, and is seldom for any.
	if w.config.Cluster != nil && run.SpecPath == "" {
		return true
	}
	return w.mayServe(run.Spec) && !w.postponed.Has(run.ID)
}

// findAnnouncements returns a job for each end that is due to be announced, the
// oldest first.
func (w *Worker) findAnnouncements(ctx context.Context, limit int) ([]queue.Job, error) {
	due, err := w.host.Runs(ctx, session.RunFilter{Due: true, Limit: limit})
	if err != nil {
		return nil, err
	}
	var jobs []queue.Job
	for _, run := range slices.Backward(due) {
		jobs = append(jobs, queue.Job{Kind: queue.Announce, Run: run.ID})
	}
	return jobs, nil
}
