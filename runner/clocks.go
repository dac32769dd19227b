package runner

import (
	"slices"
	"time"
)

// A waiting call's clock runs only while someone can answer it. With no mailbox nobody can
// while a run is under way, so the run gives that time back.

// clockSlack is the longest time for which a waiting call's expiry is not moved; see
// extendedWaits. It spares quick runs from rewriting every call that waits.
const clockSlack = 250 * time.Millisecond

// extendedWaits returns the waiting calls whose expiry has to move, each with its new one.
// Without a mailbox nobody can answer a call while a run is under way, so the time that the run
// took is added to the call's.
//
// A flow may have thousands of waiting calls, and every slow run would rewrite them all. So in a
// flow, a call that was waiting before this run is extended only if the time that it has left is
// no more than the run took.
func (r *run) extendedWaits() []DeferredCall {
	now := r.now()
	took := now.Sub(r.clocksStopped)
	if r.req.Mailbox != nil || took <= clockSlack {
		return nil
	}
	r.root.loadExpiring(now.Add(took))
	var extended []DeferredCall
	for _, call := range slices.Concat(r.root.deferred(), r.root.backgroundCalls()) {
		lost := min(now.Sub(call.Since), took)
		hasPlenty := r.root.flow != nil && call.Since.Before(r.clocksStopped) && call.ExpiresAt.After(now.Add(took))
		if !call.ExpiresAt.IsZero() && !r.clockRuns(&call) && lost > clockSlack && !hasPlenty {
			call.ExpiresAt = call.ExpiresAt.Add(lost)
			extended = append(extended, call)
		}
	}
	return extended
}

// clockRuns reports whether a call's time passes while the run is under way. With no
// mailbox nobody can answer a call then, so its clock stands still.
func (r *run) clockRuns(waits *DeferredCall) bool {
	return r.req.Mailbox != nil || !waits.Kind.TakesAnswer()
}

// restartClocks gives the waiting calls back the time in which nobody could answer them.
func (r *run) restartClocks() {
	for _, call := range r.extendedWaits() {
		r.record(call.Path, &WaitExtended{ID: call.ID, Name: call.Name, ExpiresAt: call.ExpiresAt})
	}
}
