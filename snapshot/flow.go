package snapshot

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/compose/compose/llm"
)

// A Flow is how far a conversation's flow has come. It lasts from the flow's
// start until the flow succeeds or is abandoned.
type Flow struct {
	// Start tells this start of the flow from every other in the session. The ids
	// and the idempotency keys of its calls are made from it.
	Start string `json:"start"`
	// Outline describes the steps that the spec had at the last run.
	Outline json.RawMessage `json:"outline,omitempty"`
	// Steps has an entry for each step that was reached. A run appends the steps
	// that it has changed, so of several entries with one name the last counts.
	Steps []*Step `json:"steps"`
}

// A Step is one step of a flow, for one item and round.
type Step struct {
	// Name is the step's id and its place in each loop around it, as in "pay[3]".
	Name   string     `json:"step"`
	Kind   string     `json:"kind"`
	Status StepStatus `json:"status"`
	// Evaluated is what was evaluated when the step began: its arguments, its list
	// or its case. It is never evaluated again.
	Evaluated json.RawMessage `json:"evaluated,omitempty"`
	Digest    string          `json:"digest,omitempty"` // of the step as it was written then

	// Value is the result. A step that is made of others has none of its own.
	Value       json.RawMessage  `json:"value,omitempty"`
	Attachments []llm.Attachment `json:"attachments,omitempty"`
	Failure     *StepFailure     `json:"error,omitempty"`

	// Call is the latest try of a step that calls a tool or a model, until it succeeds.
	Call *StepCall `json:"call,omitempty"`
	// Waits has the calls that wait in this step: its own, or its sub-agent's.
	Waits []DeferredCall `json:"waits,omitempty"`

	// Replaces lets a store write only what a run has changed. In an entry that
	// the last run appended, it is the entry that this one takes the place of,
	// counted from 1. It is not stored.
	Replaces int `json:"-"`
}

// StepStatus says how far a step has come.
type StepStatus string

// The statuses of a step.
const (
	StepRunning   StepStatus = "running" // it has begun and not ended; it may be waiting
	StepSucceeded StepStatus = "succeeded"
	StepSkipped   StepStatus = "skipped"
	StepFailed    StepStatus = "failed"
	StepContinued StepStatus = "continued" // it failed, and its on_error let the flow go on
)

// A StepFailure says why a step failed.
type StepFailure struct {
	Code    llm.Code `json:"code"`
	Reason  string   `json:"reason,omitempty"`
	Message string   `json:"message"`
	// Denied says that a person, a guard or an expiry kept a call from running. Only a
	// resume tries such a step again.
	Denied bool `json:"denied,omitempty"`
}

// A StepCall is one try of a step that calls a tool or a model.
type StepCall struct {
	ID   string `json:"tool_call_id"`
	Name string `json:"tool_name,omitempty"` // empty for a model
	// Tries counts all of the step's so far. Retries counts those that its retry
	// has made since the step began, or since a resume took it up again.
	Tries   int `json:"tries"`
	Retries int `json:"retries,omitempty"`

	// WasUncertain says that an earlier try may have taken effect: it was uncertain and was then
	// denied, or a screen blocked its result. So the next one waits as uncertain.
	WasUncertain bool `json:"was_uncertain,omitempty"`
	// Denial is how the last try ended, if that was denied. Whoever is asked again is told.
	Denial string `json:"denial,omitempty"`
	// Cut has the effect of an idempotent call that the end of a run cut short.
	Cut *DeferredCall `json:"cut,omitempty"`
	// Outcome is how the call ended, if the flow has not taken that in yet.
	Outcome *Outcome `json:"outcome,omitempty"`
	// Agent is the state of the sub-agent or of the model's conversation.
	Agent *Conversation `json:"agent,omitempty"`
}

// An Outcome is how the call of a step ended.
type Outcome struct {
	Content     string           `json:"content"`
	Attachments []llm.Attachment `json:"attachments,omitempty"`
	Structured  bool             `json:"structured,omitempty"` // Content is JSON
	Failure     *StepFailure     `json:"error,omitempty"`
}

// current returns the entries that count, in the order in which they were added.
func (f *Flow) current() []*Step {
	last := make(map[string]int, len(f.Steps))
	for i, step := range f.Steps {
		last[step.Name] = i
	}
	current := make([]*Step, 0, len(last))
	for i, step := range f.Steps {
		if last[step.Name] == i {
			current = append(current, step)
		}
	}
	return current
}

func (f *Flow) waiting() []DeferredCall {
	calls := []DeferredCall{}
	for _, step := range f.current() {
		calls = append(calls, step.Waits...)
	}
	return calls
}

var stepStatuses = []StepStatus{StepRunning, StepSucceeded, StepSkipped, StepFailed, StepContinued}

// validate adds the ids of the flow's open calls to open.
func (f *Flow) validate(open map[string]bool, depth int) error {
	if slices.Contains(f.Steps, nil) {
		return errors.New("a step of a flow is missing")
	}
	for _, step := range f.current() {
		if err := step.validate(open, depth); err != nil {
			return fmt.Errorf("the step %q: %w", step.Name, err)
		}
	}
	return nil
}

func (s *Step) validate(open map[string]bool, depth int) error {
	hasFailed := s.Status == StepFailed || s.Status == StepContinued
	switch {
	case s.Name == "" || !slices.Contains(stepStatuses, s.Status):
		return errors.New("it has no name or an unknown status")
	case hasFailed != (s.Failure != nil):
		return errors.New("its status and its error disagree")
	case len(s.Waits) > 0 && (s.Call == nil || s.Call.Outcome != nil || s.Status != StepRunning):
		return errors.New("a call waits in it, though it has no open one")
	case s.Call == nil && s.Status == StepRunning && slices.Contains([]string{"call", "generate", "sleep", "wait_for"}, s.Kind):
		return errors.New("it is under way, and has no call")
	case s.Call == nil:
		return nil
	case s.Call.ID == "" || open[s.Call.ID] || !isObject(s.Evaluated):
		return errors.New("its call lacks an id of its own or an object of arguments")
	}
	open[s.Call.ID] = true
	if s.Call.Agent == nil {
		return nil
	}
	return s.Call.Agent.validate(open, depth+1)
}
