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
	// maxTimeAway is how long after taking a job from River a worker may still take jobs that
	// are handed over. Older jobs may be waiting in River by then, and should not be overtaken
	// for long.
	maxTimeAway = 500 * time.Millisecond
	// shortWait tells whether River has a backlog: with none, a job waits there for less than
	// this.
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

// mayLinger reports whether the worker that has done a job may linger. It may if the job waited
// only briefly, which suggests that River has no others waiting for this worker.
func mayLinger(job *rivertype.JobRow) bool {
	return job.Queue == string(queue.Execute) && job.AttemptedAt.Sub(job.CreatedAt) < shortWait
}

// linger does the jobs that are handed over, until none comes for lingerTime or maxTimeAway has
// passed since taken, the time at which the worker took its job from River.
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
