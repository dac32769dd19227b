package runner

import (
	"encoding/json"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
)

// adopt returns the model's message as the transcript keeps it, or nil. Of an
// interrupted one only the text is kept.
func (c *conversation) adopt(m llm.Message, interrupted bool) *llm.Message {
	if interrupted && m.Text == "" {
		return nil
	}
	kept := &llm.Message{Role: llm.RoleAssistant, Text: m.Text, Reasoning: c.run.clean(m.Reasoning), Interrupted: interrupted}
	if interrupted {
		return kept
	}
	if m.Opaque != nil {
		kept.Opaque = &llm.Opaque{Provider: m.Opaque.Provider, Data: c.run.secrets.RedactJSON(m.Opaque.Data)}
	}
	kept.Calls = make([]llm.Call, len(m.Calls))
	taken := map[string]bool{}
	for i, asked := range m.Calls {
		kept.Calls[i] = c.adoptCall(asked, i)
		kept.Calls[i].ID = c.callID(asked.ID, i, taken)
		taken[kept.Calls[i].ID] = true
	}
	return kept
}

// adoptCall returns a call as the transcript keeps it, but for its id.
func (c *conversation) adoptCall(asked llm.Call, index int) llm.Call {
	call := llm.Call{Name: asked.Name}
	if _, offered := c.tools.byName[asked.Name]; !offered { // a tool's own name is no secret
		call.Name = wireName(c.run.clean(asked.Name))
	}
	sent := strings.TrimSpace(text.Clean(string(asked.Args)))
	args := c.run.secrets.Redact(sent)
	call.Masked = args != sent
	if call.Masked && index < c.limits.MaxCallsPerTurn {
		where := "a call of " + call.Name + ", so it does not run"
		if call.Name == c.request.Output.Tool {
			where = "the output"
		}
		c.warn(maskedIn(c.run.root.plan, sent, where))
	}
	switch {
	case asked.Malformed != "":
		call.Malformed = text.Head(c.run.clean(asked.Malformed), 200)
	case strings.HasPrefix(args, "{") && json.Valid([]byte(args)) && checkNesting([]byte(args)) == nil:
		call.Args = json.RawMessage(args)
		return call
	case args != "" && args != "null":
		call.Malformed = text.Head(args, 200)
	}
	call.Args = json.RawMessage("{}")
	return call
}

// isPlainID reports whether id starts with an ASCII letter or digit, and has only
// those and the marks _ . : and -.
func isPlainID(id string) bool {
	for i, c := range []byte(id) {
		isAlphanumeric := 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
		isMark := c == '_' || c == '.' || c == ':' || c == '-'
		if !isAlphanumeric && (i == 0 || !isMark) {
			return false
		}
	}
	return id != ""
}

// callID returns an id that is unique in the session. The provider's own is
// kept while that can be told: in the main conversation, as long as every
// earlier id is still known.
func (c *conversation) callID(given string, index int, taken map[string]bool) string {
	unique := c.parent == nil && c.calls == len(c.callIDs) && !c.callIDs[given] && !taken[given]
	if unique && len(given) <= maxName && isPlainID(given) && c.run.secrets.Redact(given) == given {
		return given
	}
	return "call_" + hash(6, c.run.base.Session, c.path, strconv.Itoa(c.calls+index))
}
