package session

import (
	"context"
	"errors"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// Import starts a session with a conversation that took place elsewhere. It makes
// no run: the session is at revision 0, and its next prompt follows the messages.
//
// The plan's secrets are masked in the messages' texts and files. Its screens are
// not applied. A call with no result gets one that says so, and is never run. If
// the name is taken, the error is a conflict.
func (h *Host) Import(ctx context.Context, plan *compositor.Plan, session string, messages []*llm.Message) error {
	if h.store == nil {
		return errNoStore
	}
	if err := checkName("session's name", session); err != nil {
		return err
	}
	imported := snapshot.Start(session)
	imported.Spec.Name = plan.Spec.Name
	imported.Messages = messages
	if err := imported.Validate(); err != nil {
		return runner.Errorf(runner.CodeInvalidRequest, "the messages cannot be imported: %w", err)
	}
	imported.Messages = maskMessages(plan, messages)

	// A store adds a session only with a run, so this one is discarded at once.
	run := Run{ID: ids.New("r-"), Session: session, Spec: plan.Spec.Name, Status: runner.Running, Fence: 1}
	err := h.claim(ctx, position{base: imported, adopt: true}, &Opening{Run: run, Lease: h.Lease})
	if errors.Is(err, ErrConflict) {
		return conflict("", "the session %q exists already", session)
	}
	if err != nil {
		return err
	}
	return h.discard(context.WithoutCancel(ctx), &run)
}

func maskMessages(plan *compositor.Plan, messages []*llm.Message) []*llm.Message {
	masked := make([]*llm.Message, len(messages))
	for i, original := range messages {
		m := *original
		clean := runner.Mask(plan, runner.Request{Prompt: m.Text, Attachments: m.Attachments})
		m.Text = clean.Prompt
		m.Attachments = clean.Attachments
		masked[i] = &m
	}
	return masked
}
