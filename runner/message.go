package runner

import (
	"context"
	"encoding/json"
	"time"

	"github.com/compose/compose/llm"
)

// A Message is something that is addressed to a session, whether or not a run of it is
// under way. It has one of a prompt, a signal and answers.
type Message struct {
	Kind MessageKind `json:"kind"`

	// Text is a prompt or steering. Only a prompt has Attachments.
	Text        string           `json:"text,omitempty"`
	Attachments []llm.Attachment `json:"attachments,omitempty"`

	// Signal is a signal's name, and Value its value. None, or null, stands for true.
	Signal string          `json:"signal,omitempty"`
	Value  json.RawMessage `json:"value,omitempty"`

	// Answers is for exactly one call. Since is that of the wait which it answers, so
	// that it cannot be taken for the answer to a later wait of the same call.
	Answers Answers   `json:"answers,omitzero"`
	Since   time.Time `json:"since,omitzero"`

	// By is who sent it, if that is known.
	By string `json:"by,omitempty"`
	// Warnings are recorded when it is delivered.
	Warnings []string `json:"warnings,omitempty"`

	// A [Mailbox] sets these. The ids of a session's messages rise from 1.
	ID      int       `json:"-"`
	Arrived time.Time `json:"-"`
}

// MessageKind says what a [Message] holds.
type MessageKind string

// The kinds of message.
const (
	// MessagePrompt joins the conversation before the model's next turn. It stays undelivered
	// while the turn's own calls wait, and while a flow is unfinished.
	MessagePrompt MessageKind = "prompt"
	// MessageSteering is a prompt for a run that is under way. It joins the conversation
	// also if that run suspends, fails or is cancelled first.
	MessageSteering MessageKind = "steering"
	// MessageSignal ends the oldest wait for its name. It stays undelivered until there is one.
	MessageSignal MessageKind = "signal"
	// MessageAnswer answers a waiting call.
	MessageAnswer MessageKind = "answer"
)

// maxSignalSize bounds, in bytes, the value of a signal.
const maxSignalSize = 1 << 20

// A Mailbox has a session's messages, as one run reads them. The package session has the one
// that is in a store. Its methods are called concurrently, and an error fails the run.
//
// A run takes a message by recording [MessageDelivered] or [MessageDropped]. Whoever stores
// that event removes the message in the same commit, so that it is taken exactly once.
type Mailbox interface {
	// Messages returns those with an id above after, the oldest first. It is called
	// often, and may lack the ones that have arrived in the last moments.
	Messages(ctx context.Context, after int) ([]Message, error)
	// Changed returns a channel that is closed once Messages may have more than it has now.
	Changed() <-chan struct{}
	// Sync returns a recent time such that Messages has all that arrived before it. A
	// call expires only by that time, so an answer that arrived in time is always used.
	Sync(ctx context.Context) (time.Time, error)
}

// callID returns the call that an answer is for.
func (m *Message) callID() string {
	for _, id := range m.Answers.IDs() {
		return id
	}
	return ""
}

func (m *Message) isPromptOrSteering() bool {
	return m.Kind == MessagePrompt || m.Kind == MessageSteering
}

// signalValue returns what a wait for the signal ends with. Null is left for its timeout.
func signalValue(value json.RawMessage) json.RawMessage {
	if len(value) == 0 || string(value) == "null" {
		return json.RawMessage("true")
	}
	return value
}

func (m *Message) delivered(callID string) *MessageDelivered {
	return &MessageDelivered{MessageID: m.ID, Kind: m.Kind, Arrived: m.Arrived, Signal: m.Signal, By: m.By, CallID: callID}
}
