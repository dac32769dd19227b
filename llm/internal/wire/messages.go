package wire

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/compose/compose/llm"
)

// What a model reads in place of a message that its provider refused.
const (
	withheldResult = "[The call has ended, but its result is not shown because the provider refused it. Calling again will not help.]"
	withheldText   = "[This message is not shown because the provider refused it.]"
)

// fit returns the messages as they are sent. It works only on those that are
// new, and never changes one: a message that must differ is copied.
func (c *conversation) fit(messages []*llm.Message) []*llm.Message {
	same := commonPrefix(messages, c.source)
	if same < len(c.source) {
		c.forgetFiles(messages)
	}
	plan := c.planImages(messages)
	if plan != c.images {
		c.images = plan
		same = 0
	}
	clear(c.source[same:])
	clear(c.fitted[same:])
	c.source = append(c.source[:same], messages[same:]...)
	c.fitted = c.fitted[:same]

	imagesBefore := c.countImages(messages[:same])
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
		digest := messageDigest(m)
		if v.Set[asNote+digest] {
			return withheld(m)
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
	return m.Role == llm.RoleUser && m.Kind != llm.KindRetrieved && m.Kind != llm.KindSummary
}

// withheld returns the note that stands for m. Calls stay, so that their results
// still belong to something.
func withheld(m *llm.Message) *llm.Message {
	note := &llm.Message{Role: m.Role, Kind: m.Kind, CallID: m.CallID, IsError: m.IsError, Text: withheldText}
	if m.Role == llm.RoleTool {
		note.Text = withheldResult
	}
	for _, call := range m.Calls {
		note.Calls = append(note.Calls, llm.Call{ID: call.ID, Name: call.Name, Args: json.RawMessage("{}")})
	}
	return note
}

// messageDigest identifies a message in every process, wherever it stands.
func messageDigest(m *llm.Message) string {
	sum := sha256.New()
	fmt.Fprintf(sum, "%s %q %s", m.Role, m.CallID, m.Text)
	for _, call := range m.Calls {
		fmt.Fprintf(sum, " %q", call.ID)
	}
	return fmt.Sprintf("%.6x", sum.Sum(nil))
}
