// Package history is the layer type "history": it keeps the conversation from
// one run of a session to the next, and compacts it to fit the model's window.
//
// By itself it estimates tokens, on the high side. [WithTokenizer] makes it count them.
package history

import (
	"fmt"
	"reflect"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/internal/tokens"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const (
	typeName       = "history"
	summarizerSlot = "summarizer"
	extractive     = "extractive"
)

// Config is a history layer's config.
type Config struct {
	Compaction Compaction `json:"compaction,omitzero" doc:"How the conversation is kept inside the model's window."`
}

// Compaction says when and how a conversation is shortened.
type Compaction struct {
	Enabled       *bool   `json:"enabled,omitempty" default:"true" doc:"Without compaction, a conversation that outgrows the window fails with context_overflow."`
	Threshold     float64 `json:"threshold,omitempty" default:"0.8" min:"0" max:"1" doc:"The share of the model's window that a request may fill."`
	KeepRecent    *int    `json:"keep_recent,omitempty" min:"0" doc:"The tokens of the latest messages that stay word for word. Default: 20000, or less in a small window."`
	SummaryTokens int     `json:"summary_tokens,omitempty" min:"100" doc:"The most tokens that the summary has. Default: 8000, or less in a small window."`
	Summary       string  `json:"summary,omitempty" default:"model" enum:"model,extractive" doc:"Who writes the summary: a model, or extractive for excerpts that take no model call."`
}

// An Option changes the layer type.
type Option func(*layer)

// WithTokenizer counts a model's tokens with count, such as the function Count
// of the package tiktoken. It is called only when the window may be nearly full.
func WithTokenizer(count func(model, text string) int) Option {
	return func(l *layer) { l.tokenizer = count }
}

// Type returns the layer type.
func Type(options ...Option) compositor.Type {
	return compositor.Define(compositor.Type{
		Name: typeName, Doc: "Keeps the conversation from run to run, and inside the model's window.",
		Reserved: true, Single: true, StateVersion: 1, Check: checkBudgets,
		Slots: []compositor.Slot{{
			Name: summarizerSlot, Accepts: reflect.TypeFor[llm.Model](), Doc: "The model that writes summaries. Default: the main one.",
		}},
	}, func(b *compositor.Build, config *Config) (*layer, error) {
		l := &layer{Compaction: config.Compaction, tokenizer: func(_, text string) int { return tokens.Estimate(text) }}
		for _, option := range options {
			option(l)
		}
		if l.Threshold == 0 {
			b.Errorf(&config.Compaction.Threshold, "a threshold of 0 leaves no room for any request; the default is 0.8")
		}
		if l.Summary == extractive && b.Dep(summarizerSlot) != nil {
			b.Warnf(&config.Compaction.Summary, "an extractive summary takes no model, so the summarizer is not used")
		}
		return l, nil
	})
}

type layer struct {
	Compaction
	tokenizer func(model, text string) int
}

var _ optional.HistoryLayer = (*layer)(nil)

func (l *layer) Explain() compositor.Explanation {
	note := fmt.Sprintf("compacts at %.4g%% of the window; summary: %s", l.Threshold*100, l.Summary)
	if !*l.Enabled {
		note = "never compacts"
	}
	return compositor.Explanation{Notes: []string{note}}
}

// Budget returns the most tokens that a request to a model should have, or 0 if
// nothing is ever compacted.
func (l *layer) Budget(model llm.Info) int {
	if !*l.Enabled {
		return 0
	}
	return min(int(l.Threshold*float64(model.ContextWindow)), model.ContextWindow-model.MaxOutputTokens)
}

// checkBudgets reports the main model, or a fallback of it, if it has no room for input.
func checkBudgets(plan *compositor.Plan, c *spec.Checker) {
	declared := plan.Layer(typeName)
	if declared == nil {
		return
	}
	l, ok := declared.Value.(*layer)
	if !ok || !*l.Enabled || l.Threshold == 0 {
		return
	}
	for m := plan.Layer(runner.MainModel); m != nil && m.Value != nil; m = m.Deps["fallback"] {
		model, _ := m.Value.(llm.Model)
		if info := llm.Describe(model); info.ContextWindow > 0 && l.Budget(info) <= 0 {
			c.Errorf(m.At("config"), "no room is left for the conversation: the window has %d tokens, of which %d are for the answer "+
				"and %v may be filled; lower settings.max_tokens or raise context_window", info.ContextWindow, info.MaxOutputTokens, l.Threshold)
		}
	}
}
