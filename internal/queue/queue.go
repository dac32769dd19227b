// Package queue hands a server's work to its workers: those of one process, or
// those of a cluster, through River.
//
// The store is the truth, and a job only points at a run in it. So a job may be
// lost or repeated: the sweep finds what is left to do, and the lease lets one
// worker do it.
package queue

import (
	"context"
	"time"
)

// A Kind is what a job does with its run.
type Kind string

// The kinds of job. Each has workers of its own.
const (
	Execute  Kind = "execute"
	Announce Kind = "announce"
)

// announcers is how many jobs of the kind Announce a node does at once.
const announcers = 16

// sweepEvery is how often the store is searched for work.
const sweepEvery = time.Second

// A Job is one thing to do.
type Job struct {
	Kind Kind
	Run  string
	// Urgent puts it ahead of the others, as for a run that has begun.
	Urgent bool
}

// A Worker does the jobs.
type Worker interface {
	// Work does one job. Only [Queue.Cancel] ends its context.
	Work(ctx context.Context, job Job)
	// Sweep returns the jobs that are left to do, the oldest first. In a cluster,
	// one node is asked for all.
	Sweep(ctx context.Context) []Job
}

// A Queue holds jobs until a worker is free.
type Queue interface {
	// Start begins to work, with up to the given number of runs at once.
	Start(ctx context.Context, w Worker, runs int) error
	// Add queues a job, unless the same one waits or is being done.
	Add(ctx context.Context, job Job) error
	// Cancel hurries the news that a run was cancelled to a worker on another node.
	Cancel(ctx context.Context, run string) error
	// Stop takes no more jobs, and waits for those that are being done.
	Stop()
}
