package batch

import (
	"sync"
	"time"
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

// enter waits for a row's turn. Like wait, it reports false if halt came first.
func (p *pace) enter(halt <-chan struct{}) bool {
	for p.wait(halt) {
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

// wait returns once no rate limit is in force.
func (p *pace) wait(halt <-chan struct{}) bool {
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
		p.allowed, p.successes = max(p.allowed/2, 1), 0
	}
	if until := now.Add(delay); until.After(p.until) {
		p.until = until
	}
}

func (p *pace) quicken() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.successes++; p.allowed < p.most && p.successes >= p.allowed {
		p.allowed, p.successes = p.allowed+1, 0
		p.wake()
	}
}

func (p *pace) slowed() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.allowed < p.most || time.Now().Before(p.until)
}
