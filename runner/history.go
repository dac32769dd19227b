package runner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/llm"
)

// maxHistory bounds the number of messages in [Request.History]. Their size counts
// towards [MaxMessageSize].
const maxHistory = 10_000

// checkHistory refuses a [Request.History] that the run cannot begin with.
func (r *run) checkHistory() error {
	history := r.req.History
	switch {
	case len(history) == 0:
		return nil
	case r.base.Revision > 0 || len(r.base.Messages) > 0:
		return fmt.Errorf("the session %q has begun, and only a new one takes a history", r.base.Session)
	case r.root.driver != nil:
		return fmt.Errorf("the spec %q has a flow, which takes no history", r.root.plan.Spec.Name)
	case len(history) > maxHistory:
		return fmt.Errorf("the history has %d messages, and the most is %d", len(history), maxHistory)
	}

	size := sizeOfMessage(r.req.Prompt, r.req.Attachments)
	for i, m := range history {
		if m == nil || m.Role != llm.RoleUser && m.Role != llm.RoleAssistant || len(m.Calls) > 0 {
			return fmt.Errorf("message %d of the history must be a user's or an assistant's, with no calls", i+1)
		}
		if err := checkPromptSize(m.Text, m.Attachments); err != nil {
			return fmt.Errorf("message %d of the history: %w", i+1, err)
		}
		size += sizeOfMessage(m.Text, m.Attachments)
	}
	if size > MaxMessageSize {
		return fmt.Errorf("the prompt and the history are larger than %d MiB", MaxMessageSize>>20)
	}
	return nil
}

// maskHistory returns the messages' roles, texts and files, with no secret in them.
func maskHistory(plan *compositor.Plan, secrets secret.Set, history []*llm.Message) []*llm.Message {
	masked := slices.Clone(history)
	for i, m := range masked {
		if m == nil { // it is refused later
			continue
		}
		clean := maskMessage(plan, secrets, Request{Prompt: m.Text, Attachments: m.Attachments})
		masked[i] = &llm.Message{Role: m.Role, Text: clean.Prompt, Attachments: clean.Attachments}
	}
	return masked
}

// screenHistory passes a request's history through the screens for input. The
// assistant's messages pass too, since the sender may have made them up.
//
// A blocked message is left out, and the run goes on: a chat client sends the same
// history with every prompt, so it could never get past a refusal.
func (r *run) screenHistory(ctx context.Context, start *opening, started *RunStarted) {
	c := r.root
	if len(r.req.History) == 0 || len(c.screens.input) == 0 {
		return
	}
	for i, m := range started.History {
		passed := &llm.Message{Role: m.Role}
		text, blocked := c.screenText(ctx, c.screens.input, m.Text)
		if blocked == nil {
			passed.Attachments, blocked = c.screenFiles(ctx, c.screens.input, m.Attachments)
		}
		if blocked != nil {
			text = ""
			start.warnings = append(start.warnings, fmt.Sprintf("message %d of the history is left out, since it was %s", i+1, blocked.Error()))
		}
		if blocked != nil || m.Text != "" {
			passed.Text = cmp.Or(text, emptied)
		}
		started.History[i] = passed
	}
}
