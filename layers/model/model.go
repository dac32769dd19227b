// Package model is the layer type "model": a language model at a provider,
// with its key, its retries, its fallbacks and its price.
//
// It links no adapter by itself. [Type] is given the providers that a program
// wants.
package model

import (
	"context"
	"encoding/json"
	"reflect"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/provider"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const (
	typeName       = "model"
	fallbackSlot   = "fallback"
	scriptProvider = "script"
)

// Config is a model layer's config.
type Config struct {
	Provider      string                     `json:"provider,omitempty" required:"true" doc:"openai (chat completions, at any server that speaks it), openai-responses, anthropic, script, or a preset: azure, bedrock, cerebras, deepseek, gemini, groq, llamacpp, lmstudio, mistral, ollama, openrouter, together, vllm, xai."`
	Model         string                     `json:"model,omitempty" doc:"The model's name at the provider; at Azure, the deployment's."`
	BaseURL       string                     `json:"base_url,omitempty" secret:"url" doc:"The address, up to /v1, or the bare host for Anthropic. It is sent a key only if api_key_env names one. Default: the provider's."`
	APIKeyEnv     string                     `json:"api_key_env,omitempty" secret:"true" doc:"The name of the variable that holds the key. Default: the provider's usual one."`
	Headers       map[string]string          `json:"headers,omitempty" refs:"credential" secret:"true" doc:"Headers for every request."`
	Stream        *bool                      `json:"stream,omitempty" default:"true" doc:"Whether to ask for answers piece by piece."`
	StallTimeout  spec.Duration              `json:"stall_timeout,omitempty" default:"5m" doc:"How long a stream, or a call for embeddings or a ranking, may be silent before it has failed; 0 for no limit."`
	Settings      provider.Settings          `json:"settings,omitzero" doc:"Sampling, reasoning and the like, under the same names for every provider."`
	ExtraBody     map[string]json.RawMessage `json:"extra_body,omitempty" doc:"Further keys for the top level of every request, in the provider's own terms. A null removes a key."`
	ContextWindow int                        `json:"context_window,omitempty" min:"1" doc:"The most tokens that the model takes. Default: that of a known model."`
	Accepts       []string                   `json:"accepts,omitzero" enum:"image,pdf" doc:"The attachments that the model takes; [] for none. Default: what is known of the model."`
	Price         *Price                     `json:"price,omitempty" doc:"The price of a million tokens. Default: the cost that the provider reports, or else an estimate for a known model at its provider's own address."`
	Retries       *int                       `json:"retries,omitempty" default:"3" min:"0" max:"100" doc:"How often a call is tried again after a passing failure."`
	BatchSize     int                        `json:"batch_size,omitempty" min:"1" max:"2048" doc:"The most texts in one request for embeddings. Default: 32, and fewer once the server has refused as many."`
	StripThink    bool                       `json:"strip_think,omitempty" doc:"Moves what stands in <think> tags from the text to the reasoning."`
	Script        []Turn                     `json:"script,omitempty" doc:"For the provider script: the answers, one for each turn of the session."`
}

// Type returns the layer type "model", which knows the given providers and
// "script". Of two providers with one name the later counts.
func Type(providers ...provider.Provider) compositor.Type {
	known := map[string]provider.Provider{}
	for _, p := range providers {
		known[p.Name] = p
	}
	return compositor.Define(compositor.Type{
		Name:        typeName,
		Doc:         "A language model. The one named llm is the main model.",
		DefaultName: runner.MainModel,
		Reserved:    true,
		Slots: []compositor.Slot{
			{Name: fallbackSlot, Accepts: reflect.TypeFor[*layer](), Doc: "The model that takes over if this one fails before it has begun to answer."},
			auth.Slot("The credential that is the provider's key, or that goes where ${credential} stands in headers."),
		},
		Check: func(plan *compositor.Plan, c *spec.Checker) {
			runner.Check(plan, c)
			checkPrices(plan, c)
			checkRetrievers(plan, c)
			noteSecrets(plan, c.Secrets())
		},
	}, func(b *compositor.Build, c *Config) (*layer, error) {
		l := &layer{endpoint: newEndpoint(b, c, known)}
		l.fallback, _ = b.Dep(fallbackSlot).(*layer)
		return l, nil
	})
}

// A layer is a model and the chain of its fallbacks.
type layer struct {
	*endpoint
	fallback *layer
}

var (
	_ optional.ModelLayer    = (*layer)(nil)
	_ optional.NamedEmbedder = (*layer)(nil)
	_ optional.BatchEmbedder = (*layer)(nil)
)

// Generate makes a call outside any run.
func (l *layer) Generate(ctx context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
	return l.start().Generate(ctx, req, stream)
}

func (l *layer) Info() llm.Info { return l.info }

// Adapter implements [optional.ModelLayer].
func (l *layer) Adapter() (optional.Adapter, bool) {
	adapter, ok := l.model.(optional.Adapter)
	return adapter, ok
}

// StripsThinking implements [optional.ModelLayer].
func (l *layer) StripsThinking() bool { return l.stripThink }
