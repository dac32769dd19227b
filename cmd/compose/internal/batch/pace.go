package batch

import (
	"context"
	"sync"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// A pace says how many rows may run at once. A rate limit holds back every model
// call and halves that number, which then grows again by one for each round of
// calls that succeed.
type pace struct {
	most  int
	freed chan struct{} // wakes the one caller of enter

	mu               sync.Mutex
	allowed, running int
	successes        int
	until            time.Time
}

func newPace(most int) *pace { return &pace{most: most, allowed: most, freed: make(chan struct{}, 1)} }

// middleware holds each model call back while there is a rate limit. The call's start
// is stored by then, so it is made even if halt ends the wait.
func (p *pace) middleware(halt <-chan struct{}) runner.Middleware {
	return runner.Middleware{
		Name: "pace",
		Model: func(ctx context.Context, call *runner.ModelCall, next runner.ModelHandler) (*llm.Response, error) {
			p.wait(halt, ctx.Done())
			resp, err := next(ctx, call)
			if err == nil {
				p.quicken()
			}
			return resp, err
		},
	}
}

// enter waits for a row's turn. Like wait, it reports false if halt came first.
func (p *pace) enter(halt <-chan struct{}) bool {
	for p.wait(halt, nil) {
		p.mu.Lock()
		free := p.running < p.allowed
		if free {
			p.running++
		}
		p.mu.Unlock()
		if free {
			return true
		}
		select {
		case <-p.freed:
		case <-halt:
		}
	}
	return false
}

func (p *pace) leave() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running--
	p.wake()
}

func (p *pace) wake() {
	select {
	case p.freed <- struct{}{}:
	default:
	}
}

// wait returns true once no rate limit is in force, or false if one of the channels
// is closed first. The second may be nil.
func (p *pace) wait(halt, cancelled <-chan struct{}) bool {
	for {
		p.mu.Lock()
		left := time.Until(p.until)
		p.mu.Unlock()
		select {
		case <-halt:
			return false
		default:
			if left <= 0 {
				return true
			}
		}
		select {
		case <-halt:
		case <-cancelled:
			return false
		case <-time.After(left):
		}
	}
}

// slow takes the refusals of calls that were in flight together as one.
func (p *pace) slow(delay time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.After(p.until) && delay > 0 {
		p.allowed = max(p.allowed/2, 1)
		p.successes = 0
	}
	if until := now.Add(delay); until.After(p.until) {
		p.until = until
	}
}

func (p *pace) quicken() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.successes++
	if p.allowed < p.most && p.successes >= p.allowed {
		p.allowed++
		p.successes = 0
		p.wake()
	}
}

func (p *pace) slowed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.allowed < p.most || time.Now().Before(p.until)
}
