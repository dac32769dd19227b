package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker/internal/ttlset"
)

// A timetable has the schedules of a worker's specs, so that a sweep needs no plan
// to tell that no tick is due. Only one sweep uses it at a time.
type timetable struct {
	bySpec map[string][]*schedule // a spec is missing until its plan has been read
	// warned has the warnings that the log has had lately.
	// Unlike the rest it is safe for concurrent use.
	warned ttlset.Set
}

// A schedule is one layer's, as this worker last read it from a plan.
type schedule struct {
	runner.Schedule
	spec, layer string
	registered  bool // it has been compared with the store's record of it
}

// startDueTicks queues a run for each schedule that has a tick due. If none has,
// it reads the store once, and a worker with no schedule does not even do that.
func (w *Worker) startDueTicks(ctx context.Context) error {
	schedules := w.knownSchedules(ctx)
	store, ok := w.config.Store.(session.ScheduleStore)
	if len(schedules) == 0 || !ok {
		return nil
	}
	all, now, err := store.Schedules(ctx)
	if err != nil {
		return storeFailure(err)
	}
	stored := make(map[[2]string]session.ScheduleState, len(all))
	for _, record := range all {
		stored[[2]string{record.Spec, record.Layer}] = record
	}

	var errs []error
	for _, s := range schedules {
		if w.draining.Err() != nil {
			break
		}
		t := tickCheck{worker: w, store: store, schedule: s, record: stored[[2]string{s.spec, s.layer}], now: now}
		err := t.run(ctx)
		anotherWasFirst := errors.Is(err, session.ErrConflict)
		if err != nil && !anotherWasFirst {
			errs = append(errs, storeFailure(err))
		}
	}
	return errors.Join(errs...)
}

func storeFailure(err error) error {
	return runner.Errorf(runner.CodeStoreError, "a schedule cannot be kept: %w", err)
}

// knownSchedules returns the schedules of [Config.Specs]. It asks for each spec's
// plan until it has had that once.
func (w *Worker) knownSchedules(ctx context.Context) []*schedule {
	var all []*schedule
	for _, spec := range w.config.Specs {
		if _, known := w.timetable.bySpec[spec]; !known {
			w.readSchedules(ctx, spec)
		}
		all = append(all, w.timetable.bySpec[spec]...)
	}
	return all
}

// readSchedules asks Prepare for a spec's plan, and notes its schedules.
func (w *Worker) readSchedules(ctx context.Context, spec string) {
	retryKey := "schedules of " + spec
	if w.postponed.Has(retryKey) {
		return
	}
	setup, done, err := w.prepareUntil(ctx, w.draining, &session.Run{Spec: spec})
	defer done()
	if errors.Is(err, ErrUnknownSpec) || errors.Is(err, errGaveUp) {
		w.postponed.Add(retryKey, retryAfterRefusal)
		return
	}
	if err != nil {
		w.postponed.Add(retryKey, retryAfterFailure)
		w.warnOfSchedules(spec, "a spec's plan cannot be prepared, so any schedule in it has to wait", "error", err)
		return
	}

	w.timetable.update(setup.Plan)
	_, canKeep := w.config.Store.(session.ScheduleStore)
	if !canKeep && len(w.timetable.bySpec[spec]) > 0 {
		w.warnOfSchedules(spec, "a spec's schedules start no runs, because the store is not a session.ScheduleStore", "store", fmt.Sprintf("%T", w.config.Store))
	}
}

// warnIfUnlisted is given each plan that Prepare returns. A worker with no
// [Config.Specs] cannot list the specs, and so starts the runs of no schedule.
func (w *Worker) warnIfUnlisted(plan *compositor.Plan) {
	if len(w.config.Specs) == 0 && slices.ContainsFunc(plan.Layers, isScheduler) {
		w.warnOfSchedules(plan.Spec.Name, "a spec's schedules start no runs here, because the worker's Config.Specs is empty")
	}
}

func isScheduler(layer *compositor.Layer) bool {
	_, ok := layer.Value.(runner.Scheduler)
	return ok
}

// warnOfSchedules logs why a spec's schedules are not in effect, at most once a day.
func (w *Worker) warnOfSchedules(spec, message string, attributes ...any) {
	if w.timetable.warned.Has(message + spec) {
		return
	}
	w.timetable.warned.Add(message+spec, 24*time.Hour)
	w.log.With("spec", spec).Warn(message, attributes...)
}

// update replaces a spec's schedules with those of its plan. One that has the same
// ticks and session as before keeps its identity, and gets the plan's other values.
func (t *timetable) update(plan *compositor.Plan) {
	spec := plan.Spec.Name
	var schedules []*schedule
	for _, layer := range plan.Layers {
		scheduler, ok := layer.Value.(runner.Scheduler)
		if !ok {
			continue
		}
		latest := scheduler.Schedule()
		s := t.find(spec, layer.Name)
		if s == nil || s.Cron != latest.Cron || s.Timezone != latest.Timezone || s.Session != latest.Session {
			s = &schedule{spec: spec, layer: layer.Name}
		}
		s.Schedule = latest
		schedules = append(schedules, s)
	}
	if t.bySpec == nil {
		t.bySpec = map[string][]*schedule{}
	}
	t.bySpec[spec] = schedules
}

func (t *timetable) find(spec, layer string) *schedule {
	for _, s := range t.bySpec[spec] {
		if s.layer == layer {
			return s
		}
	}
	return nil
}
