package runner

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/compose/compose/llm"
)

// maxRewrites is how often in a turn a screen may send an output back.
const maxRewrites = 2

// screenAnswer screens a model's message in place, before it is recorded. The
// arguments of calls other than the output's are for guards to judge.
func (c *conversation) screenAnswer(ctx context.Context, m *llm.Message) *block {
	var blocked *block
	m.Text, blocked = c.screenOutput(ctx, m.Text)
	if blocked != nil {
		return blocked
	}
	for i := range m.Calls {
		if call := &m.Calls[i]; call.Name == c.request.Output.Tool {
			if blocked := c.screenOutputCall(ctx, call); blocked != nil {
				return blocked
			}
		}
	}
	if reasoning, _ := c.screenText(ctx, c.screens.output, m.Reasoning); reasoning != m.Reasoning {
		m.Reasoning = ""
		m.Opaque = nil // it may hold the same text
	}
	return nil
}

func (c *conversation) screenOutputCall(ctx context.Context, call *llm.Call) *block {
	if call.Malformed != "" {
		call.Malformed = emptied
		return nil
	}
	args, blocked := c.screenOutput(ctx, string(call.Args))
	if blocked != nil {
		return blocked
	}
	if strings.HasPrefix(args, "{") && json.Valid([]byte(args)) {
		call.Args = json.RawMessage(args)
	} else { // a redaction broke it, so the model is asked again
		call.Args = json.RawMessage("{}")
		call.Malformed = emptied
	}
	return nil
}

// screenOutput screens JSON in one spelling, so that an escape hides nothing. A
// text that passes unchanged stays as the model wrote it.
func (c *conversation) screenOutput(ctx context.Context, written string) (string, *block) {
	plain := written
	if c.shaper != nil && json.Valid([]byte(written)) {
		plain = canonicalJSON(json.RawMessage(written))
	}
	passed, blocked := c.screenText(ctx, c.screens.output, plain)
	if blocked == nil && passed == plain {
		return written, nil
	}
	return passed, blocked
}

// rewriteRequest returns the messages that ask the model for another output.
// They go into the next request alone, and never into the transcript.
func (b *block) rewriteRequest() []*llm.Message {
	feedback := strings.TrimSpace("That answer was not accepted: " + b.Message + " " + b.Advice)
	return []*llm.Message{
		{Role: llm.RoleAssistant, Text: b.rejected},
		{Role: llm.RoleUser, Kind: llm.KindFeedback, Text: feedback + "\nGive another."},
	}
}
