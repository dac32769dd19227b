package wire

import (
	"encoding/json"
	"slices"

	"github.com/compose/compose/llm"
)

// A Slot is one block of an answer. A list of them is the opaque part of a
// message: it keeps signed blocks in their places among the text and the
// calls, and repeats neither.
type Slot struct {
	Raw   json.RawMessage `json:"raw,omitempty"`  // a block to send back as it came
	Call  bool            `json:"call,omitempty"` // the next call
	Text  int             `json:"text,omitempty"` // the next bytes of the text
	Phase string          `json:"phase,omitempty"`
	ID    string          `json:"id,omitempty"` // by which the raw block before it refers to it
}

// Keep returns slots as the opaque part of a message, or nil if the message
// says it all.
func (v *Variant) Keep(slots []Slot) *llm.Opaque {
	if !slices.ContainsFunc(slots, func(s Slot) bool { return s.Raw != nil || s.Phase != "" }) {
		return nil
	}
	return v.Seal(slots)
}

// Seal returns a value as the opaque part of a message.
func (v *Variant) Seal(value any) *llm.Opaque {
	data, err := json.Marshal(value)
	if err != nil {
		return nil
	}
	return &llm.Opaque{Provider: v.Origin, Data: data}
}

// Unseal returns the opaque part of m if v's model wrote it, else a zero T.
func Unseal[T any](v *Variant, m *llm.Message) (zero T) {
	if m.Opaque == nil || m.Opaque.Provider != v.Origin {
		return zero
	}
	var value T
	if json.Unmarshal(m.Opaque.Data, &value) != nil {
		return zero
	}
	return value
}

// A Block is a piece of an assistant's message: raw JSON, a call or text.
type Block struct {
	Raw         json.RawMessage
	Call        *llm.Call
	Text, Phase string
	ID          string
}

// Blocks returns the pieces of m in the order in which they came. Raw blocks
// that nothing follows are left out, since providers refuse them.
func (v *Variant) Blocks(m *llm.Message) []Block {
	slots := Unseal[[]Slot](v, m)
	text := m.Text
	calls := m.Calls
	recorded := 0
	for _, s := range slots {
		recorded += s.Text
	}
	blocks := make([]Block, 0, len(slots)+len(calls)+1)
	for _, s := range slots {
		switch {
		case s.Raw != nil:
			blocks = append(blocks, Block{Raw: s.Raw})
		case s.Call && len(calls) > 0:
			blocks = append(blocks, Block{Call: &calls[0], ID: s.ID})
			calls = calls[1:]
		case s.Text > 0 && text != "":
			n := min(s.Text, len(text))
			if recorded != len(m.Text) { // edited since, by redaction for one
				n = len(text)
			}
			blocks = append(blocks, Block{Text: text[:n], Phase: s.Phase, ID: s.ID})
			text = text[n:]
		}
	}
	if text != "" {
		blocks = append(blocks, Block{Text: text})
	}
	for i := range calls {
		blocks = append(blocks, Block{Call: &calls[i]})
	}
	for len(blocks) > 0 && blocks[len(blocks)-1].Raw != nil {
		blocks = blocks[:len(blocks)-1]
	}
	return blocks
}
