package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// maxLateness is how long after a tick its run may start without the tick having
// been missed. It lets a worker that the system's cron starts find the tick due.
const maxLateness = 5 * time.Minute

// A tickCheck is one sweep's look at one schedule.
//
// Whatever it decides is saved as the next version of the store's record, together
// with the tick's run if there is one. So of several workers one deals with a tick,
// the others get [session.ErrConflict], and a crash leaves nothing half done.
type tickCheck struct {
	worker   *Worker
	store    session.ScheduleStore
	schedule *schedule
	record   session.ScheduleState // as stored; zero if the schedule is new
	now      time.Time             // by the store's clock
}

// run starts or skips the schedule's latest tick, if that is due. Earlier ticks
// that are due as well never get runs of their own.
func (t *tickCheck) run(ctx context.Context) error {
	s := t.schedule
	if !s.registered || t.record.Version == 0 {
		if err := t.register(ctx); err != nil {
			return err
		}
	}
	after := t.record.HandledUntil
	tick := latestTick(s.Next, after, t.now)
	if tick.IsZero() {
		return nil
	}

	allowance := maxLateness
	previous := latestTick(s.Next, after, tick.Add(-time.Nanosecond))
	if !previous.IsZero() {
		// No worker was there for a whole interval. Without this, ticks that are less
		// than maxLateness apart could never be skipped.
		allowance = min(allowance, tick.Sub(previous)/10)
	}
	late := t.now.Sub(tick) > allowance
	if late && !s.RunMissedOnce {
		return t.skip(ctx, tick, slog.LevelWarn, "it was missed")
	}

	running, err := t.lastIsRunning(ctx)
	if err != nil {
		return err
	}
	makesUp := s.RunMissedOnce && (late || !previous.IsZero())
	if running && makesUp {
		// The last run was most likely interrupted by the same outage. The tick stays
		// due until that has ended.
		return nil
	}
	if running {
		return t.skip(ctx, tick, slog.LevelInfo, "the last run has not ended")
	}
	return t.start(ctx, tick)
}

// register compares the schedule with the store's, and saves it if it is new or edited. Its
// ticks then count from now.
//
// A worker does this only once. During a rollout, workers may have different cron expressions
// for one schedule. They then do not keep overwriting each other's in the store, and the ticks
// of both expressions start runs.
func (t *tickCheck) register(ctx context.Context) error {
	s := t.schedule
	if t.record.Version == 0 || t.record.Cron != s.Cron || t.record.Timezone != s.Timezone {
		from := t.now
		due := t.record.Next
		justBefore := due.Add(-time.Second)
		if !due.IsZero() && !due.After(t.now) && s.Next(justBefore).Equal(due) {
			from = justBefore // the edit has kept a tick that is due
		}
		record := t.advancedTo(from)
		if err := t.store.SaveSchedule(ctx, record); err != nil {
			return err
		}
		t.record = record
	}
	s.registered = true
	t.log().Info("schedule in effect", "cron", s.Cron, "timezone", s.Timezone, "next_tick", t.record.Next)
	return nil
}

// lastIsRunning reports whether the session of the last tick has a run that has not
// ended: the tick's own, or one that goes on after an answer.
func (t *tickCheck) lastIsRunning(ctx context.Context) (bool, error) {
	if t.record.LastSession == "" {
		return false, nil
	}
	open, err := t.store.Runs(ctx, session.RunFilter{Session: t.record.LastSession, Open: true, Limit: 1})
	return len(open) > 0, err
}

// start queues a tick's run. [Config.MaxQueued] does not hold it back, since a
// schedule adds just one run to the queue.
func (t *tickCheck) start(ctx context.Context, tick time.Time) error {
	w := t.worker
	s := t.schedule
	name := ids.TickName(s.spec, s.layer, tick)
	if w.postponed.Has(name) {
		return nil
	}
	setup, done, err := w.prepareUntil(ctx, w.draining, &session.Run{Spec: s.spec, Session: cmp.Or(s.Session, name)})
	defer done()
	if errors.Is(err, errGaveUp) {
		return nil
	}
	if err != nil {
		w.postponed.Add(name, retryAfterFailure)
		t.log().Error("a tick's run cannot be prepared, and will be tried again", "tick", tick, "error", err)
		return nil
	}
	w.timetable.update(setup.Plan)
	if w.timetable.find(s.spec, s.layer) != s {
		return nil // the plan has changed, and the next sweep goes by the new one
	}

	record := t.advancedTo(tick)
	record.LastTick = tick
	run, err := w.host.AcceptTick(context.WithoutCancel(ctx), setup.Plan, t.request(setup, name), record)
	if err != nil {
		return t.skipRefused(ctx, tick, err)
	}
	if first := s.Next(t.record.HandledUntil); first.Before(tick) {
		t.log().Warn("earlier ticks were missed", "first", first)
	}
	t.log().Info("tick queued", "tick", tick, "run", run.ID, "session", run.Session)
	w.addJob(ctx, executeJob(run))
	return nil
}

// request returns the request of the tick with the given name. It is a prompt that
// abandons nothing, so a session whose calls wait refuses it.
func (t *tickCheck) request(setup Setup, name string) session.Request {
	req := session.Request{Request: setup.Request, Key: name, Announce: t.worker.config.Announce != nil}
	req.Session = t.schedule.Session
	if req.Session == "" {
		req.NewSession = name
	}
	req.Mode = runner.ModePrompt
	req.Prompt = t.schedule.Prompt
	req.Inputs = t.schedule.Inputs
	req.Abandon = false
	req.Hosting.Brief = true
	return req
}

// skipRefused deals with a tick whose run was not stored. If that is because another
// worker was first, the skip is a conflict too, and is not logged.
func (t *tickCheck) skipRefused(ctx context.Context, tick time.Time, err error) error {
	switch {
	case hasCode(err, runner.CodeStoreError):
		return err // the next sweep reads whether the tick is still due
	case hasCode(err, runner.CodePendingCalls):
		return t.skip(ctx, tick, slog.LevelWarn, "its session has calls that wait, or a flow that has not finished")
	case hasCode(err, runner.CodeConflict):
		return t.skip(ctx, tick, slog.LevelInfo, err.Error())
	}
	return t.skip(ctx, tick, slog.LevelError, err.Error())
}

// skip records that a tick gets no run.
func (t *tickCheck) skip(ctx context.Context, tick time.Time, level slog.Level, reason string) error {
	record := t.advancedTo(tick)
	record.SkippedTick = tick
	record.SkipReason = text.Printable(text.Line(reason, 500))
	if err := t.store.SaveSchedule(ctx, record); err != nil {
		return err
	}
	t.log().Log(ctx, level, "tick skipped", "tick", tick, "reason", record.SkipReason)
	return nil
}

// advancedTo returns the next version of the record, in which the ticks up to a
// time have been dealt with.
func (t *tickCheck) advancedTo(through time.Time) session.ScheduleState {
	record := t.record
	record.Spec = t.schedule.spec
	record.Layer = t.schedule.layer
	record.Version++
	record.Cron = t.schedule.Cron
	record.Timezone = t.schedule.Timezone
	if through.After(record.HandledUntil) { // it is not if the clock has stepped back
		record.HandledUntil = through
	}
	record.Next = t.schedule.Next(record.HandledUntil)
	return record
}

func (t *tickCheck) log() *slog.Logger {
	return t.worker.log.With("spec", t.schedule.spec, "schedule", t.schedule.layer)
}

// latestTick returns the last tick that is later than after and no later than until,
// or the zero time. It searches back from until in growing steps, so that it does not
// go through every tick of a long outage.
func latestTick(next func(time.Time) time.Time, after, until time.Time) time.Time {
	isDue := func(tick time.Time) bool { return !tick.IsZero() && !tick.After(until) }
	latest := next(after)
	if !isDue(latest) {
		return time.Time{}
	}
	for back := time.Second; back < until.Sub(latest)/2; back *= 2 {
		if tick := next(until.Add(-back)); isDue(tick) {
			latest = tick
			break
		}
	}
	for tick := next(latest); isDue(tick); tick = next(tick) {
		latest = tick
	}
	return latest
}
