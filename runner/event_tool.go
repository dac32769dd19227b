package runner

import (
	"encoding/json"

	"github.com/shopspring/decimal"

	"github.com/compose/compose/llm"
)

// ToolStarted is stored before a tool runs.
type ToolStarted struct {
	ID         string          `json:"tool_call_id"`
	Name       string          `json:"tool_name"`
	Args       json.RawMessage `json:"args"`
	Idempotent bool            `json:"idempotent,omitempty"`
	ToolDigest string          `json:"tool_digest,omitempty"`
	Step       string          `json:"step,omitempty"`  // if a flow makes the call
	Agent      *AgentTask      `json:"agent,omitempty"` // if the call starts a sub-agent
	Plan       *PlanInfo       `json:"plan,omitempty"`  // the sub-agent's, if its layers are new or have changed
	// EditedArgs has the arguments as an approver gave them, if Args come from those.
	EditedArgs json.RawMessage `json:"edited_args,omitempty"`
	// Resumed is set if the tool is called again after a wait that it asked for.
	Resumed *Resumption `json:"resumed,omitempty"`
	// As in a [DeferredCall].
	Target       string `json:"target,omitempty"`
	TargetDigest string `json:"target_digest,omitempty"`
}

// An AgentTask is what a sub-agent starts with.
type AgentTask struct {
	Prompt string         `json:"prompt"`
	Inputs map[string]any `json:"inputs,omitempty"`
	Flow   bool           `json:"flow,omitempty"` // it is driven by a flow
}

// ToolProgress is word from a tool that is running. Like a delta, it is not stored.
type ToolProgress struct {
	ID      string `json:"tool_call_id"`
	Name    string `json:"tool_name"`
	Message string `json:"message"`
}

// ToolFinished is stored before the model sees a call's result. It also closes
// a call that never ran.
type ToolFinished struct {
	ID          string           `json:"tool_call_id"`
	Name        string           `json:"tool_name"`
	Content     string           `json:"content"`
	IsError     bool             `json:"is_error,omitempty"`
	Attachments []llm.Attachment `json:"attachments,omitempty"`
	Files       []File           `json:"files,omitempty"`
	DurationMS  int64            `json:"duration_ms,omitempty"`
	Step        string           `json:"step,omitempty"` // if a flow made the call
	// EditedArgs is as in [ToolStarted]. A model is told of it with the result.
	EditedArgs json.RawMessage `json:"edited_args,omitempty"`
	// Denied says that a person, a guard or an expiry kept the call from running.
	Denied bool `json:"denied,omitempty"`
	// Unanswered says that the call was waiting, and ends with no answer: by a signal, a
	// time, a cancel or a new prompt. Background says that it was in the background.
	Unanswered bool `json:"unanswered,omitempty"`
	Background bool `json:"background,omitempty"`
	// For a sub-agent that a flow has called: that Content is JSON, or the code and
	// the reason of its failure.
	Structured bool   `json:"structured,omitempty"`
	Code       Code   `json:"code,omitempty"`
	Reason     string `json:"reason,omitempty"`
	// OutcomeUnknown says that the call was cut, and may have taken effect.
	OutcomeUnknown bool `json:"outcome_unknown,omitempty"`
	// Withheld says that the call succeeded, and that a screen has blocked its result.
	Withheld bool `json:"withheld,omitempty"`
	// For a call of the output's tool: what was accepted, or that it was not.
	Output   json.RawMessage `json:"output,omitempty"`
	Rejected bool            `json:"rejected,omitempty"`
}

// ToolHadNoEffect says that an approved call ended with [ErrNoEffect]. From here on the
// call counts as one that has not started.
type ToolHadNoEffect struct {
	ID      string `json:"tool_call_id"`
	Name    string `json:"tool_name"`
	Message string `json:"message"`
}

// AllowanceUsed says that a call has been allowed, and counts towards an [Allowance].
type AllowanceUsed struct {
	ID      string                     `json:"tool_call_id"`
	Key     string                     `json:"key"`
	Amounts map[string]decimal.Decimal `json:"amounts,omitempty"`
}
