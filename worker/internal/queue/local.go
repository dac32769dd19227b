package queue

import (
	"context"
	"sync"
	"time"
)

// Local is a [Queue] in memory, for a worker that is in no cluster. It drops
// the jobs that are added before Start or after Stop; a sweep finds them again.
type Local struct {
	handler   Handler
	jobCtx    context.Context // has the values of Start's context, and never ends
	stopSweep context.CancelFunc
	running   sync.WaitGroup

	mu    sync.Mutex
	lanes map[Kind]*lane // nil before Start and after Stop
}

// A lane holds the jobs of one kind.
type lane struct {
	free   int // how many more jobs may start
	urgent []Job
	normal turns
	known  map[string]bool // the runs of the jobs that are queued or being done
}

// Start implements [Queue].
func (q *Local) Start(ctx context.Context, h Handler, maxRuns int) error {
	q.mu.Lock()
	defer q.mu.Unlock()

	q.handler = h
	q.jobCtx = context.WithoutCancel(ctx)
	q.lanes = map[Kind]*lane{
		Announce: {free: MaxAnnouncing, known: map[string]bool{}},
	}
	if maxRuns > 0 {
		q.lanes[Execute] = &lane{free: maxRuns, known: map[string]bool{}}
	}

	sweepCtx, stop := context.WithCancel(q.jobCtx)
	q.stopSweep = stop
	q.running.Go(func() { q.sweepUntilDone(sweepCtx) })
	return nil
}

func (q *Local) sweepUntilDone(ctx context.Context) {
	for ctx.Err() == nil {
		for _, job := range q.handler.Sweep(ctx) {
			q.add(job)
		}
		select {
		case <-ctx.Done():
		case <-time.After(SweepInterval):
		}
	}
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
	l.known[job.Run] = true

	switch {
	case l.free > 0:
		l.free--
		q.running.Go(func() { q.workThrough(l, job) })
	case job.Urgent:
		l.urgent = append(l.urgent, job)
	default:
		l.normal.push(job)
	}
}

// workThrough does a job, and then those of its lane until none is queued.
func (q *Local) workThrough(l *lane, job Job) {
	for {
		q.handler.Work(q.jobCtx, job)
		next, ok := q.finish(l, job)
		if !ok {
			return
		}
		job = next
	}
}

// finish forgets a job that is done, and takes the next one out of its lane.
func (q *Local) finish(l *lane, done Job) (next Job, ok bool) {
	q.mu.Lock()
	defer q.mu.Unlock()

	delete(l.known, done.Run)
	stopped := q.lanes == nil
	switch {
	case stopped:
		return Job{}, false
	case len(l.urgent) > 0:
		next = l.urgent[0]
		l.urgent = l.urgent[1:]
	case !l.normal.isEmpty():
		next = l.normal.pop()
	default:
		l.free++
		return Job{}, false
	}
	return next, true
}

// Cancel implements [Queue]. There is no other node to tell.
func (*Local) Cancel(string) {}

// Stop implements [Queue].
func (q *Local) Stop() {
	q.mu.Lock()
	q.lanes = nil
	q.mu.Unlock()

	q.stopSweep()
	q.running.Wait()
}

// Close implements [Queue]. There is nothing to release.
func (*Local) Close() {}
