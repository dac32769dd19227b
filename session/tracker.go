package session

import (
	"github.com/compose/compose/runner"
)

// A mailTracker works out what a run's events mean for its session's [MailboxStore]. So the store
// lists a call, and takes its answer, from the commit with which it begins to wait.
type mailTracker struct {
	claimed []Decision      // by the run's request
	ended   map[string]bool // the calls whose waits have ended in this run

	// Since the last commit.
	change  MailChange
	waiting map[string]Pending
}

// note follows one event. Describe returns a call that begins to wait as the store lists it.
func (t *mailTracker) note(e runner.Event, describe func(runner.DeferredCall) Pending) {
	switch data := e.Data.(type) {
	case *runner.MessageDelivered:
		t.change.Delivered = append(t.change.Delivered, data.MessageID)
	case *runner.MessageDropped:
		t.change.Delivered = append(t.change.Delivered, data.MessageID)
		if data.Kind == runner.MessageAnswer {
			t.change.Reopened = append(t.change.Reopened, data.CallID)
		}
	case *runner.ToolDeferred:
		deferred := data.DeferredCall
		if len(e.Path) > 0 {
			deferred.Path = e.Path
		}
		call := describe(deferred)
		if t.waiting == nil {
			t.waiting = map[string]Pending{}
		}
		t.waiting[call.ID] = call
		if t.ended[call.ID] {
			t.change.Reopened = append(t.change.Reopened, call.ID)
		}
	}
	for _, id := range runner.EndedWaits(e.Data) {
		if t.ended == nil {
			t.ended = map[string]bool{}
		}
		t.ended[id] = true
		t.change.Ended = append(t.change.Ended, id)
		delete(t.waiting, id)
	}
}

// take returns the change for the next commit. The last one also lets go of the calls that the
// request claimed and did not get to answer, as when a screen blocked its answers.
func (t *mailTracker) take(isLast bool) MailChange {
	change := t.change
	for _, call := range t.waiting {
		change.Waiting = append(change.Waiting, call)
	}
	t.change = MailChange{}
	t.waiting = nil
	for _, decision := range t.claimed {
		if isLast && !t.ended[decision.Call] {
			change.Reopened = append(change.Reopened, decision.Call)
		}
	}
	return change
}
