package schema

// An Outcome says whether a value meets a condition. Outcomes are ordered, so
// that min is "and" and max is "or".
type Outcome int

// The outcomes.
const (
	Fails     Outcome = iota // however the value is read
	Undecided                // it depends on how a tool reads the value
	Holds                    // however the value is read
)

func (o Outcome) String() string { return [...]string{"fails", "undecided", "holds"}[o] }

func outcomeOf(holds bool) Outcome {
	if holds {
		return Holds
	}
	return Fails
}

func not(o Outcome) Outcome { return Holds - o }

// either is the outcome when it is unknown which of two applies.
func either(a, b Outcome) Outcome {
	if a != b {
		return Undecided
	}
	return a
}

// A tally counts outcomes.
type tally [Holds + 1]int

// within says whether the number that hold is between least and most.
func (t tally) within(least, most int) Outcome {
	possible := t[Holds] + t[Undecided]
	switch {
	case possible < least || t[Holds] > most:
		return Fails
	case t[Holds] >= least && possible <= most:
		return Holds
	}
	return Undecided
}
