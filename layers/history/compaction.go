package history

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

const (
	defaultKeepRecent    = 20_000
	defaultSummaryTokens = 8_000
)

// A compaction shortens one request that is too long. Its sizes are in tokens as
// the keeper's exact meter counts them, which may be fewer than the provider's.
type compaction struct {
	*keeper
	window *runner.Window
	info   llm.Info
	limit  int     // what the request has to fit in
	scale  float64 // the provider's tokens for one of ours

	waiting []runner.DeferredCall // in the background

	// Indexes into the request's messages, which locate keeps up to date.
	prompt int          // the current prompt, or -1
	latest int          // the model's last answer to that prompt, or else the prompt itself
	asked  map[int]bool // the other prompts and the outcomes that are being answered
}

// newCompaction works out the limit that a request has to fit in. Size is the
// request's size by the provider's count, as far as that is known. It fails if the
// request would not fit the window even with no history.
func (k *keeper) newCompaction(w *runner.Window, model llm.Info, size int) (*compaction, error) {
	total := k.exact.total(w.Request)
	c := &compaction{keeper: k, window: w, info: model, limit: total, scale: max(float64(size)/float64(total), 1)}
	c.waiting = w.BackgroundCalls()
	c.locate()
	fixed := c.fixed()
	ceiling := total // the most that the provider is thought to accept
	if model.ContextWindow > 0 {
		room := model.ContextWindow - model.MaxOutputTokens
		if fixed > room {
			return nil, c.tooLong(fixed, room)
		}
		c.limit = int(float64(cmp.Or(k.Budget(model), room)) / c.scale) // with compaction off there is no budget
		ceiling = int(float64(room) / c.scale)
	}
	// The provider has refused this request, so it must shrink whatever we count.
	if w.Overflow != nil {
		c.limit = min(c.limit, total*3/4)
	}
	if w.Overflow != nil && total < ceiling || ceiling <= fixed {
		ceiling = total
	}
	// A prompt that nearly fills the budget may still fit the window. History then
	// gets half of the room between the two.
	if fixed > c.limit*7/8 {
		c.limit = max(c.limit, (fixed+ceiling)/2)
	}
	c.asked = c.findAsked() // which depends on the limit
	return c, nil
}

func (c *compaction) tooLong(fixed, room int) error {
	reserve := ""
	if c.info.MaxOutputTokens > 0 {
		reserve = fmt.Sprintf(" (a window of %d, less %d for the answer)", c.info.ContextWindow, c.info.MaxOutputTokens)
	}
	return runner.Errorf(llm.CodeContextOverflow,
		"the prompt does not fit, even with no history: it has about %d tokens, the system prompt and the tools have %d, and %s takes %d%s",
		fixed-c.exact.preamble, c.exact.preamble, nameOf(c.info), room, reserve)
}

func nameOf(model llm.Info) string {
	if model.Name == "" {
		return "the model"
	}
	return model.Name
}

// run shortens the request in steps, and stops as soon as it fits: it trims
// retrieved text, cuts the latest outcomes and tool results, clears older results,
// summarizes, and as a last resort drops the oldest messages.
func (c *compaction) run(ctx context.Context) error {
	c.trimRetrieved()
	if c.fits() {
		return nil
	}
	c.cutOutcomes()
	if c.fits() {
		return nil
	}
	c.cutLatest()
	if c.fits() {
		return nil
	}
	// Clearing counts as enough only if it leaves room for a few more turns.
	// Otherwise it is put off, so that the summary is written from whole results.
	cleared := c.clearEdits()
	if c.total()-c.saving(cleared) <= c.limit-c.free()/8 {
		c.apply("clear", cleared)
		return nil
	}
	why := "no summary is short enough"
	if err := c.summarize(ctx); err != nil {
		if c.fatal(ctx, err) {
			return err
		}
		runner.Warnf(ctx, "the summary failed: %v", err)
		why = "there is no new summary"
	}
	if !c.fits() {
		c.apply("clear", c.clearEdits())
	}
	if !c.fits() {
		n := c.drop()
		if n > 0 {
			runner.Warnf(ctx, "the %d oldest messages were dropped to fit the window, as %s", n, why)
		}
	}
	return nil
}

func (c *compaction) messages() []*llm.Message { return c.window.Request.Messages }

func (c *compaction) total() int { return c.exact.total(c.window.Request) }

func (c *compaction) fits() bool { return c.total() <= c.limit }

// locate finds the current prompt, or -1, and the start of the latest messages:
// the model's last answer to that prompt, or else the prompt itself.
func (c *compaction) locate() {
	messages := c.messages()
	c.prompt = -1
	c.latest = -1
	for i, m := range slices.Backward(messages) {
		if m.Role == llm.RoleAssistant && c.latest < 0 {
			c.latest = i
		} else if m.Role == llm.RoleUser && m.Kind == "" {
			c.prompt = i
			break
		}
	}
	if c.latest < 0 { // the model has not answered yet
		c.latest = c.prompt
	}
	if c.latest < 0 { // there is no prompt either
		c.latest = max(len(messages)-1, 0)
	}
}

// pinned reports whether message i is kept out of summaries and never dropped.
// Those are the essential messages, and what else the model is answering. All other
// messages are called history here.
func (c *compaction) pinned(i int) bool { return c.essential(i) || c.asked[i] }

// essential reports whether message i is the current prompt, retrieved text, or a
// message in the user's role that the model has yet to read.
func (c *compaction) essential(i int) bool {
	m := c.messages()[i]
	return i == c.prompt || m.Kind == llm.KindRetrieved || i >= c.latest && m.Role == llm.RoleUser
}

// sizeOf adds up the messages that are chosen.
func (c *compaction) sizeOf(chosen func(i int, m *llm.Message) bool) int {
	n := 0
	for i, m := range c.messages() {
		if chosen(i, m) {
			n += c.exact.size(m)
		}
	}
	return n
}

// fixed returns the size of what no step can shorten: the system prompt, the tools,
// and the essential messages other than retrieved text and outcomes.
func (c *compaction) fixed() int {
	return c.exact.preamble + c.sizeOf(func(i int, m *llm.Message) bool {
		return c.essential(i) && m.Kind != llm.KindRetrieved && m.Kind != llm.KindOutcome
	})
}

// free is the room that the limit leaves for history.
func (c *compaction) free() int {
	return max(c.limit-c.exact.preamble-c.sizeOf(func(i int, _ *llm.Message) bool { return c.pinned(i) }), 0)
}

// summaryRoom returns the most tokens that the summary may have, a share of the
// free room. When a long prompt leaves little free, the share is larger, because
// what one summary leaves out cannot return in the next.
func (c *compaction) summaryRoom() int {
	free := c.free()
	least := min(free/2, c.limit/5)
	if c.SummaryTokens > 0 {
		return min(c.SummaryTokens, max(free/3, least))
	}
	return min(defaultSummaryTokens, max(free/4, least))
}

// recent returns the index of the first of the recent messages, which stay word
// for word. It never separates a call from its results, and is after any summary.
func (c *compaction) recent() int {
	if c.window.Requested {
		return c.latest
	}
	room := min(defaultKeepRecent, c.free()/3)
	if c.KeepRecent != nil {
		room = min(*c.KeepRecent, c.free()/2)
	}
	start := c.latest
	for i, m := range slices.Backward(c.messages()) {
		if !c.pinned(i) {
			room -= c.exact.size(m)
		}
		if room < 0 || m.Kind == llm.KindSummary {
			break
		}
		if m.Role != llm.RoleTool {
			start = min(start, i)
		}
	}
	return start
}

// saving returns how many tokens the edits would remove.
func (c *compaction) saving(edits []runner.Edit) int {
	n := 0
	for _, e := range edits {
		n += c.exact.sum(c.messages()[e.From:e.To]) - c.exact.sum(e.With)
	}
	return n
}

// apply makes the edits and records them as a step, unless they would save
// nothing. It reports whether it made them.
func (c *compaction) apply(step string, edits []runner.Edit) bool {
	before := c.total()
	saving := c.saving(edits)
	if saving <= 0 {
		return false
	}
	scaled := func(n int) int { return int(math.Round(float64(n) * c.scale)) }
	c.window.Apply(&runner.Compacted{Step: step, TokensBefore: scaled(before), TokensAfter: scaled(before - saving), Edits: edits})
	c.bound.restart(c.messages())
	c.exact.restart(c.messages())
	c.locate()
	c.asked = c.findAsked()
	return true
}

// replace returns the edit that replaces message i, or removes it if with is empty.
func replace(i int, with ...*llm.Message) runner.Edit {
	return runner.Edit{From: i, To: i + 1, With: with}
}

// historyBefore returns the history before the index end. It also returns the
// edits that remove that history and put the summary, if one is given, first.
func (c *compaction) historyBefore(end int, summary ...*llm.Message) (old []*llm.Message, edits []runner.Edit) {
	edits = []runner.Edit{{With: summary}}
	for i, m := range c.messages()[:end] {
		if c.pinned(i) {
			continue
		}
		old = append(old, m)
		if edits[len(edits)-1].To == i {
			edits[len(edits)-1].To++
		} else {
			edits = append(edits, replace(i))
		}
	}
	return old, edits
}

// drop removes the oldest history until the rest takes half of the free room, and
// returns how many messages it removed. If there is room, a note takes their
// place, with the earlier summary and their identifiers.
func (c *compaction) drop() int {
	messages := c.messages()
	free := c.free()
	left := c.sizeOf(func(i int, _ *llm.Message) bool { return !c.pinned(i) })
	end := 0
	for ; end < c.latest; end++ {
		// A result goes with its call, and an earlier summary goes into the note.
		canComeFirst := messages[end].Role != llm.RoleTool && messages[end].Kind != llm.KindSummary
		if left <= free/2 && canComeFirst {
			break
		}
		if !c.pinned(end) {
			left -= c.exact.size(messages[end])
		}
	}

	old, _ := c.historyBefore(end)
	noteRoom := min(c.summaryRoom(), free-left, c.exact.sum(old)*3/4)
	var note []*llm.Message
	if m := c.digestOf(old).message(c.exact.count, noteRoom); m != nil {
		note = append(note, m)
	}
	// A conversation must start with a message of the user's, which a note is.
	for note == nil && end < c.prompt && messages[end].Role != llm.RoleUser {
		end++
	}
	old, edits := c.historyBefore(end, note...)
	applied := c.apply("drop", edits)
	if !applied {
		return 0
	}
	return len(old)
}
