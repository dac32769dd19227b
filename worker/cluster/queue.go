package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"github.com/compose/compose/session/postgres"
	"github.com/compose/compose/worker/internal/queue"
	"github.com/compose/compose/worker/internal/ttlset"
)

const (
	// fetchCooldown is the least time between two fetches of jobs.
	fetchCooldown = 5 * time.Millisecond
	// notifyCooldown is the least time between two of a node's notifications that there are
	// new jobs. A job that gets none is found with the next that does, or else by a poll.
	notifyCooldown = river.FetchCooldownMin
	// pollInterval is as long as it is because polls are much of what an idle node costs.
	pollInterval = 500 * time.Millisecond
)

// A sharedQueue is a [queue.Queue] that all the nodes on one database share. River
// has a queue for each [queue.Kind], and one for the sweep.
type sharedQueue struct {
	pool     *pgxpool.Pool
	log      *slog.Logger
	relay    *relay
	producer *river.Client[pgx.Tx] // adds and cancels jobs

	recentGroups ttlset.Set // that this node has lately put a job at the front for

	// These are set by Start.
	handler  queue.Handler
	consumer *river.Client[pgx.Tx] // does jobs

	// lastSweep is when this node last did one of the leader's sweeps. A node does one sweep at a time.
	lastSweep time.Time
}

// runArgs is a [queue.Job] as River stores it.
type runArgs struct {
	Run string `json:"run"`
	// Passes also tells a job that is passed on from the one that is being done,
	// which would otherwise keep it out.
	Passes int `json:"passes,omitempty"`
}

func (runArgs) Kind() string { return "run" }

// Start implements [queue.Queue].
func (q *sharedQueue) Start(ctx context.Context, h queue.Handler, maxRuns int) error {
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(q.work))
	river.AddWorker(workers, river.WorkFunc(q.sweep))

	queues := map[string]river.QueueConfig{
		sweepQueue:             {MaxWorkers: 1},
		string(queue.Announce): {MaxWorkers: queue.MaxAnnouncing},
	}
	if maxRuns > 0 {
		queues[string(queue.Execute)] = river.QueueConfig{MaxWorkers: maxRuns, FetchPollInterval: pollInterval}
	}

	consumer, err := river.NewClient(riverpgxv5.New(q.pool), &river.Config{
		Schema:        postgres.Schema,
		Logger:        q.log,
		Workers:       workers,
		Queues:        queues,
		PeriodicJobs:  periodicSweeps(),
		FetchCooldown: fetchCooldown,

		// River could tell a dead worker only by a job's age, and a run may take any
		// time. So River repeats nothing, and the sweep goes by the run's lease.
		JobTimeout:  -1,
		MaxAttempts: 1,

		CompletedJobRetentionPeriod: time.Minute,
		CancelledJobRetentionPeriod: time.Minute,
		DiscardedJobRetentionPeriod: time.Hour,
	})
	if err != nil {
		return err
	}
	q.handler = h
	q.consumer = consumer
	return consumer.Start(context.WithoutCancel(ctx))
}

// work passes a job to the handler. Ending a run's context cancels the run for
// good, so of River's reasons to end a job only a cancel is passed on.
func (q *sharedQueue) work(jobCtx context.Context, job *river.Job[runArgs]) error {
	ctx, cancel := context.WithCancel(context.WithoutCancel(jobCtx))
	defer cancel()
	stop := context.AfterFunc(jobCtx, func() {
		if errors.Is(context.Cause(jobCtx), river.ErrJobCancelledRemotely) {
			cancel()
		}
	})
	defer stop()

	q.handler.Work(ctx, queue.Job{Kind: queue.Kind(job.Queue), Run: job.Args.Run, Passes: job.Args.Passes})
	return nil
}

// Add implements [queue.Queue].
func (q *sharedQueue) Add(ctx context.Context, job queue.Job) error {
	_, err := q.producer.Insert(ctx, runArgs{Run: job.Run, Passes: job.Passes}, q.insertOptions(job))
	return err
}

// insertOptions places a job, and keeps it out while the same one is unfinished.
func (q *sharedQueue) insertOptions(job queue.Job) *river.InsertOpts {
	unfinished := []rivertype.JobState{
		rivertype.JobStateAvailable, rivertype.JobStatePending, rivertype.JobStateRunning, rivertype.JobStateScheduled,
	}
	metadata, _ := json.Marshal(map[string]string{"group": job.Group}) // strings always encode
	return &river.InsertOpts{
		Queue:      string(job.Kind),
		Priority:   q.priorityOf(job),
		Metadata:   metadata,
		UniqueOpts: river.UniqueOpts{ByArgs: true, ByQueue: true, ByState: unfinished},
	}
}

// Cancel implements [queue.Queue].
func (q *sharedQueue) Cancel(ctx context.Context, run string) error {
	filter := river.NewJobListParams().
		Queues(string(queue.Execute)).
		States(rivertype.JobStateRunning).
		Where("args->>'run' = @run", river.NamedArgs{"run": run})
	found, err := q.producer.JobList(ctx, filter)
	if err != nil || len(found.Jobs) == 0 {
		return err
	}
	_, err = q.producer.JobCancel(ctx, found.Jobs[0].ID)
	return err
}

// Stop implements [queue.Queue].
func (q *sharedQueue) Stop() {
	_ = q.consumer.Stop(context.Background()) // it fails only if its context ends
}

// Close implements [queue.Queue].
func (q *sharedQueue) Close() {
	q.relay.close()
}
