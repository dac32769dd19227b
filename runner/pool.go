package runner

import (
	"cmp"
	"context"
	"time"
)

// A pool runs a conversation's jobs side by side, up to a limit.
type pool struct {
	conversation *conversation
	limit        int
	queue        []*job
	running      int
	outcomes     chan outcome
	failure      error // once it is set, no further job starts
}

func (c *conversation) newPool(limit int) pool {
	return pool{conversation: c, limit: limit, outcomes: make(chan outcome, min(limit, 64))}
}

// fail keeps the first reason why the jobs cannot all be finished. It ignores nil.
func (p *pool) fail(err error) { p.failure = cmp.Or(p.failure, err) }

// mayStart is asked before new work. After a failure, a cancel or a pause it is false.
func (p *pool) mayStart(ctx context.Context) bool {
	p.fail(p.conversation.halted(ctx))
	return p.failure == nil
}

// startJobs stores the starts of the jobs that there is room for, with any outcome
// that came before them, and only then lets them run.
func (p *pool) startJobs(ctx context.Context) {
	var starting []*job
	if len(p.queue) > 0 && p.mayStart(ctx) {
		starting = p.queue[:min(len(p.queue), p.limit-p.running)]
		p.queue = p.queue[len(starting):]
	}
	if len(starting)+p.running == 0 {
		return
	}
	c := p.conversation
	for _, j := range starting {
		c.recordStart(j)
	}
	if err := c.run.commit(); err != nil {
		p.fail(err)
		return
	}
	for _, j := range starting {
		j.began = time.Now()
		p.running++
		go c.runJob(ctx, j, p.outcomes)
	}
}

// next waits for a running job to end.
func (p *pool) next() outcome {
	p.running--
	return <-p.outcomes
}
