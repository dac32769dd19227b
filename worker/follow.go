package worker

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker/internal/feed"
)

// followPage is the most events that a follower reads from the store at once.
const followPage = 64

// Wait returns a run once it has ended, in whichever process. A run that
// suspends has ended: its answers start another. [session.Host.Result] has the
// output.
//
// If ctx ends first, or the worker is closed, Wait returns the context's error or
// [ErrClosed]. The run goes on.
func (w *Worker) Wait(ctx context.Context, runID string) (*session.Run, error) {
	// Subscribing before the first look at the store leaves no moment to miss the end in.
	subscription := w.hub.Subscribe(runID, feed.EndOnly)
	defer subscription.Close()

	for {
		run, err := w.Find(ctx, runID)
		if err != nil && ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		if !run.Ended.IsZero() {
			return run, nil
		}

		select {
		case <-subscription.Ready:
		case <-time.After(w.config.PollInterval):
		case <-w.closed:
			return nil, ErrClosed
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Follow yields the events of a run whose Seq is above after, and stops after the
// terminal one. With 0 it starts at the beginning. The run may be queued, under
// way in any process, or over, and may change hands meanwhile. Stored events come
// in order, with no gap or repeat, so a client that reconnects passes the last Seq
// that it has. An after beyond the run's latest event counts as that event's.
//
// Between them come live events, such as deltas of text, whose Seq is 0. They are
// not stored, so a follower misses those from before it began, those of a process
// outside its cluster, and some if it falls behind. The next stored event of the
// model has the whole text. A slow follower never holds a run up.
//
// An error is the last thing yielded. It is the context's error, [ErrClosed], a
// failure of the store, or one that wraps [session.ErrNotFound]. An event's Data
// is shared with other followers, and must not be changed.
func (w *Worker) Follow(ctx context.Context, runID string, after int) iter.Seq2[runner.Event, error] {
	return func(yield func(runner.Event, error) bool) {
		f := &follower{worker: w, runID: runID, yield: yield}
		err := f.follow(ctx, after)
		if errors.Is(err, errFinished) {
			return
		}
		if ctx.Err() != nil {
			err = ctx.Err()
		}
		yield(runner.Event{}, err)
	}
}

// errFinished ends a follower whose run has ended, or whose caller has left its loop.
var errFinished = errors.New("there is nothing more to yield")

// A follower yields the events of one run. The seq of the last one decides what
// may come next, whether that arrives in an update or is read from the store.
type follower struct {
	worker *Worker
	runID  string
	yield  func(runner.Event, error) bool
	seq    int
}

// follow yields events until there is an error, which may be errFinished.
func (f *follower) follow(ctx context.Context, after int) error {
	w := f.worker
	subscription := w.hub.Subscribe(f.runID, feed.Everything)
	defer subscription.Close()
	f.requestUpdates()

	run, err := w.Find(ctx, f.runID)
	if err != nil {
		return err
	}
	f.seq = min(max(after, 0), run.Events)
	err = f.catchUp(ctx, subscription, run)

	// In a cluster the first polls come soon, since the node that executes the run
	// takes a moment to learn that it is followed.
	interval := w.config.PollInterval
	longest := interval
	if w.hub.Relay != nil {
		longest = min(longest, feed.RequestInterval)
		interval = longest / 16
	}
	poll := time.NewTimer(interval)
	defer poll.Stop()

	for err == nil {
		select {
		case <-subscription.Ready:
			err = f.yieldUpdates(ctx, subscription.Take())
		case <-poll.C:
			err = f.poll(ctx, subscription)
			interval = min(4*interval, longest)
			poll.Reset(interval)
		case <-w.closed:
			// The last events of a run that drained may not have been yielded yet.
			if err := f.yieldUpdates(ctx, subscription.Take()); err != nil {
				return err
			}
			return ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

// requestUpdates asks the cluster's other nodes, if any, for the run's updates.
func (f *follower) requestUpdates() {
	if relay := f.worker.hub.Relay; relay != nil {
		relay.Request(f.runID)
	}
}

// poll looks in the store for events whose updates were lost or never sent.
func (f *follower) poll(ctx context.Context, subscription *feed.Subscription) error {
	f.requestUpdates()
	run, err := f.worker.Find(ctx, f.runID)
	if err != nil {
		return err
	}
	return f.catchUp(ctx, subscription, run)
}

// catchUp yields everything up to the latest event that run counts.
func (f *follower) catchUp(ctx context.Context, subscription *feed.Subscription, run *session.Run) error {
	// Updates go first: a delta is dropped once a later event has been yielded.
	if err := f.yieldUpdates(ctx, subscription.Take()); err != nil {
		return err
	}
	if err := f.yieldStored(ctx, run.Events); err != nil {
		return err
	}
	if !run.Ended.IsZero() {
		return errFinished
	}
	return nil
}

// yieldUpdates yields the updates' events, and reads from the store those that
// belong between them.
func (f *follower) yieldUpdates(ctx context.Context, updates []feed.Update) error {
	for _, update := range updates {
		event := update.Event
		previous := update.Seq // of the stored event that comes before this one
		if event != nil && event.Seq > 0 {
			previous = event.Seq - 1
		}
		if err := f.yieldStored(ctx, previous); err != nil {
			return err
		}
		if event == nil || f.seq > previous {
			continue
		}
		if err := f.yieldEvent(*event); err != nil {
			return err
		}
	}
	return nil
}

// yieldStored yields the stored events up to the seq last.
func (f *follower) yieldStored(ctx context.Context, last int) error {
	for f.seq < last {
		events, err := f.worker.host.EventPage(ctx, f.runID, f.seq, min(last-f.seq, followPage))
		if err != nil {
			return err
		}
		if len(events) == 0 { // the run was pruned just now
			return invalid("the events of the run %q were %w", f.runID, session.ErrNotFound)
		}
		for _, event := range events {
			if err := f.yieldEvent(event); err != nil {
				return err
			}
		}
	}
	return nil
}

func (f *follower) yieldEvent(event runner.Event) error {
	f.seq = max(f.seq, event.Seq)
	wantsMore := f.yield(event, nil)
	if !wantsMore || event.Terminal() {
		return errFinished
	}
	return nil
}
