// Package memory is the layer type "memory": memories that the model saves in one
// session and is shown in later ones.
//
// The memories are kept in the run's [runner.MemoryStore], under a key that the spec
// makes from the session's inputs. The model never sees or chooses that key.
//
// By itself the layer estimates tokens, on the high side. [WithTokenizer] makes it
// count them.
package memory

import (
	"fmt"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/tokens"
	"github.com/compose/compose/layers/runcontext"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Config is a memory layer's config.
type Config struct {
	Key       spec.Template `json:"key" required:"true" refs:"inputs,context" doc:"Whose memories these are, such as ${context.user}. All sessions and specs with the same key share them."`
	MaxTokens int           `json:"max_tokens,omitempty" default:"2000" min:"1" doc:"The most tokens of memories that the model is shown. Older memories stay in the store, and the model is told how many."`
}

// An Option changes the layer type.
type Option func(*layer)

// WithTokenizer counts tokens with count, such as the function Count of the package
// tiktoken. Memories are shared between models, so the model's name is empty. It is
// called concurrently, and only when the memories may exceed max_tokens.
func WithTokenizer(count func(model, text string) int) Option {
	return func(l *layer) { l.tokenizer = count }
}

// Type returns the layer type.
func Type(options ...Option) compositor.Type {
	return compositor.Define(compositor.Type{
		Name: "memory", Doc: "Memories that outlive sessions, kept in the store.",
		Slots: []compositor.Slot{runcontext.Slot()},
	}, func(b *compositor.Build, config *Config) (*layer, error) {
		l := &layer{
			name:      b.Name,
			config:    config,
			context:   runcontext.Of(b),
			tokenizer: func(_, text string) int { return tokens.Estimate(text) },
			tools:     newTools(),
		}
		for _, option := range options {
			option(l)
		}
		l.checkKey(b)
		return l, nil
	})
}

type layer struct {
	name      string
	config    *Config
	context   *runcontext.Values
	tokenizer func(model, text string) int
	tools     []*runner.Tool
}

// Tools implements [runner.Toolset].
func (l *layer) Tools() []*runner.Tool { return l.tools }

// Explain implements [compositor.Explainer].
func (l *layer) Explain() compositor.Explanation {
	key := l.config.Key.Expand(func(ref spec.Ref) any { return ref.String() })
	note := fmt.Sprintf("keeps memories in the store under %s, and shows up to %d tokens of them", key, l.config.MaxTokens)
	return compositor.Explanation{Notes: []string{note}}
}
