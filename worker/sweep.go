package worker

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/compose/compose/session"
	"github.com/compose/compose/worker/internal/queue"
)

// Limits on how many wakes, and how many announcements, are taken on at once.
const (
	sweepLimit = 500
	unlimited  = math.MaxInt32
)

// sweepOwnSpecs queues the runs that nobody asks for, until ctx ends: those of ticks,
// of times that have come and of unread messages. That takes a spec's plan, so each node
// of a cluster does it for its own specs, and the store lets one of them through.
//
// Nothing else watches a waiting session, which is why one costs no memory.
func (w *Worker) sweepOwnSpecs(ctx context.Context) {
	// Ticks do not wait behind a burst of sessions to wake, since a late tick is skipped.
	var sweeps sync.WaitGroup
	sweeps.Go(func() { w.repeatSweep(ctx, w.startDueTicks) })
	sweeps.Go(func() { w.repeatSweep(ctx, w.wakeSessions) })
	sweeps.Wait()
}

// repeatSweep calls search at once and then at each interval, until ctx ends.
func (w *Worker) repeatSweep(ctx context.Context, search func(context.Context) error) {
	ticker := time.NewTicker(queue.SweepInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		w.logSweepFailure(ctx, search(ctx))
		select {
		case <-ctx.Done():
		case <-ticker.C:
		}
	}
}

func (w *Worker) wakeSessions(ctx context.Context) error {
	_, dueErr := w.wakeAll(ctx, w.dueSessions, sweepLimit)
	_, unreadErr := w.wakeAll(ctx, w.unreadSessions, sweepLimit)
	return errors.Join(dueErr, unreadErr)
}

func (w *Worker) logSweepFailure(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		w.log.Warn("the sweep failed", "error", err)
	}
}

// sweep searches the store for the work that is left on the runs that it has.
// That takes no plan, so in a cluster one node does it for all.
func (w *Worker) sweep(ctx context.Context) []queue.Job {
	executions, executionErr := w.findExecutions(ctx)
	announcements, announcementErr := w.findAnnouncements(ctx, sweepLimit)

	w.logSweepFailure(ctx, errors.Join(executionErr, announcementErr))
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
		if run.Held || isPostponed(&run) || !w.mayBeTaken(&run) {
			continue
		}
		job := executeJob(&run)
		hasBegun := run.Fence > 1 || run.Events > 0
		job.Urgent = hasBegun && run.ResumesAt.IsZero()
		jobs = append(jobs, job)
	}
	return jobs, nil
}

func executeJob(run *session.Run) queue.Job {
	return queue.Job{Kind: queue.Execute, Run: run.ID, Number: run.Number, Group: groupOf(run.Tenant, run.Spec)}
}

// maxCarriedRequest is the size of the largest request that waits in memory with its job.
const maxCarriedRequest = 8 << 10

// acceptedJob is executeJob for a run that the host has just accepted. If another process takes
// or ends the run before the job's turn comes, its fence says so.
func acceptedJob(run *session.Run) queue.Job {
	job := executeJob(run)
	isNew := run.Status == session.Queued && run.Fence == 1
	if isNew && len(run.Request) <= maxCarriedRequest {
		job.Accepted = new(*run)
	}
	return job
}

func announceJob(run *session.Run) queue.Job {
	return queue.Job{Kind: queue.Announce, Run: run.ID, Number: run.Number}
}

func groupOf(tenant, spec string) string { return session.StoredName(tenant, spec) }

// isPostponed reports whether a run still waits out a rate limit.
func isPostponed(run *session.Run) bool { return time.Now().Before(run.ResumesAt) }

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
		jobs = append(jobs, announceJob(&run))
	}
	return jobs, nil
}
