package queue

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"

	"github.com/compose/compose/session/postgres"
)

// MaxRuns is the most runs that a node can do at once.
const MaxRuns = river.QueueNumWorkersMax

const (
	migrationLock = 0x636d7071 // "cmpq"
	jobs          = postgres.Schema + ".river_job"
	sweepQueue    = "sweep"
)

// Cluster is a [Queue] that all the nodes on one PostgreSQL share.
type Cluster struct {
	Pool *pgxpool.Pool
	Log  *slog.Logger

	worker Worker
	client *river.Client[pgx.Tx]
}

// runArgs is a [Job] to River, which has a queue for each [Kind].
type runArgs struct {
	Run string `json:"run"`
}

func (runArgs) Kind() string { return "run" }

// Only River's leader starts periodic jobs, and replacing a dead one takes up
// to 20 seconds. So some sweeps linger: they snooze, which needs no leader.
type sweepArgs struct {
	Linger bool `json:"linger,omitempty"`
}

const (
	lingerFor = 45 * time.Second
	snooze    = 4 * time.Second // River leaves one of over 5 seconds to its leader
)

func (sweepArgs) Kind() string { return "sweep" }

// Start implements [Queue].
func (q *Cluster) Start(ctx context.Context, w Worker, runs int) (err error) {
	if err := q.migrate(ctx); err != nil {
		return fmt.Errorf("set up the queue's tables: %w", err)
	}
	q.worker = w
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(q.work))
	river.AddWorker(workers, river.WorkFunc(q.sweep))
	queues := map[string]river.QueueConfig{sweepQueue: {MaxWorkers: 1}, string(Announce): {MaxWorkers: announcers}}
	if runs > 0 {
		queues[string(Execute)] = river.QueueConfig{MaxWorkers: runs, FetchPollInterval: 200 * time.Millisecond}
	}
	every := func(interval time.Duration, args sweepArgs) *river.PeriodicJob {
		job := func() (river.JobArgs, *river.InsertOpts) { return args, &river.InsertOpts{Queue: sweepQueue} }
		return river.NewPeriodicJob(river.PeriodicInterval(interval), job, &river.PeriodicJobOpts{RunOnStart: true})
	}
	q.client, err = river.NewClient(riverpgxv5.New(q.Pool), &river.Config{
		Schema: postgres.Schema, Logger: q.Log, Workers: workers, Queues: queues,
		PeriodicJobs:  []*river.PeriodicJob{every(sweepEvery, sweepArgs{}), every(lingerFor/3, sweepArgs{Linger: true})},
		FetchCooldown: 5 * time.Millisecond,
		// River could tell a dead worker only by a job's age. The sweep knows by the lease.
		JobTimeout: -1, MaxAttempts: 1,
		CompletedJobRetentionPeriod: time.Minute, CancelledJobRetentionPeriod: time.Minute, DiscardedJobRetentionPeriod: time.Hour,
	})
	if err != nil {
		return err
	}
	return q.client.Start(context.WithoutCancel(ctx))
}

// migrate holds a lock, since River's migrations take none.
func (q *Cluster) migrate(ctx context.Context) error {
	conn, err := connect(ctx, q.Pool)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock($1)`, migrationLock); err != nil {
		return err
	}
	migrator, err := rivermigrate.New(riverpgxv5.New(q.Pool), &rivermigrate.Config{Schema: postgres.Schema, Logger: q.Log})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	return err
}

// connect returns a connection that does not count against the pool.
func connect(ctx context.Context, pool *pgxpool.Pool) (*pgx.Conn, error) {
	conn, err := pool.Acquire(ctx)
	if err != nil {
		return nil, err
	}
	return conn.Hijack(), nil
}

func (q *Cluster) work(jobCtx context.Context, job *river.Job[runArgs]) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(jobCtx))
	defer cancel()
	defer context.AfterFunc(jobCtx, func() {
		if errors.Is(context.Cause(jobCtx), river.ErrJobCancelledRemotely) {
			cancel()
		}
	})()
	q.worker.Work(ctx, Job{Kind: Kind(job.Queue), Run: job.Args.Run})
	return nil
}

func (q *Cluster) sweep(ctx context.Context, job *river.Job[sweepArgs]) error {
	age := job.AttemptedAt.Sub(job.CreatedAt)
	if age > lingerFor || age > 3*sweepEvery && !job.Args.Linger {
		return nil // a later one waits behind it
	}
	if err := q.addMissing(ctx, q.worker.Sweep(ctx)); err != nil {
		q.Log.Warn("the sweep's jobs could not be queued", "error", err)
	}
	if job.Args.Linger {
		return river.JobSnooze(snooze)
	}
	return nil
}

// addMissing queues those of the jobs that no live worker has and that do not wait.
func (q *Cluster) addMissing(ctx context.Context, todo []Job) error {
	runs := make([]string, len(todo))
	for i, job := range todo {
		runs[i] = string(job.Kind) + " " + job.Run
	}
	// A job that was taken a while ago and is still to do has lost its worker, and
	// would keep its successor out. Discarding one that has not does no harm.
	rows, _ := q.Pool.Query(ctx, `
		WITH lost AS (
			UPDATE `+jobs+` SET state = 'discarded', finalized_at = now()
			WHERE state = 'running' AND (attempted_at < now() - interval '1 day'
				OR attempted_at < now() - CASE queue WHEN $2 THEN interval '3 s' ELSE interval '20 s' END
					AND queue || ' ' || (args->>'run') IN (SELECT unnest($1::text[])))
			RETURNING id)
		SELECT unnest($1::text[]) EXCEPT
		SELECT queue || ' ' || (args->>'run') FROM `+jobs+` WHERE state IN ('available', 'running') AND id NOT IN (SELECT id FROM lost)`,
		runs, string(Execute))
	missing := map[string]bool{}
	var name string
	if _, err := pgx.ForEachRow(rows, []any{&name}, func() error { missing[name] = true; return nil }); err != nil {
		return err
	}
	var inserts []river.InsertManyParams
	for i, job := range todo {
		if missing[runs[i]] {
			inserts = append(inserts, insertion(job))
		}
	}
	if len(inserts) == 0 {
		return nil
	}
	_, err := q.client.InsertMany(ctx, inserts)
	return err
}

func insertion(job Job) river.InsertManyParams {
	live := []rivertype.JobState{rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateScheduled}
	opts := &river.InsertOpts{Queue: string(job.Kind), Priority: 2, UniqueOpts: river.UniqueOpts{ByArgs: true, ByQueue: true, ByState: live}}
	if job.Urgent {
		opts.Priority = 1
	}
	return river.InsertManyParams{Args: runArgs{job.Run}, InsertOpts: opts}
}

// Add implements [Queue].
func (q *Cluster) Add(ctx context.Context, job Job) error {
	params := insertion(job)
	_, err := q.client.Insert(ctx, params.Args, params.InsertOpts)
	return err
}

// Cancel implements [Queue].
func (q *Cluster) Cancel(ctx context.Context, run string) error {
	found, err := q.client.JobList(ctx, river.NewJobListParams().Queues(string(Execute)).States(rivertype.JobStateRunning).
		Where("args->>'run' = @run", river.NamedArgs{"run": run}))
	if err == nil && len(found.Jobs) > 0 {
		_, err = q.client.JobCancel(ctx, found.Jobs[0].ID)
	}
	return err
}

// Stop implements [Queue].
func (q *Cluster) Stop() {
	_ = q.client.Stop(context.Background()) // it fails only with its context
}
