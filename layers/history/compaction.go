package history

import (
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

// A compaction shortens one request that is too long. Its sizes are by the
// keeper's own count.
type compaction struct {
	*keeper
	window *runner.Window
	info   llm.Info
	limit  int     // what the request has to fit in
	scale  float64 // the provider's tokens for one of ours

	// What the messages are to the current prompt; see locate.
	prompt, latest int
}

// begin sets the limit. Size is the request's, as far as known by the provider's count.
func (k *keeper) begin(w *runner.Window, model llm.Info, size int) (*compaction, error) {
	total := k.exact.total(w.Request)
	c := &compaction{keeper: k, window: w, info: model, limit: total, scale: max(float64(size)/float64(total), 1)}
	c.locate()
	fixed, ceiling := c.fixed(), total
	if model.ContextWindow > 0 {
		room := model.ContextWindow - model.MaxOutputTokens
		if fixed > room {
			return nil, c.tooLong(fixed, room)
		}
		c.limit, ceiling = int(float64(k.Budget(model))/c.scale), int(float64(room)/c.scale)
	}
	if w.Overflow != nil {
		c.limit = min(c.limit, total*3/4)
	}
	if w.Overflow != nil && total < ceiling || ceiling <= fixed {
		ceiling = total
	}
	// A prompt that all but fills the budget may still fit the window.
	if fixed > c.limit*7/8 {
		c.limit = max(c.limit, (fixed+ceiling)/2)
	}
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

// run takes each step only if those before it were not enough.
func (c *compaction) run(ctx context.Context) error {
	if c.trimRetrieved(); c.fits() {
		return nil
	}
	if c.cutLatest(); c.fits() {
		return nil
	}
	// To be enough, clearing has to leave room for a few turns. If it is not, the
	// summary reads the results as they were.
	cleared := c.clearing()
	if c.total()-c.saving(cleared) <= c.limit-c.free()/8 {
		c.apply("clear", cleared)
		return nil
	}
	why := "no summary is short enough"
	switch err := c.summarize(ctx); {
	case err != nil && c.fatal(ctx, err):
		return err
	case err != nil:
		runner.Warnf(ctx, "the summary failed: %v", err)
		why = "there is no new summary"
	}
	if !c.fits() {
		c.apply("clear", c.clearing())
	}
	if !c.fits() {
		if n := c.drop(); n > 0 {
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
	c.prompt, c.latest = -1, -1
	for i, m := range slices.Backward(messages) {
		if m.Role == llm.RoleAssistant && c.latest < 0 {
			c.latest = i
		} else if m.Role == llm.RoleUser && m.Kind == "" {
			c.prompt = i
			break
		}
	}
	if c.latest < 0 {
		if c.latest = c.prompt; c.prompt < 0 {
			c.latest = max(len(messages)-1, 0)
		}
	}
}

// pinned reports whether a message is no part of history, but of the prompt:
// that itself, what was retrieved for it, or what the model has yet to read.
func (c *compaction) pinned(i int) bool {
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

// fixed is what no step can shorten.
func (c *compaction) fixed() int {
	return c.exact.preamble + c.sizeOf(func(i int, m *llm.Message) bool { return c.pinned(i) && m.Kind != llm.KindRetrieved })
}

// free is the room that the limit leaves for history.
func (c *compaction) free() int {
	return max(c.limit-c.exact.preamble-c.sizeOf(func(i int, _ *llm.Message) bool { return c.pinned(i) }), 0)
}

// summaryRoom is a share of what is free. Beside a long prompt the share is
// larger, since what a summary loses once is lost for good.
func (c *compaction) summaryRoom() int {
	free := c.free()
	least := min(free/2, c.limit/5)
	if c.SummaryTokens > 0 {
		return min(c.SummaryTokens, max(free/3, least))
	}
	return min(defaultSummaryTokens, max(free/4, least))
}

// recent returns where the messages start that stay word for word. That is
// never inside a group of calls and results, nor before the summary.
func (c *compaction) recent() int {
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

func (c *compaction) saving(edits []runner.Edit) int {
	n := 0
	for _, e := range edits {
		n += c.exact.sum(c.messages()[e.From:e.To]) - c.exact.sum(e.With)
	}
	return n
}

// apply records a step, unless it would save nothing.
func (c *compaction) apply(step string, edits []runner.Edit) bool {
	before, saving := c.total(), c.saving(edits)
	if saving <= 0 {
		return false
	}
	scaled := func(n int) int { return int(math.Round(float64(n) * c.scale)) }
	c.window.Apply(&runner.Compacted{Step: step, TokensBefore: scaled(before), TokensAfter: scaled(before - saving), Edits: edits})
	c.bound.restart(c.messages())
	c.exact.restart(c.messages())
	c.locate()
	return true
}

func replace(i int, with ...*llm.Message) runner.Edit {
	return runner.Edit{From: i, To: i + 1, With: with}
}

// before returns the history before end, and the edits that remove it and put
// a summary, if there is one, first.
func (c *compaction) before(end int, summary ...*llm.Message) (old []*llm.Message, edits []runner.Edit) {
	edits = []runner.Edit{{With: summary}}
	for i, m := range c.messages()[:end] {
		if c.pinned(i) {
			continue
		}
		if old = append(old, m); edits[len(edits)-1].To == i {
			edits[len(edits)-1].To++
		} else {
			edits = append(edits, replace(i))
		}
	}
	return old, edits
}

// drop removes the oldest groups, and returns how many messages that was. What
// was known of them before stays, and their identifiers, if there is room.
func (c *compaction) drop() int {
	messages, free := c.messages(), c.free()
	left := c.sizeOf(func(i int, _ *llm.Message) bool { return !c.pinned(i) })
	end := 0
	for ; end < c.latest && (left > free/2 || messages[end].Role == llm.RoleTool || messages[end].Kind == llm.KindSummary); end++ {
		if !c.pinned(end) {
			left -= c.exact.size(messages[end])
		}
	}
	old, _ := c.before(end)
	var note []*llm.Message
	if m := recall(old).message(c.exact.count, min(c.summaryRoom(), free-left, c.exact.sum(old)*3/4)); m != nil {
		note = append(note, m)
	}
	for note == nil && end < c.prompt && messages[end].Role != llm.RoleUser { // a conversation starts with the user
		end++
	}
	old, edits := c.before(end, note...)
	if !c.apply("drop", edits) {
		return 0
	}
	return len(old)
}
