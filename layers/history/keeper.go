package history

import (
	"cmp"
	"context"
	"regexp"
	"strconv"

	"github.com/compose/compose/layers/history/internal/tokens"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// No ordinary text has this many bytes to a token. A provider that reports
// fewer tokens has cut the prompt, or makes its usage up.
const implausible = 10

// A keeper is the layer in one conversation of one run.
type keeper struct {
	*layer
	summarizer llm.Model

	model  llm.Info // that the meters count for
	system string
	stated int // the model's window, if its provider has named it in a refusal
	bound  meter
	exact  meter
}

// Compact does nothing, and reads no text, unless the budget may be near.
func (k *keeper) Compact(ctx context.Context, w *runner.Window) error {
	if !*k.Enabled {
		return nil
	}
	anchor := k.follow(w)
	model := k.model
	if k.stated > model.MaxOutputTokens && (model.ContextWindow == 0 || k.stated < model.ContextWindow) {
		model.ContextWindow = k.stated
	}
	if w.Overflow == nil && model.ContextWindow == 0 {
		return nil
	}
	atMost, measured := k.bound.total(w.Request), k.bound.prefix(w.Request, anchor.Messages)
	if anchor.Tokens > measured/implausible {
		atMost += anchor.Tokens - measured
	} else {
		anchor = snapshot.Measure{}
	}
	budget := k.Budget(model)
	if w.Overflow == nil && atMost <= budget {
		return nil
	}
	if k.exact.count == nil {
		k.exact = meter{count: k.counter(model), sizes: map[*llm.Message]int{}}
	}
	size := k.exact.since(anchor, w.Request)
	if w.Overflow == nil && size <= budget {
		return nil
	}
	c, err := k.begin(w, model, size)
	if err != nil {
		return err
	}
	return c.run(ctx)
}

// follow notes a change of model or of system prompt. It returns the provider's
// last count if that still holds.
func (k *keeper) follow(w *runner.Window) snapshot.Measure {
	anchor, model := w.Measured, llm.Describe(w.Model)
	if first := k.bound.count == nil; first || model != k.model || w.Request.System != k.system {
		if !first {
			anchor = snapshot.Measure{}
		}
		if k.exact.sums = nil; model != k.model {
			k.exact, k.stated = meter{}, 0
		}
		k.model, k.system, k.bound = model, w.Request.System, meter{count: tokens.Bound}
	}
	if w.Overflow != nil {
		k.stated = cmp.Or(statedWindow(w.Overflow.Message), k.stated)
	}
	return anchor
}

// counter spares the tokenizer a text that is plainly many times too long.
func (k *keeper) counter(model llm.Info) tokens.Counter {
	return func(text string) int {
		if model.ContextWindow > 0 && len(text) > 2*implausible*model.ContextWindow {
			return len(text) / 4
		}
		return k.tokenizer(model.Name, text)
	}
}

// statedWindow reads the window out of a provider's refusal, or returns 0.
func statedWindow(refusal string) int {
	pattern := regexp.MustCompile(`(?i)(?:maximum (?:context|prompt) length is|available context size \(|tokens >|number of tokens allowed \() ?(\d{4,8})\b`)
	if found := pattern.FindStringSubmatch(refusal); found != nil {
		window, _ := strconv.Atoi(found[1]) // a few digits
		return window
	}
	return 0
}
