package runner

import (
	"context"
	"slices"
	"sync"

	"github.com/compose/compose/llm"
)

// idle is called when a run has nothing to do but wait. Instead of suspending the run, it keeps
// it open for as long as the request's OnIdle takes. It reports whether an answer, a message or
// the end of a wait has come, so that the run can go on.
func (c *conversation) idle(ctx context.Context) (goesOn bool, err error) {
	r := c.run
	if c.parent != nil || r.req.OnIdle == nil || c.halted(ctx) != nil {
		return false, nil
	}
	r.restartClocks()
	c.record(&IdleStarted{})
	if err := r.commit(); err != nil {
		return false, err
	}
	calls := slices.DeleteFunc(r.waitingNow(), func(call DeferredCall) bool { return call.Background })
	answers := c.callOnIdle(ctx, calls)
	r.clocksStopped = r.now()
	r.wasIdle = ctx.Err() != nil

	r.queueAnswers(answers, calls)
	if err := r.readMail(false); err != nil {
		return false, err
	}
	hasMessage := r.hasMail()
	ready, took, err := c.receive(ctx)
	c.record(&IdleEnded{LimitsRenewed: len(ready) > 0 && (hasMessage || c.driver != nil)})
	c.seen = pairing{latest: -1} // try again: renewed limits may let it take messages that it had left
	// An OnIdle whose answers are all refused would only give them again.
	return len(ready) > 0 || took && answers.IsZero(), err
}

// callOnIdle calls the request's OnIdle, and ends its context once the run has an arrival.
func (c *conversation) callOnIdle(ctx context.Context, calls []DeferredCall) Answers {
	ctx, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop()
	watcher.Go(func() {
		defer stop()
		for ctx.Err() == nil {
			if arrivals, err := c.pollArrivals(); len(arrivals) > 0 || err != nil {
				return
			}
			select {
			case <-c.changed:
			case <-c.alarm():
			case <-c.run.req.Pause:
				return
			case <-ctx.Done():
			}
		}
	})
	return c.run.req.OnIdle(ctx, calls)
}

// queueAnswers makes a message of each answer that OnIdle has returned.
func (r *run) queueAnswers(answers Answers, calls []DeferredCall) {
	waiting := byID(calls)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range answers.IDs() {
		m := &Message{Kind: MessageAnswer, Answers: answers.For(id), Arrived: r.now()}
		if call := waiting[id]; call != nil {
			m.Since = call.Since
		}
		r.mail.undelivered = append(r.mail.undelivered, m)
	}
}

// renewLimits starts the limits that are per run anew, at the end of an idle time. What has been
// spent still counts towards the limits of the prompt and of the session.
func (s *state) renewLimits() {
	spent := s.usage
	spent.Requests = s.modelCalls
	s.earlier = earlierUsage{prompt: s.earlier.prompt.Add(spent), session: s.earlier.session.Add(spent)}
	s.usageBefore = s.usageBefore.Add(s.usage)
	s.usage = llm.Usage{}
	s.modelCalls = 0
	s.screenCalls = 0
	s.elapsed = 0
	s.lastCall = false
}

// totalUsage returns all that the run has used, including before its limits were renewed.
func (s *state) totalUsage() llm.Usage {
	if s.usageBefore == (llm.Usage{}) {
		return s.usage
	}
	return s.usageBefore.Add(s.usage)
}
