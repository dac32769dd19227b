package runner

import (
	"time"

	"github.com/compose/compose/llm"
)

// Steered is a user's message to a running run.
type Steered struct {
	Text string `json:"text"`
}

// Prompted is a prompt that reaches a run which is under way.
type Prompted struct {
	Text        string           `json:"text"`
	Attachments []llm.Attachment `json:"attachments,omitempty"`
	Imported    []string         `json:"imported,omitempty"` // where tools find each attachment
	// BeforeRequest says that it was sent before the prompt of the run's request, and so
	// stands before that.
	BeforeRequest bool `json:"before_request,omitempty"`
}

// MessageDelivered says that a message has left the session's mailbox. The same commit
// has the event that it led to.
type MessageDelivered struct {
	MessageID int         `json:"message_id"`
	Kind      MessageKind `json:"kind"`
	Arrived   time.Time   `json:"arrived_at"`
	Signal    string      `json:"signal,omitempty"`
	By        string      `json:"by,omitempty"` // who sent it, if that is known
	// CallID is the call that it answers, or whose wait it ends.
	CallID string `json:"tool_call_id,omitempty"`
}

// MessageDropped says that a message has left the session's mailbox with no effect.
type MessageDropped struct {
	MessageDelivered
	Reason string `json:"reason"`
}
