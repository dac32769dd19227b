package runner

import (
	"time"

	"github.com/compose/compose/snapshot"
)

// closeLeftovers deals with the calls that a conversation leaves behind when it
// ends early. With keepApprovals, an approved call that never started goes on
// waiting; otherwise the model is told that it did not run.
//
// It returns the answers that were given and not used.
func (r *run) closeLeftovers(path []string, s *state, keepApprovals bool) (unused Answers) {
	s.eachCall(path, func(path []string, c *openCall) {
		if c.agent != nil || c.waiting() {
			return
		}
		switch {
		case c.started != nil && c.started.Idempotent:
			cut := failed(c.ID, c.name(), "This call was interrupted. It is safe to make it again.")
			cut.OutcomeUnknown = true
			r.record(path, cut)
		case c.started != nil:
			r.record(path, uncertain(c.started))
		case c.hasValue:
			unused.Calls = with(unused.Calls, c.ID, c.value)
			r.record(path, stillWaits(c))
		case c.approved && keepApprovals:
			unused.Approvals = with(unused.Approvals, c.ID, c.approval)
			r.record(path, stillWaits(c))
		case c.approved && c.waits.Kind == snapshot.KindUncertain: // as uncertain as before
			r.record(path, stillWaits(c))
		default:
			r.record(path, failed(c.ID, c.name(), "This call did not run: the run ended first."))
		}
	})
	return unused
}

// stillWaits defers a call again. It was answered in time, so it no longer expires.
func stillWaits(c *openCall) *ToolDeferred {
	again := &ToolDeferred{*c.waits}
	again.ExpiresAt = time.Time{}
	return again
}

// with sets a key in a map that may be nil.
func with[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}

// clockSlack is how much of a call's time a run may take without giving it back.
const clockSlack = 250 * time.Millisecond

// deferred lists the calls that wait, sub-agents' too.
func (s *state) deferred() []DeferredCall {
	calls := []DeferredCall{}
	s.eachCall(nil, func(path []string, c *openCall) {
		if c.waits != nil {
			listed := *c.waits
			listed.Path = path
			calls = append(calls, listed)
		}
	})
	return calls
}

// deferredAtEnd lists the calls that the run leaves waiting. Nobody can answer a
// call while a run of its session is open, so its clock stands still for that time.
func (r *run) deferredAtEnd() []DeferredCall {
	calls := r.root.deferred()
	for i := range calls {
		call := &calls[i]
		lost := min(time.Since(call.Since), time.Since(r.arrived))
		if !call.ExpiresAt.IsZero() && lost > clockSlack {
			call.ExpiresAt = call.ExpiresAt.Add(lost)
		}
	}
	return calls
}
