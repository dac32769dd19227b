package worker

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/spec"
)

const (
	// wakePage is how many due calls, or unread mailboxes, are read from the store at once.
	wakePage = 500
	// maxWaking is how many sessions are being woken at once.
	maxWaking = 8
	// wakePrefix starts the id of a run that nobody has asked for.
	wakePrefix = "r-wake-"
	// A session is left alone for a while after such a run was refused when its turn came, as when a
	// layer could not start. Each try leaves a failed run, so the pause triples up to the longest.
	firstRejectionPause   = 5 * time.Second
	longestRejectionPause = 15 * time.Minute
	countedRejections     = 6
)

// A wakeable session has no open run, and has something to go on with: a wait whose
// time is up, or unread messages.
type wakeable struct{ tenant, session, spec, lastRun string }

// A finder yields the sessions to wake of one spec, or of all if it is empty. It may yield one twice.
type finder func(ctx context.Context, spec string, page int) iter.Seq2[wakeable, error]

// dueSessions is a finder.
func (w *Worker) dueSessions(ctx context.Context, spec string, page int) iter.Seq2[wakeable, error] {
	return func(yield func(wakeable, error) bool) {
		filter := session.PendingFilter{Spec: spec, ExpiresBefore: time.Now(), All: true, Limit: page}
		for {
			calls, err := w.host.Pending(ctx, filter)
			if err != nil {
				yield(wakeable{}, err)
				return
			}
			for _, call := range calls {
				filter.After = call.Cursor
				if !yield(wakeable{call.Tenant, call.Session, call.Spec, call.RunID}, nil) {
					return
				}
			}
			if len(calls) < page {
				return
			}
		}
	}
}

// unreadSessions is a finder.
func (w *Worker) unreadSessions(ctx context.Context, spec string, page int) iter.Seq2[wakeable, error] {
	return func(yield func(wakeable, error) bool) {
		filter := session.UnreadFilter{Spec: spec, Limit: page}
		for {
			sessions, err := w.host.Unread(ctx, filter)
			if err != nil {
				yield(wakeable{}, err)
				return
			}
			for _, unread := range sessions {
				filter.After = session.StoredName(unread.Tenant, unread.Session)
				if !yield(wakeable{unread.Tenant, unread.Session, unread.Spec, unread.LastRun}, nil) {
					return
				}
			}
			if len(sessions) < page {
				return
			}
		}
	}
}

// wakeAll queues a run for each wakeable session, up to about limit for each spec, and returns how many.
func (w *Worker) wakeAll(ctx context.Context, find finder, limit int) (int, error) {
	if len(w.config.Specs) == 0 {
		return w.wakeEach(ctx, find(ctx, "", wakePage), limit)
	}

	// Mostly there is none, and one query says so for all specs.
	hasAny := false
	for _, err := range find(ctx, "", 1) {
		if err != nil {
			return 0, err
		}
		hasAny = true
		break
	}
	// Those of other specs are not read: there may be many, and they stay.
	total := 0
	for i := 0; hasAny && i < len(w.config.Specs); i++ {
		woken, err := w.wakeEach(ctx, find(ctx, w.config.Specs[i], wakePage), limit)
		total += woken
		if err != nil {
			return total, err
		}
	}
	return total, nil
}

func (w *Worker) wakeEach(ctx context.Context, found iter.Seq2[wakeable, error], limit int) (int, error) {
	var group errgroup.Group
	group.SetLimit(maxWaking)
	var woken atomic.Int64
	var failure error
	tried := map[string]bool{} // one run takes all that a session has
	for s, err := range found {
		if err != nil || woken.Load() >= int64(limit) {
			failure = err
			break
		}
		if tried[s.name()] || w.postponed.Has(s.key()) {
			continue
		}
		tried[s.name()] = true
		group.Go(func() error {
			if w.wake(ctx, s) != nil {
				woken.Add(1)
			}
			return nil
		})
	}
	_ = group.Wait() // wake logs its own failures
	return int(woken.Load()), failure
}

func (s wakeable) name() string { return session.StoredName(s.tenant, s.session) }

// key names the session among the postponed. It includes the id of the last run, so a
// postponement stops applying once another run has changed the session.
func (s wakeable) key() string { return s.lastRun + " " + s.name() }

// wake returns the run that it has queued for a session, or nil.
func (w *Worker) wake(ctx context.Context, s wakeable) *session.Run {
	run, err := w.queueWake(ctx, s)
	if err == nil {
		w.addJob(ctx, acceptedJob(run))
		return run
	}

	reason := runner.AsError(err).Reason
	anotherWasFirst := hasCode(err, runner.CodeConflict) || reason == runner.ReasonNothingDue || errors.Is(err, session.ErrNotFound)
	nextSweepMayDoBetter := hasCode(err, runner.CodeStoreError) || errors.Is(err, errGaveUp) || ctx.Err() != nil
	switch {
	case errors.Is(err, ErrUnknownSpec):
		w.postponed.Add(s.key(), time.Hour)
	case errors.Is(err, errRejectedLately):
		w.postponed.Add(s.key(), firstRejectionPause)
	case errors.Is(err, errNotPrepared):
		w.postponed.Add(s.key(), retryAfterFailure)
		w.log.Error("a session cannot be woken, and will be tried again", "session", s.session, "tenant", s.tenant, "error", err)
	case !anotherWasFirst && !nextSweepMayDoBetter:
		w.postponed.Add(s.key(), retryAfterRefusal)
		w.log.Error("a session has a message or a time to go on with, and cannot be resumed", "session", s.session, "tenant", s.tenant, "error", err)
	}
	return nil
}

var (
	errRejectedLately = errors.New("the last run that woke the session was refused")
	errNotPrepared    = errors.New("its run cannot be prepared")
)

// queueWake stores a run that takes a session's messages and the times that have come.
// Nobody has asked for that run, so it keeps the limits and the tools of the last.
func (w *Worker) queueWake(ctx context.Context, s wakeable) (*session.Run, error) {
	w, err := w.inTenant(s.tenant)
	if err != nil {
		return nil, err
	}
	last := &session.Run{ID: s.lastRun, Session: s.session, Tenant: s.tenant} // if the session came from a snapshot
	runs, err := w.host.Runs(ctx, session.RunFilter{Session: s.session, Limit: countedRejections})
	if err != nil {
		return nil, err
	}
	if len(runs) > 0 {
		last = &runs[0]
	}
	if time.Since(last.Ended) < pauseAfter(runs) {
		return nil, errRejectedLately
	}

	last.Spec = s.spec
	setup, done, err := w.prepareUntil(ctx, w.draining, last)
	defer done()
	if errors.Is(err, errGaveUp) || errors.Is(err, ErrUnknownSpec) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotPrepared, err)
	}
	limits, err := w.lastLimits(ctx, runs)
	if err != nil {
		return nil, err
	}

	req := session.Request{Request: setup.Request, Session: s.session, SpecPath: last.SpecPath, Announce: w.config.Announce != nil}
	req.Mode = runner.ModeWake
	req.RunID = ids.New(wakePrefix)
	req.Hosting.Brief = true
	req.Limits = req.Limits.Override(limits)
	req.Tools = nil // a resume with none keeps the session's choice
	return w.host.Accept(ctx, setup.Plan, req)
}

// pauseAfter returns how long a session is left alone after its latest runs, the newest first.
func pauseAfter(runs []session.Run) time.Duration {
	var pause time.Duration
	for _, run := range runs {
		wasRejected := strings.HasPrefix(run.ID, wakePrefix) && run.Status == runner.Failed && run.Events == 1
		if !wasRejected {
			break
		}
		pause = min(max(3*pause, firstRejectionPause), longestRejectionPause)
	}
	return pause
}

// lastLimits returns the limits that the request of a session's last run set, given its latest
// runs. It passes over the runs that were refused, which have no first event to say.
func (w *Worker) lastLimits(ctx context.Context, runs []session.Run) (spec.Limits, error) {
	for len(runs) > 0 {
		events, err := w.host.Events(ctx, runs[0].ID, 0, 1)
		if err != nil {
			return spec.Limits{}, err
		}
		for _, event := range events {
			if started, ok := event.Data.(*runner.RunStarted); ok {
				return started.Limits, nil
			}
		}
		runs, err = w.host.Runs(ctx, session.RunFilter{Session: runs[0].Session, Before: runs[0].Number, Limit: 1})
		if err != nil {
			return spec.Limits{}, err
		}
	}
	return spec.Limits{}, nil
}
