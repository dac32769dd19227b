package walk

import (
	"encoding/json"
	"errors"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/snapshot"
)

// reach returns the body of a step that the walk has come to, from the record if
// that has the step. It returns nil if the step may not begin.
func (w *walk) reach(f *frame) body {
	entry := w.entry(f.name, string(f.step.Kind))
	switch {
	case f.isOver && (entry == nil || entry.Status == snapshot.StepRunning && len(f.step.Children()) == 0):
		if w.passOver != nil {
			w.passOver(f.step)
		}
		return w.skip(f)
	case entry == nil:
		return w.begin(f)
	case entry.Status == snapshot.StepRunning:
		return w.bodyOf(f, entry.Evaluated)
	case entry.Status == snapshot.StepFailed && !f.isOver && f.absorber() == nil && w.log.MayRetry(f.name):
		return w.beginAgain(f, entry)
	}
	return w.replayEnded(f, entry)
}

// entry returns a step's entry in the record, unless it was made for another kind of step.
func (w *walk) entry(name, kind string) *snapshot.Step {
	entry := w.log.Step(name)
	if entry == nil || entry.Kind != kind {
		return nil
	}
	return entry
}

// replayEnded returns the body of a step whose end is recorded. One that is made of
// others is walked again, since later steps may read the results inside it.
func (w *walk) replayEnded(f *frame, entry *snapshot.Step) body {
	f.recorded = &snapshot.Step{Status: entry.Status, Failure: entry.Failure}
	f.isOver = true
	switch {
	case entry.Status == snapshot.StepSkipped:
		return w.skip(f)
	case len(f.step.Children()) > 0:
		return w.bodyOf(f, entry.Evaluated)
	}
	returned := f.step.Kind == tree.Return && entry.Status == snapshot.StepSucceeded
	return result{value: decodeRecorded(entry.Value), returned: returned}
}

func (w *walk) skip(f *frame) body {
	f.scope.clear(f.step.Children())
	return result{skipped: true}
}

// begin evaluates a step for the first and only time.
func (w *walk) begin(f *frame) body {
	if w.halted || !w.log.Admit() {
		w.halted = true
		return nil
	}
	wanted, err := w.holds(f.step.If, f.scope)
	if err != nil {
		return f.fail(withKey("if", err))
	}
	if !wanted {
		return w.skip(f)
	}
	if f.step.Kind == tree.Parallel && f.stopping() {
		return result{stopped: true}
	}
	decision, err := w.decide(f)
	if err != nil {
		return f.fail(err)
	}

	switch f.step.Kind {
	case tree.Value, tree.Return:
		return result{value: decodeRecorded(decision), returned: f.step.Kind == tree.Return}
	case tree.Fail:
		return f.fail(errors.New(schema.Text(decodeRecorded(decision))))
	}
	return w.beginWith(f, decision)
}

// beginAgain takes up a failed step, with what was evaluated for it before. Only a
// step that failed before that, or that has been edited since, is evaluated anew.
func (w *walk) beginAgain(f *frame, entry *snapshot.Step) body {
	if entry.Digest != f.step.Digest {
		return w.begin(f)
	}
	return w.beginWith(f, entry.Evaluated)
}

func (w *walk) beginWith(f *frame, decision json.RawMessage) body {
	w.log.Begin(beginningOf(f, decision))
	if f.step.Kind.MakesCall() {
		w.ready[f.name] = true
	}
	return w.bodyOf(f, decision)
}

func beginningOf(f *frame, decision json.RawMessage) drive.Beginning {
	return drive.Beginning{Step: f.name, Kind: string(f.step.Kind), Evaluated: decision, Digest: f.step.Digest, Tool: toolOf(f.step)}
}

// decide evaluates what a step of its kind needs. It is nil for a kind that needs nothing.
func (w *walk) decide(f *frame) (json.RawMessage, error) {
	switch f.step.Kind {
	case tree.Call:
		return w.decideArguments(f)
	case tree.Generate:
		return w.decideGeneration(f)
	case tree.Sleep, tree.WaitFor:
		return w.decidePause(f)
	case tree.Switch:
		return w.decideCase(f)
	case tree.ForEach:
		return w.decideList(f)
	case tree.Value, tree.Return, tree.Fail:
		return w.evaluate(f.step.Value, f.scope)
	}
	return nil, nil
}

// bodyOf returns the body of a step that has begun with this decision.
func (w *walk) bodyOf(f *frame, decision json.RawMessage) body {
	switch f.step.Kind {
	case tree.Call, tree.Generate, tree.Sleep, tree.WaitFor:
		return w.openCall(f)
	case tree.Switch:
		return w.caseOf(f, decision)
	case tree.ForEach:
		return w.newLoop(f, decision)
	case tree.Parallel:
		return new(branches)
	case tree.Repeat:
		return new(rounds)
	case tree.Steps:
		return &sequence{steps: f.step.Steps}
	}
	return f.fail(errors.New("the record has it as under way, which a step of its kind never is"))
}
