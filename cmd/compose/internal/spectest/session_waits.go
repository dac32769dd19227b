package spectest

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

// A sessionClock follows a session's waits by the clock of its case, which moves only when
// the case lets time pass.
type sessionClock struct {
	start   time.Time
	elapsed time.Duration
	waits   map[string]sessionWait // by call
}

type sessionWait struct {
	call   runner.DeferredCall
	due    time.Duration // when it ends by itself, on the case's clock
	signal string        // that was delivered to it
}

// followWaits adds to the case's actions whatever has ended a wait.
func (r *retelling) followWaits(e runner.Event) {
	switch data := e.Data.(type) {
	case *runner.ToolDeferred:
		// A stub takes the place of a call that was cut, and of one whose tool asked for the wait.
		isStubbed := data.Kind == snapshot.KindUncertain || data.AskedByTool && !slices.Contains(actsOnSession, data.Name)
		if !isStubbed {
			r.clock.waits[data.ID] = sessionWait{call: data.DeferredCall, due: r.clock.dueOf(data.DeferredCall)}
		}
	case *runner.ToolAnswered:
		r.addAnswer(data)
	case *runner.MessageDelivered:
		if w, waits := r.clock.waits[data.CallID]; waits {
			w.signal = data.Signal
			r.clock.waits[data.CallID] = w
		}
	case *runner.WaitEnded:
		r.endWait(data.ID, e.Time, data.Value)
	case *runner.ToolFinished:
		r.endWait(data.ID, e.Time, json.RawMessage(data.Content))
	}
}

// endWait is for a wait that ends with no answer. The value counts if a signal has ended it.
func (r *retelling) endWait(id string, at time.Time, value json.RawMessage) {
	w, waits := r.clock.waits[id]
	delete(r.clock.waits, id)
	switch {
	case !waits:
		return
	case w.signal != "" && json.Valid(value):
		r.Then = append(r.Then, Action{Signal: w.signal, Value: value})
	case w.signal != "":
		r.Then = append(r.Then, Action{Signal: w.signal})
	case w.call.ExpiresAt.IsZero() || at.Before(w.call.ExpiresAt): // it was cancelled
		return
	case w.due > r.clock.elapsed:
		r.Then = append(r.Then, Action{Advance: new(spec.Duration(w.due - r.clock.elapsed))})
		r.clock.elapsed = w.due
		r.Now = r.clock.start.UTC().Format(time.RFC3339)
	}
}

// dueOf returns when a wait that begins now would end on the case's clock. One that lasts whole
// seconds is taken to be for that long. Any other is for a date, or is too short to matter.
func (c *sessionClock) dueOf(call runner.DeferredCall) time.Duration {
	length := call.ExpiresAt.Sub(call.Since).Round(10 * time.Millisecond)
	if length > 0 && length%time.Second == 0 {
		return c.elapsed + length
	}
	untilDate := call.ExpiresAt.Sub(c.start.Truncate(time.Second))
	return max(untilDate, c.elapsed+length).Truncate(time.Second) + time.Second
}

func (r *retelling) addAnswers(given runner.Answers) {
	for _, id := range given.IDs() {
		answer := &runner.ToolAnswered{ID: id}
		if approval, ok := given.Approvals[id]; ok {
			answer.Approval = &approval
		} else if message, ok := given.Errors[id]; ok {
			answer.Error = &message
		} else {
			answer.Result = encoded(given.Calls[id])
		}
		r.addAnswer(answer)
	}
}

func (r *retelling) addAnswer(given *runner.ToolAnswered) {
	w, waits := r.clock.waits[given.ID]
	if !waits {
		return
	}
	delete(r.clock.waits, given.ID)
	a := &Answer{Result: given.Result}
	a.Tool = w.call.Name
	if r.isAmbiguous(w.call) {
		a.Args = argumentsOf(w.call.Args)
	}
	if given.Error != nil {
		a.Error = *given.Error
	}
	if approval := given.Approval; approval != nil {
		a.Approve = &approval.Approved
		a.Message = approval.Message
		a.Edit = argumentsOf(json.RawMessage(approval.Args))
	}
	r.Then = append(r.Then, Action{Answer: a})
}

// isAmbiguous reports whether another call of the same tool waits.
func (r *retelling) isAmbiguous(call runner.DeferredCall) bool {
	for _, other := range r.clock.waits {
		if other.call.Name == call.Name {
			return true
		}
	}
	return false
}
