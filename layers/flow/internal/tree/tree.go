// Package tree is a flow once it has been read: its steps, with their names
// settled and their expressions compiled. A tree never changes.
package tree

import (
	"iter"
	"time"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/layers/flow/internal/expression"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A Flow is the steps of a flow layer.
type Flow struct {
	Steps  []*Step
	Output *expression.Value // nil for the last step's result
	// Context returns the values of the spec's context layer, for a session's inputs.
	Context func(inputs map[string]any) map[string]any
}

// Kind is what a step does. It is the key that says so in a spec.
type Kind string

// The kinds of step.
const (
	Call     Kind = drive.KindCall
	Generate Kind = drive.KindGenerate
	Sleep    Kind = drive.KindSleep
	WaitFor  Kind = drive.KindWaitFor
	Value    Kind = "value"
	Steps    Kind = "steps"
	Switch   Kind = "switch"
	Parallel Kind = "parallel"
	ForEach  Kind = "for_each"
	Repeat   Kind = "repeat"
	Return   Kind = "return"
	Fail     Kind = "fail"
)

// Pauses reports whether a step of the kind only waits.
func (k Kind) Pauses() bool { return k == Sleep || k == WaitFor }

// MakesCall reports whether the runner makes a call for a step of the kind.
func (k Kind) MakesCall() bool { return k == Call || k == Generate || k.Pauses() }

// A Step is one step as the spec has it.
type Step struct {
	Kind Kind
	ID   string // empty if it has none
	At   spec.Place

	// Name is what the step is known by, and is unique in the flow. It is the ID.
	// Without one it is the tool's name or else the kind, then "#" and six hex digits
	// that come from the parent's Name, the Digest and the number of earlier siblings
	// with that Digest. It never has a "[".
	Name string
	// Digest fingerprints what the step does, as written and whatever its layout. It
	// leaves out the steps inside it, and the keys that may change while it is under
	// way: id, on_error, retry, concurrency and max.
	Digest string
	// Written is what Digest is made of: the values as the spec has them, by their
	// keys. Under "switch" it has only each case's condition.
	Written map[string]any
	// Field stands for the step in the methods of a [spec.Source].
	Field any

	If       *expression.Value // nil for always
	Continue bool              // on_error: continue

	// Value is the step's main expression: the arguments of a call (never nil), the
	// prompt of a generation, a signal's name, a list, a value, what is returned, or a
	// failure's text.
	Value *expression.Value

	// Returns is the text of the step's schema, or nil. For a call or a wait_for,
	// Schema is the same once it is compiled.
	Returns spec.Schema
	Schema  *schema.Schema

	// For a call or a generation.
	Retries   int
	RetryWait time.Duration

	// For a call.
	Tool string

	// Duration is the length of a sleep, or the timeout of a wait_for, which may be nil.
	Duration *expression.Value

	// For a generation.
	Model       string            // the name of a layer
	System      *expression.Value // or nil
	Shaper      runner.Shaper     // nil for text
	Attachments []string          // "prompt", or the ids of steps

	// Steps are those of a group, the branches of a parallel, or the body of a loop.
	Steps []*Step
	Cases []Case

	// For a for_each. Concurrency is 0 if the step gives none.
	As          string
	Concurrency int

	// For a repeat.
	Until *expression.Value
	Max   int
}

// A Case is one case of a switch.
type Case struct {
	When    *expression.Value // nil for the default
	Written any               // When, as the spec has it
	Digest  string            // of When, as written
	Steps   []*Step
}

// Children returns the steps that are directly inside s, those of every case included.
func (s *Step) Children() []*Step {
	if s.Kind != Switch {
		return s.Steps
	}
	var all []*Step
	for _, c := range s.Cases {
		all = append(all, c.Steps...)
	}
	return all
}

// All yields some steps and all that are inside them, in the order of the spec.
func All(steps []*Step) iter.Seq[*Step] {
	return func(yield func(*Step) bool) { visit(steps, yield) }
}

func visit(steps []*Step, yield func(*Step) bool) bool {
	for _, step := range steps {
		if !yield(step) || !visit(step.Children(), yield) {
			return false
		}
	}
	return true
}
