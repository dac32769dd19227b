package wire

import (
	"slices"

	"github.com/compose/compose/internal/refused"
	"github.com/compose/compose/llm"
)

// fit returns the messages as they are sent. It works only on those that are
// new, and never changes one: a message that must differ is copied.
func (c *conversation) fit(messages []*llm.Message) []*llm.Message {
	same := commonPrefix(messages, c.source)
	if same < len(c.source) {
		c.forgetFiles(messages)
	}
	images := c.countImages(messages)
	plan := c.planImages(images)
	if plan != c.images {
		c.images = plan
		same = 0
	}
	clear(c.source[same:])
	clear(c.fitted[same:])
	c.source = append(c.source[:same], messages[same:]...)
	c.fitted = c.fitted[:same]

	imagesBefore := images - c.countImages(messages[same:])
	for i := same; i < len(messages); i++ {
		m := c.fitMessage(messages[i], imagesBefore)
		if i == 0 && c.head.preface != "" {
			m = new(*m)
			m.Text = joinText(c.head.preface, m.Text)
		}
		c.fitted = append(c.fitted, m)
		imagesBefore += c.countImages(messages[i : i+1])
	}
	return c.fitted
}

func (c *conversation) fitMessage(m *llm.Message, imagesBefore int) *llm.Message {
	v := c.variant
	dropsReasoning := v.Set[NoReplay]
	if v.hasDigests && !fromUser(m) {
		digest := refused.Digest(m)
		if v.Set[asNote+digest] {
			return refused.Note(m)
		}
		dropsReasoning = dropsReasoning || v.Set[noThoughts+digest]
	}

	if dropsReasoning && m.Opaque != nil {
		m = new(*m)
		m.Opaque = nil
	}
	if slices.ContainsFunc(m.Calls, func(call llm.Call) bool { return c.head.renamed[call.Name] != nil }) {
		m = new(*m)
		m.Calls = slices.Clone(m.Calls)
		for i, call := range m.Calls {
			m.Calls[i].Args = c.head.renamed[call.Name].apply(call.Args)
		}
	}
	if len(m.Attachments) > 0 {
		m = c.fitFiles(m, imagesBefore)
	}
	return m
}

// fromUser reports whether m is the user's or the runner's own text, which no
// note ever replaces.
func fromUser(m *llm.Message) bool {
	return m.Role == llm.RoleUser && m.Kind != llm.KindRetrieved && m.Kind != llm.KindSummary && m.Kind != llm.KindOutcome
}
