package runner

import (
	"encoding/json"

	"github.com/compose/compose/snapshot"
)

// FlowOutlined records the steps that a flow has, when it starts and whenever they
// have changed. A later run compares its own with them.
type FlowOutlined struct {
	Outline json.RawMessage `json:"outline"`
}

// StepStarted says that a step of a flow begins, or that its call is tried again.
// A step that ends at once, such as a value or one that is skipped, has only a
// [StepFinished].
//
// The call of a tool then has the events that a model's call has. Those of a
// generation have its id in their path, as if it were a sub-agent.
type StepStarted struct {
	Step string `json:"step"` // its id and its place in each loop, as in "pay[3]"
	Kind string `json:"kind"` // the key that says what it does, such as "call"
	// Evaluated is what was evaluated for it: its arguments, its prompt, its list or its case.
	Evaluated json.RawMessage `json:"evaluated,omitempty"`
	Digest    string          `json:"digest,omitempty"` // of the step as it is written

	// For a call or a generation. Each try has an id of its own.
	ID   string `json:"tool_call_id,omitempty"`
	Name string `json:"tool_name,omitempty"`
	// Retries counts the tries that the step's retry has made, this one included.
	// LastError is why the last one failed.
	Retries   int    `json:"retries,omitempty"`
	LastError string `json:"last_error,omitempty"`
}

// StepFinished says how a step of a flow has ended. A step that is made of others
// has no value here, and no such event while a failure inside it is unsettled.
// The end of a repeat's round has the kind "until", and the condition as its value.
type StepFinished struct {
	Step    string                `json:"step"`
	Kind    string                `json:"kind"`
	Status  snapshot.StepStatus   `json:"status"`
	Value   json.RawMessage       `json:"value,omitempty"`
	Failure *snapshot.StepFailure `json:"error,omitempty"`
}
