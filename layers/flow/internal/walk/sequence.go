package walk

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/compose/compose/layers/flow/internal/tree"
)

// A sequence runs steps one after another. Its result is the last one's.
type sequence struct {
	steps   []*tree.Step // that have not been reached
	current *frame
}

func (s *sequence) advance(w *walk, f *frame) (result, bool) {
	for {
		var last result
		if s.current != nil {
			if !s.current.ended {
				return result{}, false
			}
			last = s.current.result
			last.skipped = false
		}
		if last.interrupts() || len(s.steps) == 0 {
			f.scope.clear(s.steps)
			return last, true
		}
		s.current = f.child(s.steps[0])
		s.steps = s.steps[1:]
		w.advance(s.current)
	}
}

// A choice is the decision of a switch.
type choice struct {
	Index  int    `json:"case"`             // -1 if no case holds
	Digest string `json:"digest,omitempty"` // of its condition
}

func (w *walk) decideCase(f *frame) (json.RawMessage, error) {
	for i, c := range f.step.Cases {
		holds, err := w.holds(c.When, f.scope)
		if err != nil {
			return nil, withKey(fmt.Sprintf("switch[%d].when", i), err)
		}
		if holds {
			return json.Marshal(choice{Index: i, Digest: c.Digest})
		}
	}
	return json.Marshal(choice{Index: -1})
}

// findCase returns the index that the chosen case has today, or -1. The spec may have been
// edited, so it is found by its condition, or else by the steps that have run in it.
func (w *walk) findCase(f *frame, decision json.RawMessage) int {
	chosen := choice{Index: -1}
	_ = json.Unmarshal(decision, &chosen) // a switch that failed to decide has no case
	if chosen.Index < 0 {
		return -1
	}
	cases := f.step.Cases
	if i := slices.IndexFunc(cases, func(c tree.Case) bool { return c.Digest == chosen.Digest }); i >= 0 {
		return i
	}
	return slices.IndexFunc(cases, func(c tree.Case) bool { return w.hasReached(c.Steps, f.scope.position) })
}

// caseOf returns the body of the case that a switch has chosen.
func (w *walk) caseOf(f *frame, decision json.RawMessage) body {
	chosen := w.findCase(f, decision)
	body := new(sequence)
	for i, c := range f.step.Cases {
		if i == chosen {
			body.steps = c.Steps
		} else {
			f.scope.clear(c.Steps)
		}
	}
	return body
}
