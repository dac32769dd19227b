// Package llm is the vocabulary shared by the runner and the provider
// adapters: messages, tools, usage, errors and the [Model] interface. It holds
// no vendor's types.
package llm

import (
	"context"
	"encoding/json"
)

// A Model answers requests. It must be safe for concurrent use.
type Model interface {
	// Generate makes one model call. It passes each piece of the answer to
	// stream as it arrives, on the calling goroutine, and then returns the
	// whole. Beside an error it may return what had arrived by then.
	Generate(ctx context.Context, req *Request, stream func(Delta)) (*Response, error)
}

// ModelFunc makes a [Model] of a function.
type ModelFunc func(ctx context.Context, req *Request, stream func(Delta)) (*Response, error)

// Generate calls f.
func (f ModelFunc) Generate(ctx context.Context, req *Request, stream func(Delta)) (*Response, error) {
	return f(ctx, req, stream)
}

// Info is what is known about a model. A zero field is unknown.
type Info struct {
	Provider        string
	Name            string
	ContextWindow   int
	MaxOutputTokens int // the cap that requests carry
}

// A describer is a model that says what is known about it.
type describer interface{ Info() Info }

// Describe returns what m's Info method says, if it has one.
func Describe(m Model) Info {
	if d, ok := m.(describer); ok {
		return d.Info()
	}
	return Info{}
}

// A Request is the input of one model call. A model reads it and changes
// nothing in it but its Cache.
type Request struct {
	System   string
	Messages []*Message
	Tools    []Tool
	// ToolChoice is empty to leave the choice to the model's settings,
	// [NoTool], or the name of the tool that must be called.
	ToolChoice string
	// MaxTokens, if positive, replaces the model's own cap on output.
	MaxTokens int
	// Turn counts the answers that the conversation has had so far, over all
	// of its runs. It is negative for a request beside the conversation, such
	// as a summary.
	Turn int
	// Output says which of the tools gives the run's output, if one does.
	Output Output
	// Adaptations are the ways in which models have had to change their requests
	// in this session, the oldest first. A model adds one by a warning that
	// carries it, and reads only those that it wrote.
	Adaptations []string
	// Cache is the same for every request of one conversation in one run, and
	// may come with what the session's last run left in it. It may be nil.
	Cache *Cache
}

// NoTool is the [Request.ToolChoice] that forbids calls. It is not a valid
// tool name, so it cannot be mistaken for one.
const NoTool = "(none)"

// Output describes how a model may give structured output. A model that ignores
// it offers the tool like any other, which always works.
type Output struct {
	Tool string // its name; empty if the output is plain text
	Mode OutputMode
}

// OutputMode says whether a model gives its output by a call or as JSON text.
type OutputMode string

// The modes of output.
const (
	OutputTool   OutputMode = ""       // by a call of the tool
	OutputNative OutputMode = "native" // as text, which the provider holds to the tool's parameters
	OutputAuto   OutputMode = "auto"   // native where that is known to work, else by a call
)

// A Tool is a function as the model sees it.
type Tool struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"` // a JSON Schema for an object
}

// A Delta is one streamed piece of an answer. One of its fields is set.
type Delta struct {
	Text      string
	Reasoning string
}

// A Response is the outcome of one model call. The caller owns it.
type Response struct {
	Message Message
	Finish  Finish
	Refusal string // the provider's words, when it refused to answer
	Usage   Usage
	// Model and ID are what the provider calls the model that answered, and the
	// answer. Each is empty if it did not say.
	Model, ID string
	// Adaptations are those that the model made from what it knows of its
	// provider, unless the request listed them already.
	Adaptations []Adaptation

	// For pricing: the input tokens that were written to a prompt cache, and
	// the reasoning tokens that the provider left out of its output tokens.
	CacheWriteTokens, UncountedTokens int
}

// Finish says why a model stopped. It is empty if the provider did not say.
type Finish string

// The reasons for which a model stops.
const (
	FinishStop          Finish = "stop"
	FinishToolCalls     Finish = "tool_calls"
	FinishLength        Finish = "length"
	FinishContentFilter Finish = "content_filter"
)

// A Cache lets a model keep work, such as encoded messages, from one request
// of a conversation to the next. Messages never change once they have been
// sent, so equal pointers mean equal content. The zero value is empty.
type Cache struct{ owner, value any }

// Cached returns the T that owner keeps in c. The T is new if c is nil or was
// last used by another owner.
func Cached[T any](c *Cache, owner any) *T {
	if c == nil {
		return new(T)
	}
	kept, ok := c.value.(*T)
	if !ok || c.owner != owner {
		kept = new(T)
		c.owner, c.value = owner, kept
	}
	return kept
}
