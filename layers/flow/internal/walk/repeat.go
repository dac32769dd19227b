package walk

import (
	"fmt"
	"strconv"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/snapshot"
)

// rounds runs the steps of a repeat until its condition holds.
type rounds struct {
	index   int
	current *frame
}

func (r *rounds) advance(w *walk, f *frame) (result, bool) {
	for {
		if r.current == nil {
			r.current = f.list(f.scope.round(r.index))
			w.advance(r.current)
		}
		if !r.current.ended {
			return result{}, false
		}
		last := r.current.result
		if last.interrupts() {
			return last, true
		}

		done, err := w.isLastRound(f, r.current.scope)
		if err != nil {
			return f.fail(withKey("until", err)), true
		}
		if done {
			return last, true
		}
		r.index++
		r.current = nil
		if r.index >= f.step.Max && !f.isOver {
			return f.fail(fmt.Errorf("its condition did not hold in %d rounds, which is its max", r.index)), true
		}
		if f.isOver && !w.hasReached(f.step.Steps, f.scope.round(r.index).position) {
			return last, true
		}
	}
}

// isLastRound evaluates and records a repeat's condition, unless the record has it.
func (w *walk) isLastRound(f *frame, round *scope) (bool, error) {
	name := f.step.Name + round.position
	if entry := w.entry(name, drive.KindUntil); entry != nil {
		return string(entry.Value) == "true", nil
	}
	if f.isOver {
		return true, nil
	}
	done, err := w.holds(f.step.Until, round)
	if err != nil {
		return false, err
	}
	w.log.End(drive.Ending{Step: name, Kind: drive.KindUntil, Status: snapshot.StepSucceeded, Value: strconv.AppendBool(nil, done)})
	return done, nil
}
