package worker

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

const (
	announceTimeout = 15 * time.Second // of one try
	giveUpAfter     = 72 * time.Hour   // counted from the run's end
)

// A refusal is a receiver's word on whether, and when, to try again.
type refusal struct {
	message    string
	retryAfter time.Duration
	forGood    bool
}

func (r *refusal) Error() string { return r.message }

// announce tries once to deliver a run's end, and stores the outcome. If the
// try fails, a later sweep finds that the next one is due.
func (w *Worker) announce(ctx context.Context, run *session.Run) {
	if !run.Announce || run.Ended.IsZero() {
		return
	}
	events, err := w.host.Events(ctx, run.ID, run.Events-1, 1)
	if err != nil || len(events) == 0 {
		return
	}

	failure := w.deliver(ctx, events[0])
	age := time.Since(run.Ended)
	refused, _ := errors.AsType[*refusal](failure)
	var outcome session.Signal
	switch {
	case failure == nil:
		outcome.Announced = true
		w.stats.delivered.Add(1)
	case age > giveUpAfter, refused != nil && refused.forGood:
		outcome.Announced = true
		w.stats.dropped.Add(1)
		w.log.Error("the webhook was given up", "run", run.ID, "error", failure)
	default:
		outcome.Postpone = backoff(age)
		if refused != nil {
			outcome.Postpone = max(outcome.Postpone, min(refused.retryAfter, giveUpAfter-age))
		}
		w.stats.failed.Add(1)
		w.log.Warn("the webhook failed", "run", run.ID, "error", failure, "next_try_in", outcome.Postpone.Round(time.Second))
	}

	err = w.config.Store.Signal(ctx, run.ID, outcome)
	if err != nil && !errors.Is(err, session.ErrNotFound) {
		w.log.Warn("the webhook will be sent again", "run", run.ID, "error", err)
	}
}

func (w *Worker) deliver(ctx context.Context, terminal runner.Event) error {
	if w.config.Announce == nil {
		return errors.New("this node has no webhook")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, announceTimeout, fmt.Errorf("no answer within %s", announceTimeout))
	defer cancel()
	return w.protect("Announce", func() error { return w.config.Announce(ctx, terminal) })
}

// backoff returns the wait before the next try, for a run that ended age ago.
// Waiting about as long again doubles the intervals, with no count of tries to store.
func backoff(age time.Duration) time.Duration {
	wait := min(max(age, time.Second), time.Hour)
	jitter := rand.N(wait / 4)
	return wait - jitter
}
