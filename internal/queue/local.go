package queue

import (
	"context"
	"sync"
	"time"
)

// Local is a [Queue] in memory, for a single node.
type Local struct {
	worker Worker
	ctx    context.Context // of the jobs: Start's values, and never done
	stop   context.CancelFunc
	busy   sync.WaitGroup

	mu    sync.Mutex
	lanes map[Kind]*lane // nil unless it is working
}

// A lane holds the jobs of one kind.
type lane struct {
	free         int
	urgent, rest []Job
	known        map[string]bool // the runs of the jobs that wait or are being done
}

// Start implements [Queue].
func (q *Local) Start(ctx context.Context, w Worker, runs int) error {
	q.ctx, q.worker = context.WithoutCancel(ctx), w
	ctx, q.stop = context.WithCancel(q.ctx)
	q.lanes = map[Kind]*lane{Execute: {free: runs, known: map[string]bool{}}, Announce: {free: announcers, known: map[string]bool{}}}
	q.busy.Go(func() {
		for ctx.Err() == nil {
			for _, job := range w.Sweep(ctx) {
				q.add(job)
			}
			select {
			case <-ctx.Done():
			case <-time.After(sweepEvery):
			}
		}
	})
	return nil
}

// Add implements [Queue].
func (q *Local) Add(_ context.Context, job Job) error {
	q.add(job)
	return nil
}

func (q *Local) add(job Job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.lanes[job.Kind]
	if l == nil || l.known[job.Run] {
		return
	}
	switch l.known[job.Run] = true; {
	case l.free > 0:
		l.free--
		q.busy.Go(func() {
			for more := true; more; job, more = q.after(l, job) {
				q.worker.Work(q.ctx, job)
			}
		})
	case job.Urgent:
		l.urgent = append(l.urgent, job)
	default:
		l.rest = append(l.rest, job)
	}
}

// after returns the job that follows a finished one, or frees its worker.
func (q *Local) after(l *lane, done Job) (next Job, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(l.known, done.Run)
	for _, jobs := range []*[]Job{&l.urgent, &l.rest} {
		if len(*jobs) > 0 && q.lanes != nil {
			next, *jobs = (*jobs)[0], (*jobs)[1:]
			return next, true
		}
	}
	l.free++
	return Job{}, false
}

// Cancel implements [Queue]. There is no other node.
func (*Local) Cancel(context.Context, string) error { return nil }

// Stop implements [Queue].
func (q *Local) Stop() {
	q.mu.Lock()
	q.lanes = nil
	q.mu.Unlock()
	q.stop()
	q.busy.Wait()
}
