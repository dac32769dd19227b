// Package provider is what the model layer and the adapters agree on: a
// [Provider] names a host, and makes a model from a [Config].
package provider

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/compose/compose/llm"
)

// A Provider is one value of a model layer's "provider" key.
type Provider struct {
	Name string
	// BaseURL is the usual address, if there is one. The variable BaseURLEnv
	// replaces it.
	BaseURL, BaseURLEnv string
	// BaseURLFromEnv, if set, works out the usual address from other variables, such as
	// a region's. It returns "" if it cannot.
	BaseURLFromEnv func(getenv func(name string) string) string
	// KeyEnv is the variable that usually holds the key.
	KeyEnv string
	// KeyOptional says that the usual address answers without a key.
	KeyOptional bool
	// Ignores lists the settings that the provider has no use for, by their
	// JSON names.
	Ignores []string
	// New makes a model, with no side effect. The model makes one attempt a
	// call and reports a failure as an [*llm.Error].
	New func(Config) (llm.Model, error)
}

// WithClient returns p with models that make their requests through client.
// Redirects to another host are still refused.
func (p Provider) WithClient(client *http.Client) Provider {
	inner := p.New
	p.New = func(c Config) (llm.Model, error) {
		c.Client = client
		return inner(c)
	}
	return p
}

// Config is what an adapter needs to reach one model.
type Config struct {
	Model   string
	BaseURL string
	APIKey  string            // none is sent if it is empty
	Headers map[string]string // they replace the adapter's own
	// NoStream asks for each answer whole.
	NoStream bool
	// StallTimeout, if positive, fails a stream that is silent for so long, and
	// a call for embeddings or a ranking that takes so long.
	StallTimeout time.Duration
	// ContextWindow is the model's, if it is known.
	ContextWindow int
	// Accepts lists the attachments that the model takes, of "image" and "pdf",
	// and overrides what is known of it. Nil leaves that to the adapter, and an
	// empty list means neither.
	Accepts  []string
	Settings Settings
	// ExtraBody is laid over the top level of each request. A null removes
	// the key.
	ExtraBody map[string]json.RawMessage
	// Client makes the requests. If it is nil, a shared one does.
	Client *http.Client
	// PDFText returns the text of a PDF, and may be called concurrently. If it
	// is nil or fails, a host that takes no PDF gets a note in its place.
	PDFText func(pdf []byte) (string, error)
}

// Settings tune a model, under the same names for every provider. What is
// unset is not sent.
type Settings struct {
	Temperature       *float64 `json:"temperature,omitempty" min:"0" doc:"How freely the model samples; 0 is the most repeatable."`
	TopP              *float64 `json:"top_p,omitempty" min:"0" max:"1" doc:"Sample only from the likeliest tokens that add up to this probability."`
	TopK              *int     `json:"top_k,omitempty" doc:"Sample only from this many likeliest tokens."`
	MaxTokens         int      `json:"max_tokens,omitempty" min:"1" doc:"The most tokens of one answer, reasoning included."`
	Stop              []string `json:"stop,omitempty" oneOrMany:"true" doc:"Texts at which the model stops."`
	Seed              *int64   `json:"seed,omitempty" doc:"Asks for repeatable sampling."`
	PresencePenalty   *float64 `json:"presence_penalty,omitempty" doc:"Discourages tokens that have appeared."`
	FrequencyPenalty  *float64 `json:"frequency_penalty,omitempty" doc:"Discourages tokens by how often they have appeared."`
	Reasoning         string   `json:"reasoning,omitempty" doc:"How hard the model thinks before it answers." enum:"none,minimal,low,medium,high,xhigh,max"`
	ToolChoice        string   `json:"tool_choice,omitempty" doc:"auto, none, required (a call on every turn), or the name of the tool to call first after each message of the user."`
	ParallelToolCalls *bool    `json:"parallel_tool_calls,omitempty" doc:"Whether one answer may hold several calls."`
}
