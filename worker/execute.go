package worker

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker/internal/feed"
)

// rolloutTime is how long a queued run waits for a worker with the version of its
// spec that accepted it. After that, a worker whose version refuses it fails it.
const rolloutTime = 15 * time.Minute

// How long a worker leaves a run alone before it tries again.
const (
	retryAfterFailure = 5 * time.Second // Prepare failed, which may pass
	retryAfterRefusal = time.Minute     // the spec is unknown here, or does not fit the run
)

// prepareAndExecute executes a run, if it needs a worker and this one can take it.
func (w *Worker) prepareAndExecute(ctx context.Context, run *session.Run) {
	if run.Held || !run.Ended.IsZero() || isPostponed(run) || w.postponed.Has(run.ID) {
		return
	}
	setup, done, err := w.prepareUntil(ctx, w.draining, run)
	defer done()
	if errors.Is(err, errGaveUp) {
		return
	}
	if errors.Is(err, ErrUnknownSpec) {
		w.postponed.Add(run.ID, retryAfterRefusal)
		return
	}
	if err != nil {
		w.postponed.Add(run.ID, retryAfterFailure)
		w.log.Error("run cannot be prepared, and will be tried again", "run", run.ID, "spec", run.Spec, "error", err)
		return
	}
	w.execute(run, setup)
}

// execute starts a queued run or takes over an interrupted one, and returns when
// it has ended or left this worker. With no plan it can only end a cancelled run.
func (w *Worker) execute(run *session.Run, setup Setup) {
	w.stats.running.Add(1)
	defer w.stats.running.Add(-1)

	e := &execution{
		worker:       w,
		log:          w.log.With("run", run.ID, "spec", run.Spec),
		forward:      setup.Request.OnEvent,
		wasPostponed: !run.ResumesAt.IsZero(),
	}
	req := setup.Request
	req.OnEvent = e.onEvent
	req.Pause = w.draining.Done()
	req.Hosting.Brief = true
	if w.config.RateLimitWait > 0 {
		req.Hosting.Pacer = w.quotas.For(run.Tenant, w.config.RateLimitWait)
	}

	start := time.Now()
	var result *runner.Result
	var err error
	if time.Since(run.Created) < rolloutTime {
		result, err = w.host.TryExecute(setup.Context, setup.Plan, run, req)
	} else {
		result, err = w.host.Execute(setup.Context, setup.Plan, run.ID, req)
	}

	if e.result == nil {
		e.reportUnfinished(run, result, err)
		return
	}
	e.reportEnd(run, time.Since(start))
	if run.Announce {
		w.addJob(setup.Context, announceJob(run))
	}
}

// An execution watches one run for as long as this worker executes it.
type execution struct {
	worker  *Worker
	log     *slog.Logger
	forward func(runner.Event) // the program's own OnEvent, or nil

	wasPostponed, isPostponed bool // by a rate limit, before this execution and in it

	seq    int            // of the latest stored event that this execution has seen
	result *runner.Result // set if the run ended in this execution
}

// onEvent passes an event to the run's followers, and to the program.
func (e *execution) onEvent(event runner.Event) {
	switch data := event.Data.(type) {
	case *runner.RunRecovered:
		if !e.wasPostponed {
			e.worker.stats.takenOver.Add(1)
			e.log.Info("run taken over")
		}
	case *runner.ModelPostponed:
		e.isPostponed = true
	case *runner.Result:
		notStored := event.Seq == 0
		if notStored || e.endedElsewhere(event) {
			return
		}
		e.result = data
	}

	e.seq = max(e.seq, event.Seq)
	e.worker.hub.Publish(feed.Update{Run: event.RunID, Seq: e.seq, End: event.Terminal(), Event: &event})
	if e.forward != nil {
		e.worker.notify("OnEvent", func() { e.forward(event) })
	}
}

// endedElsewhere reports whether a terminal event is that of a run which another
// worker ended just before this one got to it. The host then repeats that event, and
// gives no other. A run that ends here gives its start or its recovery first, unless
// it was refused and has no event but the terminal one.
func (e *execution) endedElsewhere(terminal runner.Event) bool {
	sawEarlierEvent := e.seq > 0
	hasEarlierEvent := terminal.Seq > 1
	return hasEarlierEvent && !sawEarlierEvent
}

func (e *execution) reportEnd(run *session.Run, took time.Duration) {
	e.worker.notifyEnd(RunEnd{Spec: run.Spec, Result: e.result, Took: took})

	log := e.log.With("status", e.result.Status, "took", took.Round(time.Millisecond))
	if failure := e.result.Error; failure != nil {
		log = log.With("code", failure.Code, "error", failure.Message)
	}
	log.Info("run ended")
}

// reportUnfinished logs why a run did not end here, given what the host returned.
func (e *execution) reportUnfinished(run *session.Run, result *runner.Result, err error) {
	anotherWasFirst := err == nil || result == nil && hasCode(err, runner.CodeConflict)
	if anotherWasFirst || errors.Is(err, session.ErrNotFound) {
		return
	}
	switch {
	case errors.Is(err, runner.ErrPaused) && e.isPostponed:
		e.worker.stats.postponed.Add(1)
		if !e.wasPostponed {
			e.log.Info("run postponed by a rate limit")
		}
	case errors.Is(err, runner.ErrPaused):
		e.log.Info("run handed on")
	case result != nil || hasCode(err, runner.CodeStoreError):
		e.log.Warn("run interrupted, to be taken over", "error", err)
	case run.Status == session.Queued:
		e.worker.postponed.Add(run.ID, retryAfterRefusal)
		e.log.Error("run cannot be started here, and stays queued until another worker takes it or it is cancelled", "error", err)
	default:
		e.worker.postponed.Add(run.ID, retryAfterRefusal)
		e.log.Error("run cannot be taken over here, and stays interrupted until another worker takes it or it is cancelled", "error", err)
	}
}
