package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"

	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/worker/internal/queue"
)

const sweepQueue = "sweep"

// sweepArgs is the job that searches the store for work.
//
// Only River's leader starts periodic jobs, and replacing a dead leader takes up
// to 20 seconds. So there are also backup sweeps, each of which repeats itself for
// a while by snoozing, which needs no leader.
type sweepArgs struct {
	Backup bool `json:"linger,omitempty"`
}

func (sweepArgs) Kind() string { return "sweep" }

const (
	backupLifetime = 45 * time.Second
	backupInterval = 4 * time.Second // a snooze of over 5 seconds would need the leader
)

func periodicSweeps() []*river.PeriodicJob {
	every := func(interval time.Duration, args sweepArgs) *river.PeriodicJob {
		construct := func() (river.JobArgs, *river.InsertOpts) {
			return args, &river.InsertOpts{Queue: sweepQueue}
		}
		return river.NewPeriodicJob(river.PeriodicInterval(interval), construct, &river.PeriodicJobOpts{RunOnStart: true})
	}
	return []*river.PeriodicJob{
		every(queue.SweepInterval, sweepArgs{}),
		every(backupLifetime/3, sweepArgs{Backup: true}),
	}
}

// sweep asks the handler what is left to do, and queues that for all nodes.
func (q *sharedQueue) sweep(ctx context.Context, job *river.Job[sweepArgs]) error {
	maxAge := 3 * queue.SweepInterval
	if job.Args.Backup {
		maxAge = backupLifetime
	}
	if job.AttemptedAt.Sub(job.CreatedAt) > maxAge {
		return nil // a newer sweep has been queued since
	}

	if !job.Args.Backup {
		q.lastSweep = time.Now()
		q.queueWhatIsLeft(ctx)
		return nil
	}
	leaderIsAtWork := time.Since(q.lastSweep) < 2*queue.SweepInterval
	if !leaderIsAtWork {
		q.queueWhatIsLeft(ctx)
	}
	return river.JobSnooze(backupInterval)
}

// queueWhatIsLeft does one sweep. It only logs a failure, since the next sweep tries again.
func (q *sharedQueue) queueWhatIsLeft(ctx context.Context) {
	jobs := q.handler.Sweep(ctx)
	if len(jobs) == 0 {
		return
	}
	if err := q.addMissing(ctx, jobs); err != nil {
		q.log.Warn("the sweep's jobs could not be queued", "error", err)
	}
	if err := q.takeTurns(ctx); err != nil {
		q.log.Warn("the queue's jobs could not be put in turn", "error", err)
	}
}

// missingJobs returns those of the keys $1 that have no job that is queued or with
// a live worker. $2 is the queue of the jobs that execute.
//
// A job that was taken a while ago, and whose work is still to do, has lost its
// worker. It is discarded, since it would keep its replacement out. If its worker
// is alive after all, the run's lease makes the replacement harmless.
const missingJobs = `
	WITH lost AS (
		UPDATE ` + postgres.Schema + `.river_job SET state = 'discarded', finalized_at = now()
		WHERE state = 'running' AND (
			attempted_at < now() - interval '1 day'
			OR attempted_at < now() - CASE queue WHEN $2 THEN interval '3 s' ELSE interval '20 s' END
				AND queue || ' ' || (args->>'run') IN (SELECT unnest($1::text[])))
		RETURNING id)
	SELECT unnest($1::text[])
	EXCEPT
	SELECT queue || ' ' || (args->>'run') FROM ` + postgres.Schema + `.river_job
	WHERE state IN ('available', 'running') AND id NOT IN (SELECT id FROM lost)`

// keyOf names a job as missingJobs does.
func keyOf(job queue.Job) string { return string(job.Kind) + " " + job.Run }

// addMissing queues those of the jobs that River does not have.
func (q *sharedQueue) addMissing(ctx context.Context, jobs []queue.Job) error {
	keys := make([]string, len(jobs))
	for i, job := range jobs {
		keys[i] = keyOf(job)
	}
	rows, err := q.pool.Query(ctx, missingJobs, keys, string(queue.Execute))
	if err != nil {
		return err
	}
	missing := map[string]bool{}
	var key string
	_, err = pgx.ForEachRow(rows, []any{&key}, func() error {
		missing[key] = true
		return nil
	})
	if err != nil {
		return err
	}

	isThere := func(job queue.Job) bool { return !missing[keyOf(job)] }
	return q.insert(ctx, slices.DeleteFunc(jobs, isThere))
}
