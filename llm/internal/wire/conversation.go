package wire

import (
	"bytes"
	"maps"
	"slices"
	"sync"

	"github.com/compose/compose/llm"
)

// A conversation is what has been worked out for earlier requests of one session.
// Each step keeps its results for as long as its input stays the same:
// adaptations give a variant, the variant a head, both of them the fitted
// messages, and those the encoded groups.
type conversation struct {
	adaptations []string
	withTools   bool
	variant     *Variant
	head        *head

	source []*llm.Message // as the transcript has them
	fitted []*llm.Message // as they are sent; most are the same pointers
	images imagePlan
	files  map[fileID]*file

	encoded encoding
	notices []llm.Adaptation // those that the session may not have yet
}

// encode returns the body of req.
func (c *conversation) encode(client *Client, req *llm.Request) (*Body, error) {
	if err := c.chooseVariant(client, req); err != nil {
		return nil, err
	}
	v := c.variant

	if !c.head.fits(req) {
		h, err := v.headFor(req)
		if err != nil {
			return nil, err
		}
		if h.changesMessages() || c.head.changesMessages() {
			c.source = nil
		}
		c.head = h
		c.tell(h.notices...)
	}

	turn, unforced := v.turn(req, c.head)
	turn.Messages = c.fit(req.Messages)
	if unforced != "" && !v.learned[NoForcedChoice] && !v.learned[NoNamedChoice] && !v.learned[NoChoice] {
		c.tell(v.notice(NoForcedChoice, "the tool_choice is left to the model, because it cannot be forced to make this call"))
	}
	if unforced != "" && unforced == req.ToolChoice {
		turn.Messages = askingFor(unforced, turn.Messages)
	}

	c.encoded.update(turn.Messages, v.api.Format)
	body := &Body{head: c.head.bytes, groups: c.encoded.groups}
	v.api.Format.Tail(body, turn)
	return body, nil
}

// chooseVariant starts afresh if the model's adaptations have changed.
func (c *conversation) chooseVariant(client *Client, req *llm.Request) error {
	withTools := len(req.Tools) > 0
	current := c.variant != nil && c.withTools == withTools
	if current && slices.Equal(c.adaptations, req.Adaptations) {
		return nil
	}
	learned := client.learned(req.Adaptations)
	if current && maps.Equal(learned, c.variant.learned) {
		c.adaptations = slices.Clone(req.Adaptations)
		return nil
	}

	v := client.withoutTools
	if withTools {
		v = client.withTools
	}
	if len(learned) > 0 {
		var err error
		v, err = client.variant(learned, withTools)
		if err != nil {
			return err
		}
	}
	*c = conversation{adaptations: slices.Clone(req.Adaptations), withTools: withTools, variant: v, files: c.files}
	c.tell(v.notices...)
	return nil
}

// askingFor returns messages whose last asks in words for a call that cannot
// be forced.
func askingFor(tool string, messages []*llm.Message) []*llm.Message {
	last := *messages[len(messages)-1]
	if last.Role != llm.RoleUser {
		return messages
	}
	last.Text = joinText(last.Text, "Answer by calling the tool "+tool+".")
	asking := slices.Clone(messages)
	asking[len(asking)-1] = &last
	return asking
}

func (c *conversation) tell(notices ...llm.Adaptation) {
	for _, notice := range notices {
		if !slices.ContainsFunc(c.notices, func(a llm.Adaptation) bool { return a.Key == notice.Key }) {
			c.notices = append(c.notices, notice)
		}
	}
}

// untold hands over the notices that are not among a session's keys.
func (c *conversation) untold(keys []string) []llm.Adaptation {
	var found []llm.Adaptation
	for _, notice := range c.notices {
		if !slices.Contains(keys, notice.Key) {
			found = append(found, notice)
		}
	}
	c.notices = nil
	return found
}

// An encoding is a list of messages in the bytes of one format.
type encoding struct {
	messages []*llm.Message
	groups   []piece
	ends     []int // where each group ends in messages
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// update encodes the groups that are new or have changed.
func (e *encoding) update(messages []*llm.Message, format Format) {
	startsGroup := func(i int) bool {
		return i == len(messages) || (messages[i].Role == llm.RoleAssistant) != (messages[i-1].Role == llm.RoleAssistant)
	}
	same := commonPrefix(messages, e.messages)
	n := len(e.ends)
	for n > 0 && (e.ends[n-1] > same || !startsGroup(e.ends[n-1])) {
		n--
	}
	if n < len(e.ends) {
		e.groups = slices.Clone(e.groups[:n])
		e.ends = e.ends[:n]
	}
	clear(e.messages[same:])
	e.messages = append(e.messages[:same], messages[same:]...)

	start := 0
	if n > 0 {
		start = e.ends[n-1]
	}
	buf := scratch.Get().(*[]byte)
	defer scratch.Put(buf)
	for end := start + 1; end <= len(messages); end++ {
		if !startsGroup(end) {
			continue
		}
		*buf = format.Group((*buf)[:0], messages[start:end])
		group := *buf
		if start == 0 {
			group = group[1:] // the comma
		}
		e.groups = append(e.groups, piece{text: bytes.Clone(group), files: filesOf(messages[start:end])})
		e.ends = append(e.ends, end)
		start = end
	}
}

// filesOf returns the attachments that a group sends. An answer sends none.
func filesOf(group []*llm.Message) [][]byte {
	if group[0].Role == llm.RoleAssistant {
		return nil
	}
	var files [][]byte
	for _, m := range group {
		for _, a := range m.Attachments {
			files = append(files, a.Data)
		}
	}
	return files
}

func commonPrefix(a, b []*llm.Message) int {
	n := 0
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}
