// Package queue holds a worker's jobs until it has room for them.
//
// A job only points at a run in the store, which holds the truth. So a job may
// be lost or repeated. The sweep, a periodic search of the store, finds what is
// left to do, and a run's lease lets only one worker execute it.
package queue

import (
	"context"
	"time"

	"github.com/compose/compose/session"
)

// A Kind is what a job does with its run.
type Kind string

// The kinds of job. Each has its own limit on how many are done at once, so a
// slow webhook holds up no run.
const (
	Execute  Kind = "execute"
	Announce Kind = "announce"
)

const (
	// MaxAnnouncing is how many jobs of the kind Announce a worker does at once.
	MaxAnnouncing = 16
	// SweepInterval is how often the store is searched for work.
	SweepInterval = time.Second
)

// A Job is one thing to do.
type Job struct {
	Kind Kind
	Run  string
	// Number is that of the run, which orders jobs by age. It is 0 if it is not known.
	Number int64
	// Accepted, unless it is nil, is the run as this process has just stored it. It spares
	// the handler a read. A queue may drop it.
	Accepted *session.Run
	// Group is the same for the runs of one spec and tenant. Groups take turns, so that the
	// backlog of one does not starve another.
	Group string
	// Urgent puts the job ahead of the others, as for a run that has begun.
	Urgent bool
	// Passes counts the nodes of a cluster that have taken the job and could not do it.
	Passes int
}

// A Handler does the jobs of a [Queue].
type Handler interface {
	// Work does one job. It is called concurrently. Its context has the values
	// of the one given to [Queue.Start], and only [Queue.Cancel] ends it.
	Work(ctx context.Context, job Job)
	// Sweep returns the jobs that are left to do, the oldest first. In a cluster,
	// one node is asked on behalf of all.
	Sweep(ctx context.Context) []Job
}

// A Queue holds jobs. Add and Cancel may be called concurrently, and at any time.
type Queue interface {
	// Start begins to pass jobs to h, with up to maxRuns of the kind Execute at
	// once. It is called at most once.
	Start(ctx context.Context, h Handler, maxRuns int) error
	// Add queues a job, unless the same one is queued or being done.
	Add(ctx context.Context, job Job) error
	// Cancel ends the context of the job that executes a run on another node. If
	// the word is lost, that node learns of the cancel when it next renews its lease.
	Cancel(run string)
	// Stop starts no more jobs, and waits for those that are being done. It is
	// called once, after a Start that succeeded.
	Stop()
	// Close releases the queue's connections.
	Close()
}
