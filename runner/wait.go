package runner

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/snapshot"
)

// A Wait is what a running tool returns as its error, to give up its worker until
// something happens. The tool is then called again, in whichever process goes on with
// the session: with the same call, and with [Call.Resumed] set. It may wait any number
// of times. Only a tool that has [Tool.MayWait] may do so.
type Wait struct {
	// For is what the call waits for: a result, an approval, a signal or a time.
	For snapshot.Kind
	// Until is the time to wait for.
	Until time.Time
	// Signal is the name of the signal to wait for.
	Signal string
	// Timeout ends a wait for a result, an approval or a signal. Zero is no bound.
	Timeout time.Duration
	// Reason is shown with the waiting call.
	Reason string

	// State is given back to the tool, as JSON of at most 1 MiB. It is stored and
	// listed with the call, so it cannot hold a secret.
	State any

	// Background lets the conversation go on meanwhile, as [Tool.Background] does.
	// The model is told Notice, which has a default.
	Background bool
	Notice     string
}

func (w *Wait) Error() string { return "the call waits for " + awaited(w.For) }

// A Resumption tells a tool how its [Wait] has ended.
type Resumption = snapshot.Resumption

// maxWaitState bounds, in bytes, the state of a wait.
const maxWaitState = 1 << 20

// awaited words what a call of some kind waits for.
func awaited(kind snapshot.Kind) string {
	if kind == snapshot.KindApproval {
		return "an approval"
	}
	return "a " + string(kind)
}

func (w *Wait) check() error {
	switch {
	case w.For == snapshot.KindTime && w.Until.IsZero():
		return errors.New("a wait for a time needs Until")
	case w.For == snapshot.KindTime && w.Until.Year() > 9999:
		return errors.New("its Until is after the year 9999")
	case w.Timeout < 0:
		return errors.New("its Timeout is negative")
	}
	switch w.For {
	case snapshot.KindSignal:
		return drive.CheckSignalName(w.Signal)
	case snapshot.KindResult, snapshot.KindApproval, snapshot.KindTime:
		return nil
	}
	return fmt.Errorf("it is for %q, and a tool can wait for a result, an approval, a signal or a time", w.For)
}

// deferFor returns the event by which a call with some effect begins a wait.
func (r *run) deferFor(id string, e effect, w *Wait) *ToolDeferred {
	deferred := e.wait(id, w.For)
	deferred.Since = r.now()
	deferred.Reason = r.clean(w.Reason)
	if w.For == snapshot.KindSignal {
		deferred.Signal = w.Signal
	}
	if w.For == snapshot.KindTime {
		deferred.WakeAt = w.Until.UTC()
		deferred.ExpiresAt = deferred.WakeAt
	} else if w.Timeout > 0 {
		deferred.ExpiresAt = deferred.Since.Add(w.Timeout)
	}
	return deferred
}

// beginWait returns the event by which a job's call begins to wait.
func (c *conversation) beginWait(j *job, w *Wait) *ToolDeferred {
	deferred := c.run.deferFor(j.open.ID, j.effect, w)
	deferred.Resumed = j.call.Resumed
	deferred.EditedArgs = j.edited
	if earlier := j.open.waits; earlier != nil { // they hold for any later approval of the call
		deferred.Approvers = earlier.Approvers
		deferred.Requesters = earlier.Requesters
	}
	if (w.Background || j.tool.Background) && c.mayLeaveInBackground(j) {
		deferred.Background = true
		deferred.Notice = cmp.Or(c.run.clean(w.Notice), backgroundNotice(deferred))
	}
	return c.inStep(j.open, deferred)
}

// beginToolsWait is beginWait for the wait that a running tool has returned.
func (c *conversation) beginToolsWait(j *job, w *Wait) (*ToolDeferred, error) {
	if !j.tool.MayWait {
		return nil, errors.New("it is not declared as a tool that may")
	}
	if err := w.check(); err != nil {
		return nil, err
	}
	state, err := schema.Encode(w.State)
	switch {
	case err != nil:
		return nil, fmt.Errorf("its state is not JSON: %w", err)
	case len(state) > maxWaitState:
		return nil, fmt.Errorf("its state is larger than %d MiB", maxWaitState>>20)
	case checkNesting(state) != nil:
		return nil, fmt.Errorf("its state is nested more than %d levels deep", maxStoredDepth)
	case !bytes.Equal(c.run.secrets.RedactJSON(state), state) || c.run.clean(w.Signal) != w.Signal:
		return nil, errors.New("its state or its signal's name holds a secret, and both are stored")
	}
	deferred := c.beginWait(j, w)
	deferred.AskedByTool = true
	deferred.State = state
	deferred.Resumed = nil
	return deferred, nil
}

// beginPause returns the event by which a flow's sleep or wait_for begins to wait.
func (c *conversation) beginPause(open *openCall) EventData {
	var pause drive.Pause
	err := json.Unmarshal(open.Args, &pause)
	w := &Wait{For: snapshot.KindSignal, Signal: pause.Signal, Timeout: time.Duration(pause.Duration)}
	if open.step.Kind == drive.KindSleep {
		w = &Wait{For: snapshot.KindTime, Until: c.run.now().Add(time.Duration(pause.Duration))}
	}
	if err := cmp.Or(err, w.check()); err != nil {
		return failed(open.ID, open.Name, err.Error())
	}
	return c.inStep(open, c.run.deferFor(open.ID, effect{name: open.Name, args: open.Args}, w))
}

// endWait returns the event for a wait that has ended by a signal, or with a nil
// value by the time.
func endWait(waits *DeferredCall, value json.RawMessage) EventData {
	if waits.AskedByTool {
		timedOut := value == nil && waits.Kind != snapshot.KindTime
		return resume(waits, Resumption{Value: value, TimedOut: timedOut})
	}
	if value == nil {
		value = json.RawMessage("null")
	}
	return &ToolFinished{ID: waits.ID, Name: waits.Name, Content: string(value), Structured: true}
}

func resume(waits *DeferredCall, how Resumption) *WaitEnded {
	how.Kind = waits.Kind
	how.State = waits.State
	return &WaitEnded{ID: waits.ID, Name: waits.Name, Resumption: how}
}

// cancelWaits ends the waits for a time or a signal, so that nothing wakes a session
// that was cancelled. Those in the background are left, unless all is set: then every
// call in the background ends too.
func (r *run) cancelWaits(all bool) {
	for _, w := range r.waitsToCancel(all) {
		open := r.root.callAt(w.Path, w.ID)
		switch {
		case open.pauses(): // a cancel must not pass for a failure of its step
			r.record(w.Path, &WaitCancelled{ID: w.ID, Name: w.Name})
		case w.Kind == snapshot.KindUncertain:
			r.record(w.Path, denied(w.ID, w.Name, mayHaveRun+" It was then cancelled."))
		default:
			r.record(w.Path, denied(w.ID, w.Name, "This call was cancelled while it waited."))
		}
	}
}

func (r *run) waitsToCancel(all bool) []DeferredCall {
	calls := slices.DeleteFunc(r.waitingNow(), func(w DeferredCall) bool { return w.Background || w.Kind.TakesAnswer() })
	if all {
		calls = append(calls, r.root.backgroundCalls()...)
	}
	return calls
}

// now returns the time by which waits begin and end.
func (r *run) now() time.Time {
	if r.req.Now != nil {
		return r.req.Now().UTC()
	}
	return time.Now().UTC()
}
