package eval

import (
	"fmt"
	"strconv"
	"time"

	"github.com/compose/compose/cmd/compose/internal/spectest"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/spec"
)

// maxTrail is how many rows a gate that fails lists.
const maxTrail = 20

// Gates returns an outcome for each variant's score, and for each comparison with the
// baseline. The evaluation fails if one of them does.
func (s *Summary) Gates() []spectest.Outcome {
	var gates []spectest.Outcome
	for i := range s.Variants {
		gates = append(gates, s.scoreGate(i))
		if s.baseline != nil {
			gates = append(gates, s.baselineGate(s.Baseline[i]))
		}
	}
	return gates
}

func (s *Summary) newGate(name string) spectest.Outcome {
	return spectest.Outcome{Name: name, At: spec.Place{File: s.results.Data}}
}

func (s *Summary) scoreGate(index int) spectest.Outcome {
	v := s.Variants[index]
	gate := s.newGate(v.Name + " reaches the least score")
	for _, t := range v.tries {
		gate.Took += time.Duration(t.Seconds * float64(time.Second))
	}
	if v.Score >= s.min {
		return gate
	}
	gate.Failures = []string{fmt.Sprintf("%s scores %s, which is under --min %v (%.6g%%).", v.Name, percentUnder(v.Score, s.min), s.min, 100*s.min)}
	for i, tries := range s.results.Variants[index].Tries {
		if countPasses(tries) < len(tries) && len(gate.Trail) < maxTrail {
			gate.Trail = append(gate.Trail, s.describeFailure(i, tries))
		}
	}
	return gate
}

func (s *Summary) baselineGate(c *Comparison) spectest.Outcome {
	gate := s.newGate(c.B + " is no worse than the baseline")
	if !c.mayBeWorse {
		return gate
	}
	if c.Inconclusive {
		gate.Failures = []string{fmt.Sprintf("%s may be worse than the baseline. That cannot be told, since %s.", c.B, c.undecided)}
		return gate
	}
	gate.Failures = []string{fmt.Sprintf("%s is worse than the baseline (%s).", c.B, pValue(c.P))}
	for _, row := range c.rows {
		if countPasses(row.b) < countPasses(row.a) && len(gate.Trail) < maxTrail {
			gate.Trail = append(gate.Trail, s.describeFailure(row.index, row.b))
		}
	}
	return gate
}

func (s *Summary) describeFailure(row int, tries []*try) string {
	reasons := reasonsOf(exampleOf(tries, false), s.results.Scorers)
	return text.Line("row "+strconv.Quote(s.results.Rows[row].ID)+": "+reasons[0], 300)
}

// exampleOf returns the first of a row's tries that passed, or that did not; or else the first.
func exampleOf(tries []*try, passed bool) *try {
	for _, t := range tries {
		if (t.outcome() == pass) == passed {
			return t
		}
	}
	return tries[0]
}

// reasonsOf says why a try did not pass. For one that did, it has what the scorers said.
func reasonsOf(t *try, scorers []scorer) (reasons []string) {
	if !t.isScored() {
		return []string{t.Failure}
	}
	passed := t.outcome() == pass
	for i, m := range t.Marks {
		switch {
		case m.Outcome == broken:
			reasons = append(reasons, scorers[i].Name+" broke: "+m.Reason)
		case m.Outcome == fail && m.Reason == "":
			reasons = append(reasons, scorers[i].Name+" failed it")
		case m.Outcome == fail || passed && m.Reason != "":
			reasons = append(reasons, scorers[i].Name+": "+m.Reason)
		}
	}
	return reasons
}
