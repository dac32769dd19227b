package storetest

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/compose/compose/session"
)

// scheduleStore returns the store, and skips the test if that keeps no schedules.
func (s suite) scheduleStore() session.ScheduleStore {
	store, ok := s.store.(session.ScheduleStore)
	if !ok {
		s.Skip("the store is not a ScheduleStore")
	}
	return store
}

func (s suite) storedSchedules() []session.ScheduleState {
	s.Helper()
	all, _, err := s.scheduleStore().Schedules(s.Context())
	s.check(err)
	return all
}

// schedule returns a version of a schedule, in which each field has a value of its own.
func schedule(version int, lastRun string) *session.ScheduleState {
	at := func(n int64) time.Time { return time.Unix(1700000000+n, int64(version)) }
	return &session.ScheduleState{
		Spec: "spec", Layer: "daily", Version: version, Cron: fmt.Sprintf("%d 9 * * *", version), Timezone: "Asia/Tokyo",
		HandledUntil: at(1), Next: at(2), LastTick: at(3), LastRun: lastRun, LastSession: "of " + lastRun,
		SkippedTick: at(4), SkipReason: "it's é",
	}
}

// schedules checks that SaveSchedule takes only the version after the stored one, starting from
// 1, and that Schedules returns every field as it was saved, by spec and then by layer.
func (s suite) schedules() {
	store := s.scheduleStore()
	all, now, err := store.Schedules(s.Context())
	s.check(err)
	s.equal("the schedules of an empty store", all, []session.ScheduleState{})
	if time.Since(now).Abs() > 24*time.Hour {
		s.Errorf("the store's time is %v", now)
	}

	s.wantError(store.SaveSchedule(s.Context(), *schedule(2, "early")), session.ErrConflict)
	s.check(store.SaveSchedule(s.Context(), *schedule(1, "r1")))
	s.wantError(store.SaveSchedule(s.Context(), *schedule(1, "again")), session.ErrConflict)
	s.wantError(store.SaveSchedule(s.Context(), *schedule(3, "early")), session.ErrConflict)
	s.check(store.SaveSchedule(s.Context(), *schedule(2, "r2")))
	s.wantError(store.SaveSchedule(s.Context(), *schedule(2, "again")), session.ErrConflict)

	otherLayer := session.ScheduleState{Spec: "spec", Layer: "at-noon", Version: 1}
	otherSpec := session.ScheduleState{Spec: "a spec", Layer: "daily", Version: 1}
	s.check(store.SaveSchedule(s.Context(), otherLayer))
	s.check(store.SaveSchedule(s.Context(), otherSpec))
	s.equal("the schedules", s.storedSchedules(), []session.ScheduleState{otherSpec, otherLayer, *schedule(2, "r2")})
}

// tick returns the opening of a run that starts a session, and saves a schedule.
func tick(run, name string, version int) *session.Opening {
	o := opening(run, name, nil)
	o.Schedule = schedule(version, run)
	return o
}

// ticks checks that Begin stores a run and its Opening.Schedule together, and neither if one of
// them is refused. Pruning the session leaves the schedule.
func (s suite) ticks() {
	s.check(s.scheduleStore().SaveSchedule(s.Context(), *schedule(1, "")))
	s.complete(tick("r", "s", 2), head("s", 1, "r"))
	saved := []session.ScheduleState{*schedule(2, "r")}

	s.wantError(s.store.Begin(s.Context(), tick("stale", "other", 2)), session.ErrConflict)
	_, err := s.store.Head(s.Context(), "other", "")
	s.wantError(err, session.ErrNotFound)
	s.wantError(s.store.Begin(s.Context(), tick("same session", "s", 3)), session.ErrConflict)
	s.wantError(s.store.Begin(s.Context(), tick("r", "same id", 3)), session.ErrConflict)
	s.equal("the runs", s.ids(session.RunFilter{}), []string{"r"})
	s.equal("the schedules", s.storedSchedules(), saved)

	pruned, err := s.store.Prune(s.Context(), session.PruneFilter{}, 10)
	s.check(err)
	s.equal("how many sessions were pruned", len(pruned), 1)
	s.equal("the schedules after pruning", s.storedSchedules(), saved)
}

// racingTicks checks that when several workers start a run for the same version of a schedule,
// exactly one run is stored, and the schedule names that run.
func (s suite) racingTicks() {
	s.scheduleStore()
	for version := 1; version <= 2; version++ {
		var won atomic.Int32
		var racers sync.WaitGroup
		for i := range 8 {
			racers.Go(func() {
				name := fmt.Sprintf("%d-%d", version, i)
				err := s.store.Begin(s.Context(), tick(name, name, version))
				if err == nil {
					won.Add(1)
				} else if !errors.Is(err, session.ErrConflict) {
					s.Error(err)
				}
			})
		}
		racers.Wait()

		s.equal("the winners", won.Load(), int32(1))
		runs := s.ids(session.RunFilter{})
		if len(runs) != version {
			s.Fatalf("after %d ticks the runs are %q", version, runs)
		}
		s.equal("the schedules", s.storedSchedules(), []session.ScheduleState{*schedule(version, runs[0])})
	}
}
