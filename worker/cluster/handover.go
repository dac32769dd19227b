package cluster

import (
	"time"

	"github.com/riverqueue/river/rivertype"

	"github.com/compose/compose/worker/internal/queue"
)

// River writes a job's row three times, which costs about as much as a short run. So a
// worker that has done a job lingers for a moment, and takes the next one that is added on
// its own node without River. It stays one of River's workers meanwhile, so the node's limit
// holds. If the node dies, the sweep finds such a run like any other.
const (
	// lingerTime is how long a worker waits for a job before it goes back to River.
	lingerTime = 50 * time.Millisecond
	// maxTimeAway is how long after River's job a worker may still take others. River's
	// queue may have grown since, and those jobs came first.
	maxTimeAway = 500 * time.Millisecond
	// shortWait is the longest that a job waits in River while there is no backlog.
	shortWait = 100 * time.Millisecond
)

// handOver gives a job to a worker of this node that lingers, and reports whether there was one.
func (q *sharedQueue) handOver(job queue.Job) bool {
	if job.Kind != queue.Execute || job.Passes > 0 {
		return false
	}
	select {
	case q.handedOver <- job:
		return true
	default:
		return false
	}
}

// mayLinger reports whether the worker of a job would keep no other job waiting if it lingered.
func mayLinger(job *rivertype.JobRow) bool {
	return job.Queue == string(queue.Execute) && job.AttemptedAt.Sub(job.CreatedAt) < shortWait
}

// linger does the jobs that are handed over, for a worker that took River's job at a time.
func (q *sharedQueue) linger(taken time.Time, do func(queue.Job)) {
	for time.Since(taken) < maxTimeAway {
		select {
		case job := <-q.handedOver:
			do(job)
		case <-time.After(lingerTime):
			return
		}
	}
}
