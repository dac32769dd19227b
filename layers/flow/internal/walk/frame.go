package walk

import (
	"encoding/json"
	"fmt"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A frame is a step under way, or a list of steps that is no step itself: the
// flow's own, an item's or a round's.
type frame struct {
	step   *tree.Step // nil for a list
	name   string     // in the record
	parent *frame
	scope  *scope
	item   *item // of the innermost for_each around it, or nil
	body   body  // nil until the step has begun

	// recorded is the step's entry in the record, if that says that the step has ended. The
	// recorded outcome holds, even if the steps inside it would give another today.
	recorded *snapshot.Step
	// isOver says that the record has this step, or one around it, as ended. The walk may replay
	// what is inside it, but may start nothing new there.
	isOver bool
	// failing says that a failure is on its way up to this frame, which will absorb it
	// or is the root. No new branch or item starts below it.
	failing bool

	ended  bool
	result result
}

// A body is what a step of one kind does once it has begun.
type body interface {
	// advance goes as far as it can, and reports whether the step has ended. It is
	// called again whenever a frame or a call inside it has ended.
	advance(w *walk, f *frame) (result, bool)
}

// A result is how a frame has ended.
type result struct {
	value    any
	encoded  json.RawMessage // the value's JSON, or nil if that has yet to be made
	failure  *failure
	skipped  bool
	returned bool // a return ends the flow with the value
	stopped  bool // a failure elsewhere kept some of its branches or items from starting
}

// advance makes a result the body of a step that ends at once.
func (r result) advance(*walk, *frame) (result, bool) { return r, true }

func (r result) json() json.RawMessage {
	if r.encoded != nil {
		return r.encoded
	}
	return encodeChecked(r.value)
}

// interrupts reports whether the steps after this one are left out.
func (r result) interrupts() bool { return r.failure != nil || r.returned || r.stopped }

// A failure is that of one step, on its way up.
type failure struct {
	snapshot.StepFailure
	at *frame
}

// fail returns the result of a step that fails for a reason of its own.
func (f *frame) fail(err error) result {
	return f.failWith(snapshot.StepFailure{Code: runner.CodeStepFailed, Message: err.Error()})
}

// failWith returns the result of a step that fails with the given code and message.
func (f *frame) failWith(cause snapshot.StepFailure) result {
	return result{failure: &failure{StepFailure: cause, at: f}}
}

// ofRun returns the failure as the run reports it when no step has absorbed it. The message then
// names the step that failed.
func (e *failure) ofRun() *snapshot.StepFailure {
	described := e.StepFailure
	described.Message = fmt.Sprintf("the step %s failed: %s", withLine(e.at.name, e.at.step), e.Message)
	if described.Code == runner.CodeStepFailed {
		described.Reason = e.at.name
	}
	return &described
}

// withLine adds to the name of a step with no id where the spec has it.
func withLine(name string, step *tree.Step) string {
	if step.ID != "" || step.At.Line == 0 {
		return name
	}
	return fmt.Sprintf("%s (line %d)", name, step.At.Line)
}

// child returns the frame of a step inside f.
func (f *frame) child(step *tree.Step) *frame {
	return &frame{step: step, name: step.Name + f.scope.position, parent: f, scope: f.scope, item: f.item, isOver: f.isOver}
}

// list returns the frame of an item's or a round's steps.
func (f *frame) list(in *scope) *frame {
	return &frame{parent: f, scope: in, item: f.item, isOver: f.isOver, body: &sequence{steps: f.step.Steps}}
}

// absorber returns the nearest frame, from f upwards, with on_error: continue, or nil.
func (f *frame) absorber() *frame {
	for ; f != nil; f = f.parent {
		if f.step != nil && f.step.Continue {
			return f
		}
	}
	return nil
}

// stopping reports whether a failure forbids f to start a branch or an item.
func (f *frame) stopping() bool {
	for ; f != nil; f = f.parent {
		if f.failing {
			return true
		}
	}
	return false
}

// advance takes a frame as far as it can go, and reports whether it has ended.
func (w *walk) advance(f *frame) bool {
	if f.body == nil {
		f.body = w.reach(f)
	}
	if f.body == nil {
		return false
	}
	r, ended := f.body.advance(w, f)
	if !ended {
		return false
	}
	if f.step != nil {
		r = w.endStep(f, r)
	}
	f.ended = true
	f.result = r
	f.body = nil
	if f.item != nil && f.item.frame == f {
		f.item.loop.collect(f.item)
	}
	return true
}

// endStep records a step's end, lets later steps see it, and returns what its
// parent is to get.
func (w *walk) endStep(f *frame, r result) result {
	if f.recorded != nil && f.recorded.Failure != nil {
		r = f.failWith(*f.recorded.Failure)
	}
	if f.recorded != nil && f.recorded.Failure == nil {
		r.failure = nil
		r.stopped = false
	}
	status := statusOf(f, r)
	w.recordEnd(f, status, r)

	switch {
	case status == snapshot.StepContinued:
		f.scope.setError(f.step, r.failure.Message)
		return result{}
	case r.failure != nil && r.failure.at == f:
		w.announce(r.failure)
	}
	f.scope.setResult(f, r.value)
	return r
}

func statusOf(f *frame, r result) snapshot.StepStatus {
	wasAbsorbed := f.recorded != nil && f.recorded.Status == snapshot.StepContinued
	switch {
	case r.failure != nil && (f.step.Continue || wasAbsorbed):
		return snapshot.StepContinued
	case r.failure != nil && r.failure.at == f:
		return snapshot.StepFailed
	case r.failure != nil || r.stopped: // a resume goes on inside it
		return snapshot.StepRunning
	case r.skipped:
		return snapshot.StepSkipped
	}
	return snapshot.StepSucceeded
}

func (w *walk) recordEnd(f *frame, status snapshot.StepStatus, r result) {
	// A failed step may have gained an on_error since it was recorded.
	nowAbsorbed := f.recorded != nil && f.recorded.Status == snapshot.StepFailed && status == snapshot.StepContinued
	if status == snapshot.StepRunning || f.isOver && !nowAbsorbed {
		return
	}
	end := drive.Ending{Step: f.name, Kind: string(f.step.Kind), Status: status}
	if r.failure != nil {
		end.Failure = &r.failure.StepFailure
	}
	if status == snapshot.StepSucceeded && hasOwnValue(f.step.Kind) {
		end.Value = r.json()
	}
	w.log.End(end)
}

// hasOwnValue tells the steps whose result is recorded from those whose result
// follows from the steps inside them.
func hasOwnValue(kind tree.Kind) bool {
	return kind.MakesCall() || kind == tree.Value || kind == tree.Return
}

// announce stops new work in all that a failure will end.
func (w *walk) announce(e *failure) {
	if e.at.parent.isOver { // the step around it has ended, and says how
		return
	}
	if absorber := e.at.absorber(); absorber != nil {
		absorber.failing = true
		return
	}
	w.root.failing = true
	if w.failure == nil {
		w.failure = e
	}
}
