package mcpserver

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/compose/compose/internal/hosting"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

const (
	// An answer that is stored leads to a new run, at the latest by the worker's next sweep.
	// These say how often and for how long that run is looked for.
	nextRunInterval = 100 * time.Millisecond
	nextRunTimeout  = 10 * time.Second

	eventPage = 256
)

// A state is where a session stands, as far as the principal may know.
type state struct {
	run *session.Run
	// result is nil if the run has not ended, or if the principal may not see its result.
	result *runner.Result
	// pending has the oldest of the calls that wait now.
	pending []session.Pending
}

// await follows a run to its end. If a call that it left waiting has been answered, await also
// follows the run that the answer starts, and so on until no further run is coming. It returns
// earlier if the worker closes, or if the request has waited long enough.
func (c *toolCall) await(ctx context.Context, run *session.Run) (*state, error) {
	waitCtx := ctx
	if c.IsInquiry && c.Rounds == 0 {
		var cancel context.CancelFunc
		waitCtx, cancel = context.WithTimeout(ctx, c.stateWait)
		defer cancel()
	}

	for {
		err := c.follow(waitCtx, run)
		isCutShort := errors.Is(err, worker.ErrClosed) || errors.Is(err, context.DeadlineExceeded)
		if err != nil && !isCutShort {
			return nil, err
		}
		current, err := c.stateAfter(ctx, run.ID)
		if err != nil || isCutShort || !c.movesOn(current) {
			return current, err
		}
		next := c.nextRun(waitCtx, run)
		if next == nil {
			return current, nil
		}
		run = next
		if c.driven != "" {
			c.driven = run.ID
		}
	}
}

// follow returns once a run has ended, and reports its progress meanwhile. A run that
// this request has brought about is reported from its start, however quick it was.
func (c *toolCall) follow(ctx context.Context, run *session.Run) error {
	showsProgress := c.progress.isWanted() && c.mayRead()
	showsAll := showsProgress && run.ID == c.driven && run.ID != c.followed
	c.followed = run.ID
	if !run.Ended.IsZero() && !showsAll {
		return nil
	}
	if !showsProgress {
		_, err := c.worker.Wait(ctx, run.ID)
		return err
	}
	after := run.Events
	if showsAll {
		after = 0
	}
	for event, err := range c.worker.Follow(ctx, run.ID, after) {
		if err != nil {
			return err
		}
		c.progress.show(event)
	}
	return nil
}

func (c *toolCall) stateAfter(ctx context.Context, runID string) (*state, error) {
	run, err := c.worker.Find(ctx, runID)
	if err != nil || run.Ended.IsZero() {
		return &state{run: run}, err
	}
	isVisible, err := c.maySee(ctx, run)
	if err != nil || !isVisible {
		return &state{run: run}, err
	}
	result, err := c.worker.Host().Result(ctx, runID)
	if err != nil {
		return nil, err
	}
	current := &state{run: run, result: result}
	if len(result.Deferred)+len(result.BackgroundCalls)+result.MoreDeferred > 0 {
		current.pending, err = c.worker.Host().Pending(ctx, session.PendingFilter{Session: c.Session, All: true, Limit: hosting.MaxBrief})
	}
	return current, err
}

// maySee reports whether the principal may see a run's result. Without the right to
// read, it sees only a run that its own prompt or its own answer has started.
func (c *toolCall) maySee(ctx context.Context, run *session.Run) (bool, error) {
	if c.mayRead() || run.ID == c.submitted {
		return true, nil
	}
	name := c.principal().Name
	for after := 0; after < run.Events; {
		events, err := c.worker.Host().EventPage(ctx, run.ID, after, eventPage)
		if err != nil || len(events) == 0 {
			return false, err
		}
		for _, event := range events {
			after = event.Seq
			if started, ok := event.Data.(*runner.RunStarted); ok && !started.Woken {
				return started.By == name, nil
			}
			message, ok := event.Data.(*runner.MessageDelivered)
			if ok && message.Kind == runner.MessageAnswer && message.By == name {
				return true, nil
			}
		}
	}
	return false, nil
}

// openCalls returns the calls of a result that this request would ask about or wait for.
// A prompt gets its answer at once, so only an inquiry turns to the calls in the background.
func (c *toolCall) openCalls(result *runner.Result) []runner.DeferredCall {
	switch {
	case result == nil:
		return nil
	case result.Status == runner.Suspended:
		return slices.Concat(result.Deferred, result.BackgroundCalls)
	case result.Status == runner.Succeeded && c.IsInquiry:
		return result.BackgroundCalls
	}
	return nil
}

// movesOn reports whether another run is about to come, since a call that the last one
// left waiting has its answer now.
func (c *toolCall) movesOn(s *state) bool {
	if s.result != nil && s.result.Status == runner.Suspended && len(s.pending) == 0 {
		return true
	}
	return slices.ContainsFunc(c.openCalls(s.result), s.isAnswered)
}

// isAnswered reports whether a call of the result is known to wait no longer.
func (s *state) isAnswered(call runner.DeferredCall) bool {
	isComplete := len(s.pending) < hosting.MaxBrief
	return isComplete && !slices.ContainsFunc(s.pending, func(p session.Pending) bool { return p.ID == call.ID })
}

// nextRun returns the session's latest run once that is no longer last, or nil if none comes.
func (c *toolCall) nextRun(ctx context.Context, last *session.Run) *session.Run {
	ctx, cancel := context.WithTimeout(ctx, nextRunTimeout)
	defer cancel()

	for {
		run, err := c.latestRun(ctx)
		if err == nil && run.ID != last.ID {
			return run
		}
		if err != nil || c.worker.Stats().Draining {
			return nil
		}
		select {
		case <-time.After(nextRunInterval):
		case <-ctx.Done():
			return nil
		}
	}
}
