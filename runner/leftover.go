package runner

import (
	"encoding/json"
	"time"

	"github.com/compose/compose/snapshot"
)

// closeLeftovers deals with the calls that a conversation leaves behind when it
// ends early. With keepApprovals, an approved call that never started goes on
// waiting; otherwise the model is told that it did not run. A flow is told nothing,
// since that would fail a step: its calls stay open for the next run.
//
// It returns the answers that were given and not used.
func (r *run) closeLeftovers(path []string, s *state, keepApprovals bool) (unused Answers) {
	s.eachCall(path, func(path []string, c *openCall) {
		if c.agent != nil || c.waiting() || c.isWoken() && c.started == nil {
			return
		}
		inFlow := c.step != nil
		mayRepeat := c.started != nil && c.started.Idempotent
		if inFlow && c.waits == nil && (c.started == nil || mayRepeat) {
			return
		}
		switch {
		case mayRepeat && !inFlow:
			cut := failed(c.ID, c.name(), "This call was interrupted. It is safe to make it again.")
			cut.OutcomeUnknown = true
			r.record(path, cut)
		case c.started != nil:
			wait := uncertain(c)
			wait.Step = joinSteps(r.stepsAlong(path), c)
			r.record(path, wait)
		case c.hasValue:
			unused.Calls = with(unused.Calls, c.ID, c.value)
			r.record(path, stillWaits(c))
		case c.approved && keepApprovals:
			unused.Approvals = with(unused.Approvals, c.ID, c.approval)
			r.record(path, stillWaits(c))
		case c.approved && (inFlow || c.inBackground || c.waits.AskedByTool || c.waits.Kind == snapshot.KindUncertain): // the approval is withdrawn
			r.record(path, &ToolDeferred{DeferredCall: *c.waits})
		default:
			r.record(path, failed(c.ID, c.name(), "This call did not run: the run ended first."))
		}
	})
	return unused
}

// stepsAlong returns the step that the sub-agent at a path works for.
func (r *run) stepsAlong(path []string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	steps := ""
	s := r.root.state
	for _, id := range path {
		steps = joinSteps(steps, s.open[id])
		s = s.open[id].agent
	}
	return steps
}

// stillWaits defers a call again. It was answered in time, so it no longer expires.
func stillWaits(c *openCall) *ToolDeferred {
	again := &ToolDeferred{DeferredCall: *c.waits}
	again.ExpiresAt = time.Time{}
	again.UnusedEditedArgs = nil
	if c.approval.Args != "" {
		again.UnusedEditedArgs = json.RawMessage(c.approval.Args)
	}
	return again
}
