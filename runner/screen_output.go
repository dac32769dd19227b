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
	m.Text, blocked = c.screenText(ctx, c.screens.output, m.Text)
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
	args, blocked := c.screenText(ctx, c.screens.output, string(call.Args))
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

// screenAside screens, in place, what a model writes beside the conversation, such as a
// summary. To the caller, a blocked text is like one that the provider has filtered.
func (c *conversation) screenAside(ctx context.Context, resp *llm.Response) error {
	passed, blocked := c.screenText(ctx, c.screens.output, resp.Message.Text)
	if blocked != nil {
		return &llm.Error{Code: llm.CodeContentFilter, Reason: blocked.by, Message: "its answer was " + blocked.Error()}
	}
	resp.Message.Text = passed
	return nil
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
