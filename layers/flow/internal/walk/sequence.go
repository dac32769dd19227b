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

// A choice is the decision of a switch. The digest finds the case again after others
// have been added or moved, and the index after its own condition has been edited.
type choice struct {
	Index  int    `json:"case"` // -1 if no case holds
	Digest string `json:"digest,omitempty"`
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

// caseOf returns the body of the case that a switch has chosen.
func caseOf(f *frame, decision json.RawMessage) body {
	chosen := choice{Index: -1}
	_ = json.Unmarshal(decision, &chosen) // a switch that failed to decide has no case
	cases := f.step.Cases
	moved := slices.IndexFunc(cases, func(c tree.Case) bool { return c.Digest == chosen.Digest })
	if chosen.Index >= 0 && moved >= 0 {
		chosen.Index = moved
	}

	body := new(sequence)
	for i, c := range cases {
		if i == chosen.Index {
			body.steps = c.Steps
		} else {
			f.scope.clear(c.Steps)
		}
	}
	return body
}
