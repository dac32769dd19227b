package cluster

import (
	"context"
	"sync"
)

// cancels ends the contexts of the jobs that this node does for a run. Its zero value is
// ready for use.
type cancels struct {
	mu    sync.Mutex
	byRun map[string]*watchedRun
}

// A watchedRun has the context that a run's jobs share. A run can briefly have two jobs on one
// node, until the later one finds that the run is already held.
type watchedRun struct {
	ctx    context.Context
	cancel context.CancelFunc
	jobs   int
}

// watch returns the context for a job of a run, which cancel can end. The caller must call done
// when the job has ended.
func (c *cancels) watch(parent context.Context, run string) (ctx context.Context, done func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byRun == nil {
		c.byRun = map[string]*watchedRun{}
	}
	watched := c.byRun[run]
	if watched == nil {
		watched = new(watchedRun)
		watched.ctx, watched.cancel = context.WithCancel(parent)
		c.byRun[run] = watched
	}
	watched.jobs++
	return watched.ctx, func() { c.forget(run) }
}

func (c *cancels) forget(run string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	watched := c.byRun[run]
	watched.jobs--
	if watched.jobs == 0 {
		watched.cancel()
		delete(c.byRun, run)
	}
}

// cancel does nothing for a run that is not on this node.
func (c *cancels) cancel(run string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if watched := c.byRun[run]; watched != nil {
		watched.cancel()
	}
}
