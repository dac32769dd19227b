package session

import (
	"context"
	"maps"
	"reflect"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A WaitingEditor is a [Store] that can replace some of a session's waiting calls and
// keep the others: it honours [Head.Partial]. An answer to one call of a wide flow then
// costs the same however many wait. Any other store is given all of them each time.
//
// A call that it keeps is listed with the session's latest run as its RunID.
type WaitingEditor interface {
	// AnyWaiting returns one of the session's waiting calls, even while the session has
	// an open run. It returns nil if none is stored.
	AnyWaiting(ctx context.Context, session string) (*Pending, error)
}

// maxRepeated is how many waiting calls the stored end of a flow's run lists, whether or
// not the run has changed them.
const maxRepeated = 32

// A waitingChange is what a run has changed among the waiting calls of a flow.
type waitingChange struct {
	removed, added []runner.DeferredCall
}

// changeOfWaiting compares two snapshots. It returns nil unless both are in the same flow.
func changeOfWaiting(base, next *snapshot.Snapshot) *waitingChange {
	if base.Flow == nil || next.Flow == nil || base.Flow.Start != next.Flow.Start {
		return nil
	}
	kept := keptSteps(base, next)
	if kept == 0 {
		return changeBetween(base.Waiting(), next.Waiting())
	}
	var before, after []runner.DeferredCall
	for _, entry := range next.Flow.Steps[kept:] {
		if entry.Replaces > 0 {
			before = append(before, next.Flow.Steps[entry.Replaces-1].Waits...)
		}
		after = append(after, entry.Waits...)
	}
	return changeBetween(before, after)
}

func changeBetween(before, after []runner.DeferredCall) *waitingChange {
	return &waitingChange{removed: lacking(before, after), added: lacking(after, before)}
}

// lacking returns the calls that others does not have just as they are.
func lacking(calls, others []runner.DeferredCall) []runner.DeferredCall {
	byID := make(map[string]runner.DeferredCall, len(others))
	for _, call := range others {
		byID[call.ID] = call
	}
	found := []runner.DeferredCall{}
	for _, call := range calls {
		if !reflect.DeepEqual(call, byID[call.ID]) {
			found = append(found, call)
		}
	}
	return found
}

// withoutUnchanged returns a run's last event as it is stored. Otherwise each answer to
// a wide flow would store all the calls that still wait once more.
func withoutUnchanged(last runner.Event, change *waitingChange) runner.Event {
	result := *last.Data.(*runner.Result)
	waiting := len(result.Deferred) + result.MoreDeferred
	if change == nil || waiting <= maxRepeated {
		return last
	}
	result.Deferred = change.added
	result.MoreDeferred = waiting - len(change.added)
	last.Data = &result
	return last
}

// refill gives a stored result back the waiting calls that it leaves out, up to
// [runner.MaxBrief]. It can be sure to do so only until the session's next run begins.
func (h *Host) refill(ctx context.Context, result *runner.Result) error {
	if result.MoreDeferred == 0 || len(result.Deferred) >= runner.MaxBrief {
		return nil
	}
	oldest, err := h.leftWaiting(ctx, result)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, call := range result.Deferred {
		listed[call.ID] = true
	}
	filled := make([]runner.DeferredCall, 0, runner.MaxBrief)
	for _, call := range oldest {
		if len(filled)+len(result.Deferred) == runner.MaxBrief {
			break
		}
		if !listed[call.ID] {
			filled = append(filled, call)
		}
	}
	result.MoreDeferred -= len(filled)
	result.Deferred = append(filled, result.Deferred...)
	return nil
}

// leftWaiting returns the oldest calls that a run left waiting, as far as they are known.
func (h *Host) leftWaiting(ctx context.Context, result *runner.Result) ([]runner.DeferredCall, error) {
	if known := h.recent.get(result.Session); known != nil && lastRun(known) == result.RunID {
		return known.Deferred, nil
	}
	pending, err := h.store.Pending(ctx, PendingFilter{Session: result.Session, Limit: runner.MaxBrief})
	var calls []runner.DeferredCall
	for _, call := range pending {
		if call.RunID == result.RunID {
			calls = append(calls, call.DeferredCall)
		}
	}
	return calls, storeError(err)
}

// setWaiting gives a head the calls that the run leaves waiting, or only the change.
func (j *journal) setWaiting(head *Head, next *snapshot.Snapshot, change *waitingChange) {
	if len(next.Deferred) == 0 {
		return
	}
	like := Pending{Session: j.session, Spec: next.Spec.Name, RunID: j.run, Context: j.labels()}
	if change == nil || !j.storeHasWaiting(like) {
		head.Waiting = asPending(next.Waiting(), like)
		return
	}
	head.Partial = true
	head.Removed = asPending(change.removed, like)
	head.Waiting = asPending(change.added, like)
}

// storeHasWaiting reports whether the store can keep the session's waiting calls: it has
// them, which it does not after it adopted a snapshot, and under today's spec and context.
func (j *journal) storeHasWaiting(like Pending) bool {
	editor, ok := j.host.store.(WaitingEditor)
	if !ok {
		return false
	}
	stored, _ := editor.AnyWaiting(j.ctx, j.session) // after an error all are written again
	return stored != nil && stored.Spec == like.Spec && maps.Equal(stored.Context, like.Context)
}

func asPending(calls []runner.DeferredCall, like Pending) []Pending {
	pending := make([]Pending, len(calls))
	for i, call := range calls {
		pending[i] = like
		pending[i].DeferredCall = call
	}
	return pending
}

// labels returns the run's context as text.
func (j *journal) labels() map[string]string {
	if j.specless && len(j.context) == 0 {
		j.context = j.host.lastContext(j.ctx, j.session)
	}
	labels := make(map[string]string, len(j.context))
	for key, value := range j.context {
		labels[key] = schema.Text(value)
	}
	return labels
}

// lastContext returns the context of the latest of a session's recent runs that
// had one.
func (h *Host) lastContext(ctx context.Context, session string) map[string]any {
	runs, _ := h.store.Runs(ctx, RunFilter{Session: session, Limit: 32}) // the calls wait without it too
	for _, run := range runs {
		events, _ := h.Events(ctx, run.ID, 0, 1)
		for _, e := range events {
			if started, ok := e.Data.(*runner.RunStarted); ok && len(started.Context) > 0 {
				return started.Context
			}
		}
	}
	return nil
}
