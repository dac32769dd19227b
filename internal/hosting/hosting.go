// Package hosting has what the packages session and worker tell the runner about a run.
// It is internal so that none of it is a promise to an embedder.
package hosting

import "time"

// Options are the part of a request that only a host sets.
type Options struct {
	// Pacer, if set, has the run pause at a rate limit, and not fail.
	Pacer Pacer
	// Arrived is when a request that has waited in a queue was accepted. Whether a
	// call has expired is judged by that time. Default: now.
	Arrived time.Time
	// Cache, if set, is a [*runner.Cache]. It keeps a large session ready from one run to the next.
	Cache any
	// Brief spares a flow the listing of all its waiting calls, which may be
	// thousands. The result and its snapshot then list those that the run has changed,
	// and the oldest others up to [MaxBrief]. See [snapshot.Snapshot.Waiting].
	Brief bool
	// ContextValues are recorded as [runner.RunStarted.Context] by a run that has no plan to give them.
	ContextValues map[string]any
	// SnapshotDigest is recorded as [runner.RunStarted.SnapshotDigest].
	SnapshotDigest string
	// Warnings are recorded when the run begins. See [runner.MaskRequest].
	Warnings []string
}

// MaxBrief is the length up to which a brief result's list of waiting calls is filled.
const MaxBrief = 250
