package session

import (
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/compose/compose/internal/hosting"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// maxRepeated is how many waiting calls the stored end of a flow's run lists, whether or
// not the run has changed them.
const maxRepeated = 32

// newlyWaiting returns the calls that wait in next, and that in base either did not wait or
// differed in any field. It returns nil unless both snapshots are in the same flow.
func newlyWaiting(base, next *snapshot.Snapshot) []runner.DeferredCall {
	if base.Flow == nil || next.Flow == nil || base.Flow.Start != next.Flow.Start {
		return nil
	}
	kept := keptSteps(base, next)
	if kept == 0 {
		return lacking(next.Waiting(), base.Waiting())
	}
	var before, after []runner.DeferredCall
	for _, entry := range next.Flow.Steps[kept:] {
		if entry.Replaces > 0 {
			before = append(before, next.Flow.Steps[entry.Replaces-1].Waits...)
		}
		after = append(after, entry.Waits...)
	}
	return lacking(after, before)
}

// lacking returns those of the calls that are missing from others, or differ there.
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
func withoutUnchanged(last runner.Event, added []runner.DeferredCall) runner.Event {
	result := *last.Data.(*runner.Result)
	waiting := len(result.Deferred) + result.MoreDeferred
	if added == nil || waiting <= maxRepeated {
		return last
	}
	result.Deferred = added
	result.MoreDeferred = waiting - len(added)
	last.Data = &result
	return last
}

// refill gives a stored result back the waiting calls that it leaves out, up to
// [hosting.MaxBrief]. It can be sure to do so only until the session's next run begins.
func (h *Host) refill(ctx context.Context, result *runner.Result) error {
	if result.MoreDeferred == 0 || len(result.Deferred) >= hosting.MaxBrief {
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
	filled := make([]runner.DeferredCall, 0, hosting.MaxBrief)
	for _, call := range oldest {
		if len(filled)+len(result.Deferred) == hosting.MaxBrief {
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
	if known := h.recent.get(StoredName(h.scope.Tenant, result.Session)); known != nil && lastRun(known) == result.RunID {
		return known.Deferred, nil
	}
	pending, err := h.store.Pending(ctx, PendingFilter{Session: result.Session, All: true, Limit: hosting.MaxBrief})
	var calls []runner.DeferredCall
	for _, call := range pending {
		if call.RunID == result.RunID {
			calls = append(calls, call.DeferredCall)
		}
	}
	return calls, storeError(err)
}

// setWaiting gives a run's last commit the calls that it leaves waiting.
//
// A flow may have thousands. If the store had them all when the run began, then the changes
// that the run's commits have made are enough, and an answer costs the same at any width.
func (j *journal) setWaiting(last *Commit, next *snapshot.Snapshot) {
	if len(next.Deferred)+len(next.BackgroundCalls) > 0 {
		like := j.likeWaiting()
		wasListed := j.listed != nil && j.listed.Spec == like.Spec && maps.Equal(j.listed.Context, like.Context)
		isUpToDate := j.mailbox.Load() != nil && !j.isRecovered && (wasListed || len(j.base.Deferred) == 0)
		if next.Flow != nil && isUpToDate {
			last.Head.KeepsWaiting = true
			return
		}
		for _, call := range slices.Concat(next.Waiting(), next.BackgroundCalls) {
			prompt, said := originIn(next, &call)
			last.Head.Waiting = append(last.Head.Waiting, j.listedAs(like, call, prompt, said))
		}
	}
	last.Mail.Ended = nil
	last.Mail.Waiting = nil
}

// anyWaiting returns one of a session's waiting calls, or nil. There is none after the store has
// adopted a snapshot.
func (h *Host) anyWaiting(ctx context.Context, session string) *Pending {
	calls, _ := h.store.Pending(ctx, PendingFilter{Session: session, All: true, DuringRuns: true, Limit: 1}) // after an error all are written again
	if len(calls) == 0 {
		return nil
	}
	return &calls[0]
}

// likeWaiting returns a Pending with only the fields that are the same for all of the run's
// waiting calls, such as the session and the context. listedAs fills in the rest.
func (j *journal) likeWaiting() Pending {
	labels := make(map[string]string, len(j.context))
	for key, value := range j.context {
		labels[key] = schema.Text(value)
	}
	return Pending{Session: j.session, Tenant: j.host.scope.Tenant, Spec: j.spec, RunID: j.run, Context: labels}
}

// newlyListed returns a call that begins to wait in this run, as the store lists it.
func (j *journal) newlyListed(call runner.DeferredCall) Pending {
	prompt, said := j.origins.originOf(j.base, &call)
	return j.listedAs(j.likeWaiting(), call, prompt, said)
}

// listedAs returns a call as the store lists it. It starts from like, which is the result of
// likeWaiting, and adds the call, the prompt that led to it and what the model said with it.
func (j *journal) listedAs(like Pending, call runner.DeferredCall, prompt, said string) Pending {
	like.DeferredCall = call
	like.Prompt = prompt
	like.LastText = said
	if call.Step != "" && call.Kind.TakesAnswer() {
		like.Inputs = shortInputs(j.inputs)
	}
	return like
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
