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
	failure      error  // once it is set, no further job starts
	serial       []*job // those of serial tools that have not ended; only the first is queued or runs
}

func (c *conversation) newPool(limit int) pool {
	return pool{conversation: c, limit: limit}
}

// fail keeps the first reason why the jobs cannot all be finished. It ignores nil.
func (p *pool) fail(err error) { p.failure = cmp.Or(p.failure, err) }

// mayStart is asked before new work. After a failure, a cancel or a pause it is false.
func (p *pool) mayStart(ctx context.Context) bool {
	p.fail(p.conversation.halted(ctx))
	return p.failure == nil
}

// add queues a job. From here on a sub-agent takes its own arrivals.
func (p *pool) add(j *job) {
	if p.outcomes == nil {
		p.outcomes = make(chan outcome, min(p.limit, 64))
	}
	p.enqueue(j)
	if j.tool.Kind() == KindAgent {
		p.conversation.busy = with(p.conversation.busy, j.call.ID, true)
	}
}

// receive is [conversation.receive], while there can be new work.
func (p *pool) receive(ctx context.Context) (ready []*openCall, took bool) {
	c := p.conversation
	if p.failure != nil || c.halted(ctx) != nil {
		return nil, false
	}
	ready, took, err := c.receive(ctx)
	p.fail(err)
	return ready, took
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

// next waits for a running job to end. It returns false without an outcome if a message may have
// arrived, a wait may have ended, or retryAt has come. A zero retryAt means that no retry is
// planned.
func (p *pool) next(ctx context.Context, retryAt time.Time) (o outcome, hasEnded bool) {
	c := p.conversation
	var changed, cancelled, paused <-chan struct{}
	var alarm, retry <-chan time.Time
	if p.failure == nil && c.halted(ctx) == nil {
		changed = c.changed
		alarm = c.alarm()
	}
	if p.failure == nil && !retryAt.IsZero() {
		retry = time.After(time.Until(retryAt))
		cancelled = ctx.Done()
		paused = c.run.req.Pause
	} else if p.running == 0 {
		return o, false
	}

	select {
	case o = <-p.outcomes:
		p.end(o.job)
		return o, true
	case <-cancelled:
		p.fail(context.Cause(ctx))
	case <-paused:
		p.fail(ErrPaused)
	case <-changed:
	case <-alarm:
	case <-retry:
	}
	return o, false
}

// ready yields the outcomes that are there to be had with no wait. Taken together, they
// share a commit with the starts of the jobs that follow them.
func (p *pool) ready(yield func(outcome) bool) {
	for range len(p.outcomes) {
		o := <-p.outcomes
		p.end(o.job)
		if !yield(o) {
			return
		}
	}
}

// end gives up the place of a job whose outcome has been taken.
func (p *pool) end(j *job) {
	p.running--
	p.release(j)
	p.enqueueAfter(j)
}

// release makes the conversation responsible again for the arrivals of a sub-agent that has
// stopped. While the sub-agent ran, it took those itself.
func (p *pool) release(j *job) {
	c := p.conversation
	if c.busy[j.call.ID] {
		delete(c.busy, j.call.ID)
		c.seen = pairing{latest: -1}
	}
}

func (j *job) isSerial() bool { return j.tool.Tool != nil && j.tool.Serial }

// enqueue puts a job in the queue, unless it has to follow another; see [Tool.Serial].
func (p *pool) enqueue(j *job) {
	if j.isSerial() {
		p.serial = append(p.serial, j)
	}
	if !j.isSerial() || len(p.serial) == 1 {
		p.queue = append(p.queue, j)
	}
}

// enqueueAfter puts in the queue the job that had to follow one which has ended.
func (p *pool) enqueueAfter(ended *job) {
	if !ended.isSerial() {
		return
	}
	p.serial = p.serial[1:]
	if len(p.serial) > 0 {
		p.queue = append(p.queue, p.serial[0])
	}
}
