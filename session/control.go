package session

import (
	"context"
	"errors"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/secret"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/runner"
)

// maxSteering is the size in bytes of the longest steering message.
const maxSteering = 256 << 10

// Cancel asks a run to stop. Its owner learns of it within about a second. One
// that has no owner ends as cancelled when it is next executed or resumed.
func (h *Host) Cancel(ctx context.Context, runID string) error {
	if err := h.principal.Require(CanRun); err != nil {
		return err
	}
	return h.signal(ctx, runID, Signal{Cancel: true, By: h.principal.name()})
}

// Steer adds a user's message to a run that has not ended. The event "steered" says
// that it has joined the conversation. If the run ends before it learns of the message,
// the session's next run takes it.
//
// With a store that is no [MailboxStore] such a message is lost, and a run whose request has
// its own Steering takes no other.
//
// Before the message is stored, the secrets of the last plan of the run's spec
// that this host was given are masked in it. A host that only steers has none,
// so its caller passes the message through [runner.MaskRequest], as a prompt.
func (h *Host) Steer(ctx context.Context, runID, message string) error {
	if err := h.principal.Require(CanRun); err != nil {
		return err
	}
	if blank(message) || len(message) > maxSteering {
		return runner.Errorf(runner.CodeInvalidRequest, "the message is blank, or longer than %d KiB", maxSteering>>10)
	}
	run, err := h.Find(ctx, runID)
	if err != nil {
		return err
	}
	h.mu.Lock()
	secrets := h.secrets[run.Spec]
	h.mu.Unlock()
	message = secrets.Redact(message)
	if h.mailboxStore == nil {
		return h.signal(ctx, runID, Signal{Steer: message})
	}

	body, _ := encodeMessage(runner.Message{Kind: runner.MessageSteering, Text: message, By: h.principal.name()}) // plain values always encode
	_, err = h.inTenant(run.Tenant).post(ctx, &Posting{Session: run.Session, Spec: run.Spec, Run: runID, Messages: []StoredMessage{{Body: body}}})
	if errors.Is(err, errOvertaken) {
		return endedError(runID)
	}
	return err
}

// noteSecrets keeps a plan's secrets for Steer. The plan may be nil.
func (h *Host) noteSecrets(plan *compositor.Plan) {
	if plan == nil || len(plan.Secrets) == 0 {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.secrets[plan.Spec.Name] = secret.Set(plan.Secrets)
}

func (h *Host) signal(ctx context.Context, runID string, s Signal) error {
	if h.store == nil {
		return errNoStore
	}
	err := h.store.Signal(ctx, runID, s)
	switch {
	case errors.Is(err, ErrNotFound):
		return notFound("run", runID)
	case errors.Is(err, ErrConflict):
		return endedError(runID)
	case errors.Is(err, ErrFull):
		return runner.Errorf(llm.CodeRateLimit, "the run %s takes no more steering: %w; wait for its end, and send a prompt", runID, ErrFull)
	case err != nil:
		return storeError(err)
	}
	if j := h.holding(runID); j != nil {
		h.renew([]*journal{j})
	}
	return nil
}

func endedError(runID string) error { return conflict("", "the run %s has already ended", runID) }
