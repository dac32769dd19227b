package llm

import "encoding/json"

// Role says who a message is from. The system prompt is not a message.
type Role string

// The roles of a conversation.
const (
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// Kind tells apart the messages that travel in the user's role. It is empty
// for a prompt.
type Kind string

// The user-role messages that are not prompts.
const (
	KindSteering  Kind = "steering"  // sent by the user to a running run
	KindFeedback  Kind = "feedback"  // the runner asks for another answer
	KindRetrieved Kind = "retrieved" // passages for the prompt that follows
	KindOutcome   Kind = "outcome"   // how a call in the background has ended
	KindSummary   Kind = "summary"   // stands for messages that were compacted
)

// A Message is one entry of a conversation. It is immutable once it is part
// of one: to change a message, replace it with another.
type Message struct {
	Role        Role         `json:"role"`
	Kind        Kind         `json:"kind,omitempty"`
	Text        string       `json:"text,omitempty"`
	Attachments []Attachment `json:"attachments,omitempty"`

	// Of an assistant's message.
	Reasoning   string  `json:"reasoning,omitempty"`
	Calls       []Call  `json:"tool_calls,omitempty"`
	Opaque      *Opaque `json:"opaque,omitempty"`
	Interrupted bool    `json:"interrupted,omitempty"` // the answer was cut short

	// Of a tool's message.
	CallID  string `json:"tool_call_id,omitempty"`
	IsError bool   `json:"is_error,omitempty"`
}

// A Call is a model's request to run a tool.
//
// In a [Response], ID and Args are as the provider sent them: the one may be
// empty and the other broken. In a [Request], ID is unique and Args is an
// object.
type Call struct {
	ID   string          `json:"id"`
	Name string          `json:"name"`
	Args json.RawMessage `json:"args"`
	// Malformed is the start of what the model sent in place of an object.
	// Such a call never runs.
	Malformed string `json:"malformed,omitempty"`
	// Masked says that a secret was masked in Args. Such a call never runs either.
	Masked bool `json:"masked,omitempty"`
}

// An Attachment is a file that travels with a message.
type Attachment struct {
	Name      string `json:"name"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"data"`
}

// IsImage reports whether a is a picture of a kind that models take.
func (a Attachment) IsImage() bool {
	switch a.MediaType {
	case "image/png", "image/jpeg", "image/gif", "image/webp":
		return true
	}
	return false
}

// IsPDF reports whether a is a PDF.
func (a Attachment) IsPDF() bool { return a.MediaType == "application/pdf" }

// Opaque is what a provider wants back with its own message, such as signed
// thinking blocks. Only the adapter that wrote it reads it, and only for the
// same provider.
type Opaque struct {
	Provider string          `json:"provider"`
	Data     json.RawMessage `json:"data"`
}
