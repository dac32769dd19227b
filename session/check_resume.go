package session

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
)

// A ResumeProblem is an unfinished session that a version of its spec would refuse, or might.
type ResumeProblem struct {
	Session string `json:"session"`
	Tenant  string `json:"tenant,omitempty"`
	// Error is the refusal. If it is nil there are only Warnings; see [runner.CheckResume].
	Error    *runner.Error `json:"error,omitempty"`
	Warnings []string      `json:"warnings,omitempty"`
}

// A ResumeCheck is what [Host.CheckSessions] has found.
type ResumeCheck struct {
	Checked  int             // how many sessions were tried
	Problems []ResumeProblem // those that may not fit, by name
}

// CheckSessions tries a plan on the unfinished sessions of the spec with its name. These are
// the sessions in which a call waits, a run has not ended, or a flow has failed or was
// cancelled. It changes nothing.
func (h *Host) CheckSessions(ctx context.Context, plan *compositor.Plan) (*ResumeCheck, error) {
	if h.store == nil {
		return nil, errNoStore
	}
	names, err := h.maybeUnfinished(ctx, plan)
	if err != nil {
		return nil, storeError(err)
	}
	check := &ResumeCheck{Problems: []ResumeProblem{}}
	for _, stored := range names {
		tenant, name := SplitStoredName(stored)
		warnings, err := h.inTenant(tenant).checkResume(ctx, plan, name)
		switch {
		case errors.Is(err, errFinished), errors.Is(err, ErrNotFound): // or it was pruned just now
			continue
		case err != nil && runner.AsError(err).Code == runner.CodeStoreError:
			return nil, err
		case err != nil:
			check.Problems = append(check.Problems, ResumeProblem{Session: name, Tenant: tenant, Error: runner.AsError(err)})
		case len(warnings) > 0:
			check.Problems = append(check.Problems, ResumeProblem{Session: name, Tenant: tenant, Warnings: warnings})
		}
		check.Checked++
	}
	return check, nil
}

// listingPage is how many calls or runs are read at once.
const listingPage = 1000

// maybeUnfinished lists, by their stored names, the sessions of a plan's spec that are worth reading.
func (h *Host) maybeUnfinished(ctx context.Context, plan *compositor.Plan) ([]string, error) {
	names := map[string]bool{}
	waiting := PendingFilter{Spec: plan.Spec.Name, All: true, Limit: listingPage}
	for {
		calls, err := h.store.Pending(ctx, waiting)
		if err != nil {
			return nil, err
		}
		for _, call := range calls {
			names[call.Session] = true
			waiting.After = call.Cursor
		}
		if len(calls) < listingPage {
			break
		}
	}

	statuses := []runner.Status{runner.Running, Queued}
	if runner.HasFlow(plan) {
		statuses = append(statuses, runner.Failed, runner.Cancelled)
	}
	for _, status := range statuses {
		if err := h.addSessionsOf(ctx, RunFilter{Spec: plan.Spec.Name, Status: status}, names); err != nil {
			return nil, err
		}
	}
	return slices.Sorted(maps.Keys(names)), nil
}

func (h *Host) addSessionsOf(ctx context.Context, f RunFilter, names map[string]bool) error {
	f.Limit = listingPage
	for {
		runs, err := h.store.Runs(ctx, f)
		for _, run := range runs {
			names[run.Session] = true
			f.Before = run.Number
		}
		if err != nil || len(runs) < listingPage {
			return err
		}
	}
}

// errFinished says that a session has left nothing for its spec to go on with.
var errFinished = errors.New("the session has finished")

// checkResume is [runner.CheckResume] for a stored session. It may return errFinished.
func (h *Host) checkResume(ctx context.Context, plan *compositor.Plan, name string) ([]string, error) {
	head, stored, err := h.head(ctx, name)
	if err != nil {
		return nil, storeError(err)
	}
	saved, err := stored()
	if err != nil {
		return nil, err
	}
	var events []runner.Event
	if head.OpenRun != "" {
		events, err = h.Events(ctx, head.OpenRun, 0, 0)
	}
	if err != nil {
		return nil, err
	}
	if n := len(events); n > 0 && events[n-1].Terminal() { // it has ended since the head was read
		return h.checkResume(ctx, plan, name)
	}
	isUnfinished := len(saved.Deferred)+len(saved.BackgroundCalls) > 0 || saved.Flow != nil
	if len(events) == 0 && (!isUnfinished || saved.Spec.Name != plan.Spec.Name) {
		return nil, errFinished
	}
	return runner.CheckResume(plan, saved, h.scope.Tenant, events)
}
