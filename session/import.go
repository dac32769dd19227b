package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// ImportHistory starts a session with a conversation that took place elsewhere. It makes
// no run: the session is at revision 0, and its next prompt follows the messages.
//
// The plan's secrets are masked in the messages' texts and files. Its screens are
// not applied. A call with no result gets one that says so, and is never run. If
// the name is taken, the error is a conflict.
//
// The plan needs a history layer. There must be a message, and each must be a
// user's, an assistant's or a tool's: the system prompt comes from the spec.
func (h *Host) ImportHistory(ctx context.Context, plan *compositor.Plan, session string, messages []*llm.Message) error {
	if h.store == nil {
		return errNoStore
	}
	if err := h.principal.Require(CanRun); err != nil {
		return err
	}
	if err := checkName("session's name", session); err != nil {
		return err
	}
	if err := checkImport(plan, messages); err != nil {
		return runner.Errorf(runner.CodeInvalidRequest, "the messages cannot be imported: %w", err)
	}
	imported := snapshot.Start(session)
	imported.Spec.Name = plan.Spec.Name
	imported.Messages = messages
	if err := imported.Validate(); err != nil {
		// The cause names the message. What wraps it speaks of a snapshot, which the caller never had.
		return runner.Errorf(runner.CodeInvalidRequest, "the messages cannot be imported: %w", cmp.Or(errors.Unwrap(err), err))
	}
	imported.Messages = maskMessages(plan, messages)

	// A store adds a session only with a run, so this one is discarded at once.
	run := Run{ID: ids.New("r-"), Session: session, Tenant: h.scope.Tenant, Spec: plan.Spec.Name, Status: runner.Running, Fence: 1}
	err := h.claim(ctx, position{base: imported, adopt: true}, &Opening{Run: run, Lease: h.Lease})
	if errors.Is(err, ErrConflict) {
		return conflict("", "the session %q exists already", session)
	}
	if err != nil {
		return err
	}
	return h.discard(context.WithoutCancel(ctx), &run)
}

func checkImport(plan *compositor.Plan, messages []*llm.Message) error {
	if len(messages) == 0 {
		return errors.New("there are none")
	}
	if plan == nil || !slices.ContainsFunc(plan.Layers, compositor.Provides[runner.Keeper]) {
		return errors.New("it takes a spec with a history layer to keep them")
	}
	for i, m := range messages {
		if m != nil && m.Role == "system" {
			return fmt.Errorf("message %d is a system message; leave it out, and put its text in a prompt layer of the spec", i+1)
		}
	}
	return nil
}

func maskMessages(plan *compositor.Plan, messages []*llm.Message) []*llm.Message {
	masked := make([]*llm.Message, len(messages))
	for i, original := range messages {
		m := *original
		clean := runner.MaskRequest(plan, runner.Request{Prompt: m.Text, Attachments: m.Attachments})
		m.Text = clean.Prompt
		m.Attachments = clean.Attachments
		masked[i] = &m
	}
	return masked
}
