// Package drive is the seam between the runner and a layer that chooses a
// conversation's calls in place of the model: a flow.
//
// The driver decides and the runner acts. The driver tells the runner what to
// record and which calls to make, and is told how each call ends. It keeps nothing
// that cannot be worked out again from the record, so a new run, a resumed one and
// a recovered one all begin by walking the record from the top.
package drive

import (
	"encoding/json"
	"time"

	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

// TypeName is the name of the type of flows. It is for code that edits a spec before that is
// resolved, when a layer has no value to ask.
const TypeName = "flow"

// A Driver is the value of a layer that chooses the calls. It is shared by runs.
type Driver interface {
	// Outline describes the steps, for a later version of the spec to compare.
	Outline() json.RawMessage
	// Compare says what it would mean to go on, with today's steps, from a record
	// that was made under another outline. It has no side effect.
	Compare(outline json.RawMessage, record Record) Drift
	// CheckResult returns the error that a step would fail with, if its call gave this text.
	CheckResult(step, content string) error
	// CheckSignal returns an error if every step that could take a signal of this name would
	// refuse its value.
	CheckSignal(name string, value json.RawMessage) error
	// Walk returns a walk that has done nothing yet.
	Walk(Start) Walk
}

// A Drawer is a driver that can describe its steps to a person. Its methods are called concurrently.
type Drawer interface {
	// Shapes returns the steps, in their order.
	Shapes() []Shape
	// Graph returns the flow as a Mermaid flowchart.
	Graph() string
	// EachStep calls visit for every step, at any depth, in the order of the spec. The id
	// and the tool are empty if the step has none, and loops counts the loops around it.
	// The digest is of the step as it is written, without the steps inside it.
	EachStep(visit func(id, kind, tool, digest string, loops int))
}

// A Shape is one step as a diagram shows it. Its texts have no variable's value.
type Shape struct {
	// Name is what events call the step, without its place in the loops around it.
	Name string `json:"name"`
	ID   string `json:"id,omitempty"`
	Kind string `json:"kind"`
	Does string `json:"does"` // in a few words
	If   string `json:"if,omitempty"`
	// Schema is that of a signal's value, for a step that waits for one.
	Schema json.RawMessage `json:"schema,omitempty"`

	Steps []Shape     `json:"steps,omitempty"`
	Cases []CaseShape `json:"cases,omitempty"`
}

// A CaseShape is one case of a switch. The default has no condition.
type CaseShape struct {
	When  string  `json:"when,omitempty"`
	Steps []Shape `json:"steps"`
}

// Drift is how a record and today's steps differ.
type Drift struct {
	Changes []string // that are worth a warning
	Losses  []string // that would skip or repeat work, or alter a step that is under way
}

// Start is what a walk begins with.
type Start struct {
	Prompt string
	Inputs map[string]any
	// Concurrency is that of a loop that gives none.
	Concurrency int
}

// A Record is what is known of a flow's steps.
type Record interface {
	// Step returns a step's entry, or nil if it has not been reached. The entry
	// must not be changed or kept.
	Step(name string) *snapshot.Step
	// Names lists the steps that have been reached.
	Names() []string
}

// A Log is the runner as a walk sees it, for the length of one run.
type Log interface {
	Record
	// MayRetry reports whether a failed step is to be tried again: it failed before
	// this run, which is a bare resume, or before this try of the step that calls the flow.
	MayRetry(name string) bool
	// Admit is asked before a new step is reached. After false the run is failing,
	// and the step stays where it is.
	Admit() bool
	// CheckSecrets returns an error if a value holds a secret, and so can be neither
	// recorded as it is nor used once it is masked.
	CheckSecrets(value json.RawMessage) error

	// Begin records that a step begins, or that its call is tried again.
	Begin(Beginning)
	// End records how a step has ended.
	End(Ending)
	// Release lets the open call of a step go as far as it can. The runner answers
	// later, with [Walk.Wait] or [Walk.Finish].
	Release(Call)
}

// The kinds of step that make a call.
const (
	KindCall     = "call"     // its decision is the tool's arguments
	KindGenerate = "generate" // its decision is a [Generation]
	// The call of these two only waits. Their decision is a [Pause], and their Tool is
	// their kind. The outcome is JSON: the signal's value, or null if the time has come.
	KindSleep   = "sleep"
	KindWaitFor = "wait_for"
)

// KindUntil marks the entry that has a repeat's condition after one round. It is no step.
const KindUntil = "until"

// A Generation is what a model is asked in a step.
type Generation struct {
	Prompt string `json:"prompt"`
	System string `json:"system,omitempty"`
	Model  string `json:"model"` // the name of a layer
	// Attachments names the steps whose files go with the prompt. An empty name
	// stands for the flow's own prompt.
	Attachments []string `json:"attachments,omitempty"`
}

// A Pause is what a sleep or a wait_for waits for.
type Pause struct {
	Signal string `json:"signal,omitempty"`
	// Duration is how long to sleep, or the timeout. Zero is no timeout.
	Duration spec.Duration `json:"duration,omitempty"`
}

// A Beginning is the start of a step, or of another try.
type Beginning struct {
	Step, Kind string
	Evaluated  json.RawMessage
	Digest     string
	Tool       string
	// Retries counts the tries that the step's retry has made, this one included.
	// LastError is why the last one failed.
	Retries   int
	LastError string
}

// An Ending is the end of a step.
type Ending struct {
	Step, Kind string
	Status     snapshot.StepStatus
	Value      json.RawMessage
	Failure    *snapshot.StepFailure
}

// A Call is what the runner needs of the spec to make a step's call.
type Call struct {
	Step string
	// Tool is empty for a generation. Model and Shaper are for a generation alone.
	// Shaper is a runner.Shaper, or nil for text.
	Tool, Model string
	Shaper      any
	// Delay is the time to let pass before the call is made.
	Delay time.Duration
	// IsFinalTry says that a failure is not tried again, by a retry or by a resume.
	IsFinalTry bool
}

// A Walk is one way through a flow. One goroutine uses it at a time. It may
// outlast its run, if that was suspended and the next one has the same plan.
type Walk interface {
	// Advance goes as far as the record and the steps that need no call allow. It is
	// called first in each run, and again when calls stop waiting. The walk uses this log until the next. Of the
	// steps whose call is open, ready names those that need not wait.
	Advance(log Log, ready []string)
	// Wait says that a released call has begun to wait.
	Wait(step string)
	// Finish says how a released call has ended.
	Finish(step string, outcome *snapshot.Outcome)

	// Width is how many calls the flow's own settings ask to run at once.
	Width() int
	// Result is asked once no released call is left. It returns the output, or the
	// failure that nothing absorbed, or neither if the flow is waiting.
	Result() (output json.RawMessage, failure *snapshot.StepFailure)
}
