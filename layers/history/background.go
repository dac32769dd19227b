package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/tokens"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// A call in the background has a notice as its result, and later an outcome. That
// travels in the user's role, but is a tool's result: it can be cut and cleared, and is
// never summarized as the user's words.

const (
	waitingLabel = "\nCalls that were still waiting in the background, by id:"
	waitingItem  = "\n- "
	argsChars    = 120 // how much of a waiting call's arguments a summary keeps
)

// splitOutcome parts an outcome's text into the line that says what it is, and its data.
func splitOutcome(m *llm.Message) (preface, data string) {
	end := strings.IndexByte(m.Text, '\n') + 1
	return m.Text[:end], m.Text[end:]
}

// plainText returns a message's text, and an outcome's without the quoting.
func plainText(m *llm.Message) string {
	if m.Kind != llm.KindOutcome {
		return m.Text
	}
	_, data := splitOutcome(m)
	if !gjson.Valid(data) { // it was cut or cleared
		return data
	}
	outcome := gjson.Parse(data)
	ended := " returned: "
	if outcome.Get("is_error").Bool() {
		ended = " failed: "
	}
	return outcome.Get("tool_name").Str + " (" + outcome.Get("tool_call_id").Str + ")" + ended + outcome.Get("result").Str
}

// exchange returns the index of the first message after the model's last final answer.
// The prompts and outcomes from there on are those that it is answering.
func (c *compaction) exchange() int {
	givesOutput := func(call llm.Call) bool { return call.Name == c.window.Request.Output.Tool }
	isAsked := false // an answer that no prompt or outcome follows was not accepted as final
	for i, m := range slices.Backward(c.messages()) {
		isFinal := m.Role == llm.RoleAssistant && !m.Interrupted && (len(m.Calls) == 0 || slices.ContainsFunc(m.Calls, givesOutput))
		if isFinal && isAsked {
			return i + 1
		}
		isAsked = isAsked || asks(m)
	}
	return 0
}

// asks reports whether a message is a prompt or an outcome.
func asks(m *llm.Message) bool {
	return m.Role == llm.RoleUser && (m.Kind == "" || m.Kind == llm.KindOutcome)
}

// askedRoom returns how much of the window may go to the prompts and outcomes that the model has
// yet to answer, apart from the current prompt. It is half of what the request's fixed parts
// leave.
func (c *compaction) askedRoom() int { return max(c.limit-c.fixed(), 0) / 2 }

// findAsked returns the indexes of the newest unanswered prompts and outcomes that fit in
// askedRoom. The others are treated like older messages, which may be compacted, so that a pile
// of them cannot block the session.
func (c *compaction) findAsked() map[int]bool {
	asked := map[int]bool{}
	room := c.askedRoom()
	first := c.exchange()
	for i := len(c.messages()) - 1; i >= first; i-- {
		m := c.messages()[i]
		if i != c.prompt && asks(m) && c.exact.size(m) <= room {
			asked[i] = true
			room -= c.exact.size(m)
		}
	}
	return asked
}

// cutOutcomes shortens the outcomes that are being answered, if they exceed their room.
func (c *compaction) cutOutcomes() {
	var outcomes, sizes []int
	for i := c.exchange(); i < len(c.messages()); i++ {
		if m := c.messages()[i]; m.Kind == llm.KindOutcome {
			outcomes = append(outcomes, i)
			sizes = append(sizes, c.exact.size(m))
		}
	}
	room := sizeCap(sizes, c.askedRoom())
	var edits []runner.Edit
	for _, i := range outcomes {
		m := c.messages()[i]
		if c.exact.size(m) <= room {
			continue
		}
		preface, data := splitOutcome(m)
		short := c.shrink(m, room, func(chars int) *llm.Message {
			version := c.cut(m, chars, room)
			version.Text = preface + cutText(data, chars)
			return version
		})
		edits = append(edits, replace(i, short))
	}
	c.apply("cut_latest", edits)
}

// isNotice reports whether m is the result that stands in for a call which still waits.
func (c *compaction) isNotice(m *llm.Message) bool {
	return m.Role == llm.RoleTool && slices.ContainsFunc(c.waiting, func(call runner.DeferredCall) bool { return call.ID == m.CallID })
}

// digestOf returns the digest of the old messages, and gives it a line for each call that still
// waits. The arguments in such a line are those that the model wrote, taken from its message or
// from the earlier summary.
func (c *compaction) digestOf(old []*llm.Message) digest {
	d := digestOf(old)
	earlier := map[string]string{}
	for _, line := range d.waiting {
		id, _, _ := strings.Cut(line, " ")
		earlier[id] = line
	}
	args := map[string]string{}
	for _, m := range slices.Concat(c.messages(), old) { // old has the last word, as it lacks what is withheld
		for _, call := range m.Calls {
			args[call.ID] = string(call.Args)
		}
	}

	d.waiting = nil
	for _, call := range c.waiting {
		line := call.ID + " " + call.Name
		if !call.WakeAt.IsZero() {
			line += " until " + call.WakeAt.Format(time.RFC3339)
		}
		if given, ok := args[call.ID]; ok {
			d.waiting = append(d.waiting, line+" "+text.Line(given, argsChars))
		} else {
			d.waiting = append(d.waiting, cmp.Or(earlier[call.ID], line))
		}
	}
	return d
}

// waitingList returns the lines of the waiting calls that fit in room. If they do not
// all fit whole, it keeps only their ids and tools.
func (d digest) waitingList(count tokens.Counter, room int) string {
	cost := func(line string) int { return count(waitingItem + line) }
	room -= count(waitingLabel)
	lines := firstAndLast(d.waiting, room, cost)
	if len(lines) < len(d.waiting) {
		brief := make([]string, len(d.waiting))
		for i, line := range d.waiting {
			words := strings.Fields(line)
			brief[i] = strings.Join(words[:min(len(words), 2)], " ")
		}
		lines = firstAndLast(brief, room, cost)
	}
	if len(lines) == 0 {
		return ""
	}
	return waitingLabel + waitingItem + strings.Join(lines, waitingItem)
}
