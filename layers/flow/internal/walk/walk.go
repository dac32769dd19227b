// Package walk runs a flow: it is the [drive.Driver] of a tree of steps.
//
// A walk is a tree of frames, one for each step that is under way. It starts at the
// top in every process. A step that the record has is replayed from there, with
// nothing evaluated and nothing called. At the first step that the record lacks, the
// walk goes on for real.
//
// No goroutine is involved. When a call ends, its frame and then that frame's parents
// are advanced until one has to wait. So an answer costs the same in a flow of any width.
package walk

import (
	"encoding/json"
	"fmt"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/layers/flow/internal/tree"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A Driver walks one flow, for any number of runs. It lacks only CheckSignal, which
// needs the rest of the spec.
type Driver struct {
	flow    *tree.Flow
	steps   map[string]*tree.Step // by name
	outline outline
	encoded json.RawMessage // the outline
}

// New returns the driver of a flow.
func New(flow *tree.Flow) *Driver {
	d := &Driver{flow: flow, steps: map[string]*tree.Step{}, outline: outlineOf(flow)}
	for step := range tree.All(flow.Steps) {
		d.steps[step.Name] = step
	}
	d.encoded, _ = json.Marshal(d.outline) // plain values always encode
	return d
}

// Outline implements [drive.Driver].
func (d *Driver) Outline() json.RawMessage { return d.encoded }

// Walk implements [drive.Driver].
func (d *Driver) Walk(start drive.Start) drive.Walk { return d.newWalk(start) }

func (d *Driver) newWalk(start drive.Start) *walk {
	return &walk{flow: d.flow, start: start, calls: map[string]*call{}, ready: map[string]bool{}}
}

type walk struct {
	flow  *tree.Flow
	start drive.Start
	log   drive.Log
	root  *frame

	calls map[string]*call // that are open, by step
	ready map[string]bool  // the steps whose open call need not wait, until it is reached

	// While the record is being replayed no loop starts a new item, since a failure
	// further on may forbid that. Such loops are put off.
	replaying bool
	putOff    []*frame

	halted  bool     // the log admits no further step
	failure *failure // the first that nothing absorbs

	// passOver, if set, is told of each step that is left out because the step around
	// it has ended.
	passOver func(*tree.Step)
}

// Advance implements [drive.Walk].
func (w *walk) Advance(log drive.Log, ready []string) {
	w.log = log
	for _, name := range ready {
		if c := w.calls[name]; c != nil {
			w.request(c, c.frame.item)
		} else {
			w.ready[name] = true
		}
	}
	if w.root == nil {
		w.replay()
	}
}

func (w *walk) replay() {
	w.root = &frame{scope: rootScope(w.flow, w.start), body: &sequence{steps: w.flow.Steps}}
	w.replaying = true
	w.advance(w.root)
	w.replaying = false

	for _, loop := range w.putOff {
		w.resume(loop)
	}
	w.putOff = nil
}

// resume advances a frame, and then each parent whose child has ended.
func (w *walk) resume(f *frame) {
	for ; f != nil && !f.ended; f = f.parent {
		hasEnded := w.advance(f)
		if !hasEnded {
			return
		}
	}
}

// Wait implements [drive.Walk].
func (w *walk) Wait(step string) { w.freePlaces(w.calls[step].frame.item) }

// Finish implements [drive.Walk].
func (w *walk) Finish(step string, outcome *snapshot.Outcome) {
	c := w.calls[step]
	c.outcome = outcome
	w.resume(c.frame)
	// Only now, so that the item's next step comes before any other item's.
	w.freePlaces(c.frame.item)
}

// Width implements [drive.Walk].
func (w *walk) Width() int { return widthOf(w.flow.Steps) }

// widthOf returns the most calls that the loops in a sequence ask to run at once,
// or 0 if none of them gives a concurrency.
func widthOf(steps []*tree.Step) int {
	const maxWidth = 1 << 15 // keeps the product of nested loops from overflowing
	widest := 0
	for _, step := range steps {
		width := widthOf(step.Children())
		if step.Kind == tree.Parallel {
			width = 0
			for _, branch := range step.Steps {
				width += widthOf([]*tree.Step{branch})
			}
		}
		if step.Concurrency > 0 {
			width = min(step.Concurrency, maxWidth) * max(width, 1)
		}
		widest = max(widest, min(width, maxWidth))
	}
	return widest
}

// Result implements [drive.Walk].
func (w *walk) Result() (json.RawMessage, *snapshot.StepFailure) {
	if w.failure != nil {
		return nil, w.failure.ofRun()
	}
	if !w.root.ended {
		return nil, nil
	}
	output, err := w.output()
	if err != nil {
		return nil, &snapshot.StepFailure{Code: runner.CodeStepFailed, Reason: "output", Message: fmt.Sprintf("the flow's output failed: %v", err)}
	}
	return output, nil
}

func (w *walk) output() (json.RawMessage, error) {
	if w.flow.Output == nil || w.root.result.returned {
		return w.encode(w.root.result.value)
	}
	return w.evaluate(w.flow.Output, w.root.scope)
}
