package history

import (
	"cmp"
	"context"
	"regexp"
	"strconv"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/tokens"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// maxBytesPerToken is more bytes than a token of any ordinary text has. A provider
// whose count implies more has cut the prompt, or reports made-up usage.
const maxBytesPerToken = 10

// state is empty, because the snapshot itself holds the messages. The layer saves
// it so that removing the layer from a spec counts as losing a session's state.
type state struct{}

func (*layer) CheckState(saved compositor.State) error { return saved.Decode(new(state)) }

func (*layer) State() any { return state{} }

// A keeper is the layer in one conversation of one run.
type keeper struct {
	*layer
	summarizer llm.Model

	model  llm.Info // the model that the meters count for
	system string   // the system prompt that they have counted
	stated int      // the model's window, if its provider has named it in a refusal
	bound  meter    // a cheap upper bound, which reads no text
	exact  meter    // the tokenizer's count, set up once the bound passes the budget
}

func (l *layer) Enter(_ context.Context, entry *compositor.Entry) (any, error) {
	summarizer, _ := entry.Dep(summarizerSlot).(llm.Model)
	return &keeper{layer: l, summarizer: summarizer}, nil
}

// Compact makes the layer a [runner.Keeper] before it is entered.
func (l *layer) Compact(ctx context.Context, w *runner.Window) error {
	return (&keeper{layer: l}).Compact(ctx, w)
}

// Compact shortens the request if it is over the budget, or if the provider has
// refused it as too long. It tries the cheap bound first, so it reads no text
// until the budget may be near.
func (k *keeper) Compact(ctx context.Context, w *runner.Window) error {
	if w.Requested {
		return k.compactNow(ctx, w)
	}
	if !*k.Enabled {
		return nil
	}
	reported := k.updateMeters(w)
	model := k.model
	if k.stated > model.MaxOutputTokens && (model.ContextWindow == 0 || k.stated < model.ContextWindow) {
		model.ContextWindow = k.stated
	}
	if w.Overflow == nil && model.ContextWindow == 0 {
		return nil
	}
	atMost := k.bound.total(w.Request)
	measured := k.bound.prefix(w.Request, reported.Messages)
	// Use the provider's count for the messages that it covers, if it is believable.
	if reported.Tokens > measured/maxBytesPerToken {
		atMost += reported.Tokens - measured
	} else {
		reported = snapshot.Measure{}
	}
	budget := k.Budget(model)
	if w.Overflow == nil && atMost <= budget {
		return nil
	}
	size := k.exactSize(model, reported, w.Request)
	if w.Overflow == nil && size <= budget {
		return nil
	}
	c, err := k.newCompaction(w, model, size)
	if err != nil {
		return err
	}
	return c.run(ctx)
}

// compactNow summarizes all but the last prompt and its answer, because a person has asked for it.
func (k *keeper) compactNow(ctx context.Context, w *runner.Window) error {
	k.updateMeters(w)
	size := k.exactSize(k.model, snapshot.Measure{}, w.Request)
	c, err := k.newCompaction(w, k.model, size)
	if err != nil {
		return err
	}
	err = c.summarize(ctx)
	if err != nil && !c.fatal(ctx, err) {
		runner.Warnf(ctx, "the summary failed: %v", err)
		return nil
	}
	return err
}

// exactSize counts a request's tokens, beyond those that the provider has reported.
func (k *keeper) exactSize(model llm.Info, reported snapshot.Measure, req *llm.Request) int {
	if k.exact.count == nil {
		k.exact = meter{count: k.counter(model), sizes: map[*llm.Message]int{}}
	}
	return k.exact.since(reported, req)
}

// updateMeters resets the meters if the model or the system prompt has changed, and
// notes a window that a refusal states. It returns the provider's last count of
// the conversation, or zero if such a change has made that out of date.
func (k *keeper) updateMeters(w *runner.Window) snapshot.Measure {
	reported := w.Measured
	model := llm.Describe(w.Model)
	first := k.bound.count == nil
	if first || model != k.model || w.Request.System != k.system {
		if !first {
			reported = snapshot.Measure{}
		}
		k.exact.sums = nil
		if model != k.model {
			k.exact = meter{}
			k.stated = 0
		}
		k.model = model
		k.system = w.Request.System
		k.bound = meter{count: tokens.Bound}
	}
	if w.Overflow != nil {
		k.stated = cmp.Or(statedWindow(w.Overflow.Message), k.stated)
	}
	return reported
}

// counter returns the tokenizer for a model. A text that is many times too long
// for the window is only estimated, because tokenizing it would be slow.
func (k *keeper) counter(model llm.Info) tokens.Counter {
	return func(text string) int {
		if model.ContextWindow > 0 && len(text) > 2*maxBytesPerToken*model.ContextWindow {
			return len(text) / 4
		}
		return k.tokenizer(model.Name, text)
	}
}

// statedWindow reads the window out of a provider's refusal, or returns 0.
func statedWindow(refusal string) int {
	pattern := regexp.MustCompile(`(?i)(?:maximum (?:context|prompt) length is|available context size \(|tokens >|number of tokens allowed \() ?(\d{4,8})\b`)
	if found := pattern.FindStringSubmatch(refusal); found != nil {
		window, _ := strconv.Atoi(found[1]) // at most 8 digits, so it cannot fail
		return window
	}
	return 0
}
