package session

import (
	"context"
	"slices"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
)

// A ScheduleStore is a [Store] that remembers how far each schedule has come. A
// worker needs one to start the runs of a [runner.Scheduler].
//
// Its Begin also saves [Opening.Schedule], as SaveSchedule does and in the same
// transaction as the run. If either is refused, neither is stored. Pruning leaves
// schedules as they are.
type ScheduleStore interface {
	Store
	// Schedules lists all schedules, by spec and then by layer. It also returns the
	// store's time, by which every process judges whether a tick is due.
	Schedules(ctx context.Context) (all []ScheduleState, now time.Time, err error)
	// SaveSchedule stores a schedule in place of the one with the same Spec and
	// Layer. It fails with [ErrConflict] unless that has the previous Version, or
	// there is none and the Version is 1.
	SaveSchedule(ctx context.Context, s ScheduleState) error
}

// A ScheduleState is what a store remembers of one layer's ticks. Its times are kept to
// the nanosecond.
type ScheduleState struct {
	Spec, Layer string
	Version     int // counts its saves

	Cron, Timezone string
	// HandledUntil is the time up to which ticks have been dealt with. It never goes back.
	HandledUntil time.Time
	// Next is the first tick after HandledUntil. It stays in the past while no worker
	// has the schedule, as when its layer has been removed.
	Next time.Time

	// LastTick is the latest tick that got a run, which is LastRun in LastSession.
	// Those two may have been pruned since.
	LastTick             time.Time
	LastRun, LastSession string
	// SkippedTick is the latest tick that got no run, and SkipReason says why.
	SkippedTick time.Time
	SkipReason  string
}

// Schedules lists the schedules of the host's specs. A tenant has none, and neither has a
// store that is no [ScheduleStore].
func (h *Host) Schedules(ctx context.Context) ([]ScheduleState, error) {
	store, ok := h.root.store.(ScheduleStore)
	if !ok || h.scope.Tenant != "" {
		return nil, nil
	}
	all, _, err := store.Schedules(ctx)
	isHidden := func(s ScheduleState) bool { return !h.principal.MayUse(s.Spec) }
	return slices.DeleteFunc(all, isHidden), storeError(err)
}

// AcceptTick is [Host.Accept] for the run of a tick. It stores the run and saves
// the schedule together, or does neither. The schedule gets the run's id and
// session as its LastRun and LastSession.
//
// It never returns an earlier run: where Accept would, the error is a conflict.
// The host's store must be a [ScheduleStore].
func (h *Host) AcceptTick(ctx context.Context, plan *compositor.Plan, req Request, schedule ScheduleState) (*Run, error) {
	if _, ok := h.store.(ScheduleStore); !ok {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "this store cannot keep schedules: it is not a session.ScheduleStore")
	}
	if plan == nil || req.File != "" {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "a queued run needs a plan, and cannot have a snapshot file")
	}
	h.noteSecrets(plan)
	s := &submission{host: h, ctx: ctx, plan: plan, req: req, schedule: &schedule}
	earlier, err := s.resolve()
	if err != nil {
		return nil, err
	}
	if earlier != nil {
		return nil, conflict(ReasonHeld, "the session %q has the run %s already", earlier.Session, earlier.ID)
	}
	return s.storeQueued()
}

// scheduleWith returns the schedule to save together with a run, or nil if the run
// is not a tick's.
func (s *submission) scheduleWith(run *Run) *ScheduleState {
	if s.schedule == nil {
		return nil
	}
	schedule := *s.schedule
	schedule.LastRun = run.ID
	schedule.LastSession = run.Session
	return &schedule
}
