package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivertype"

	"github.com/compose/compose/internal/gather"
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
	// pollInterval is how often a node asks for jobs without a notification. It is long because
	// polls are much of what an idle node costs.
	pollInterval = 500 * time.Millisecond
	// maxAdditions is the most jobs that are added in one transaction.
	maxAdditions = 256
)

// A sharedQueue is a [queue.Queue] that all the nodes on one database share. River
// has a queue for each [queue.Kind], and one for the sweep.
type sharedQueue struct {
	pool     *pgxpool.Pool
	log      *slog.Logger
	relay    *relay
	producer *river.Client[pgx.Tx] // adds jobs

	additions  gather.Queue[*addition]
	handedOver chan queue.Job // to the workers that linger

	recentGroups ttlset.Set // the groups for which this node has lately put a job at the front

	// These are set by Start.
	handler  queue.Handler
	consumer *river.Client[pgx.Tx] // does jobs

	// lastSweep is when this node last did one of the leader's sweeps. A node does one sweep at a time.
	lastSweep time.Time
}

// runArgs is a [queue.Job] as River stores it.
type runArgs struct {
	Run string `json:"run"`
	// Passes is [queue.Job.Passes]. It also makes a job that is passed on differ from the one
	// that is still running, so that River does not drop it as a duplicate.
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

// work passes a job to the handler, and then any that are handed over. The handler does not get
// River's cancellations, because ending a run's context would cancel the run for good.
func (q *sharedQueue) work(ctx context.Context, job *river.Job[runArgs]) error {
	taken := time.Now()
	do := func(job queue.Job) { q.do(context.WithoutCancel(ctx), job) }

	do(queue.Job{Kind: queue.Kind(job.Queue), Run: job.Args.Run, Passes: job.Args.Passes})
	if mayLinger(job.JobRow) {
		q.linger(taken, do)
	}
	return nil
}

// do passes one job to the handler, with a context that [sharedQueue.Cancel] ends.
func (q *sharedQueue) do(ctx context.Context, job queue.Job) {
	if job.Kind == queue.Execute {
		var done func()
		ctx, done = q.relay.cancels.watch(ctx, job.Run)
		defer done()
	}
	q.handler.Work(ctx, job)
}

// An addition is a job on its way to River.
type addition struct {
	job queue.Job
	err error
}

// Add implements [queue.Queue]. Jobs that are added at the same time share a transaction.
func (q *sharedQueue) Add(ctx context.Context, job queue.Job) error {
	if q.handOver(job) {
		return nil
	}
	a := &addition{job: job}
	if err := q.additions.Do(ctx, a); err != nil {
		return err
	}
	return a.err
}

func (q *sharedQueue) addGroup(ctx context.Context, group []*addition) {
	jobs := make([]queue.Job, len(group))
	for i, a := range group {
		jobs[i] = a.job
	}
	err := q.insert(ctx, jobs)
	for _, a := range group {
		a.err = err
	}
}

// insert gives River some jobs. It leaves out any that is there twice, which River would refuse.
func (q *sharedQueue) insert(ctx context.Context, jobs []queue.Job) error {
	// One order for all, so that a sweep and a node that add the same jobs cannot wait for each other.
	slices.SortFunc(jobs, func(a, b queue.Job) int { return cmp.Or(cmp.Compare(a.Number, b.Number), cmp.Compare(a.Kind, b.Kind)) })

	var inserts []river.InsertManyParams
	seen := map[queue.Job]bool{}
	for _, job := range jobs {
		identity := queue.Job{Kind: job.Kind, Run: job.Run, Passes: job.Passes}
		if seen[identity] {
			continue
		}
		seen[identity] = true
		args := runArgs{Run: job.Run, Passes: job.Passes}
		inserts = append(inserts, river.InsertManyParams{Args: args, InsertOpts: q.insertOptions(job)})
	}
	if len(inserts) == 0 {
		return nil
	}
	_, err := q.producer.InsertMany(ctx, inserts)
	return err
}

// insertOptions gives a job its queue and its priority, and has River skip it if the same job is
// there and has not finished.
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
func (q *sharedQueue) Cancel(run string) {
	q.relay.cancel(run)
}

// Stop implements [queue.Queue].
func (q *sharedQueue) Stop() {
	_ = q.consumer.Stop(context.Background()) // it fails only if its context ends
}

// Close implements [queue.Queue].
func (q *sharedQueue) Close() {
	q.relay.close()
}
