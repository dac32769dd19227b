package session

import (
	"slices"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// answerMessages returns a message for each call that is answered.
func (s *sending) answerMessages(saved *snapshot.Snapshot, head *Head, now time.Time) ([]StoredMessage, error) {
	if err := s.collectAnswers(); err != nil {
		return nil, err
	}
	var messages []StoredMessage
	for _, id := range s.Answers.IDs() {
		waits, err := s.waitingCall(id, now)
		if err != nil {
			return nil, err
		}
		if s.CheckCall != nil {
			if err := s.CheckCall(*waits); err != nil {
				return nil, err
			}
		}
		answer := s.host.principal.sign(s.Answers.For(id))
		if err := s.host.checkAnswer(s.ctx, waits, answer, saved, head); err != nil {
			return nil, err
		}
		message, err := s.storedMessage(runner.Message{Kind: runner.MessageAnswer, Answers: answer}, waits)
		if err != nil {
			return nil, err
		}
		messages = append(messages, message)
	}
	return messages, nil
}

// collectAnswers calls AnswerWith, once.
func (s *sending) collectAnswers() error {
	if s.AnswerWith == nil {
		return nil
	}
	pending, err := s.host.store.Pending(s.ctx, PendingFilter{Session: s.Session, DuringRuns: true})
	if err != nil {
		return storeError(err)
	}
	calls := make([]runner.DeferredCall, len(pending))
	for i := range pending {
		calls[i] = pending[i].DeferredCall
	}
	s.Answers, err = s.AnswerWith(calls)
	s.AnswerWith = nil
	if err != nil {
		return runner.Errorf(runner.CodeInvalidRequest, "%w", err)
	}
	if s.Answers.IsZero() {
		return runner.Errorf(runner.CodeInvalidRequest, "the session %q has no waiting call that this could answer", s.Session)
	}
	return nil
}

// waitingCall returns a call that can be answered, or says why it cannot be.
func (s *sending) waitingCall(id string, now time.Time) (*runner.DeferredCall, error) {
	var found []Pending
	var err error
	if checkName("id", id) == nil {
		found, err = s.host.store.Pending(s.ctx, PendingFilter{Session: s.Session, Call: id, DuringRuns: true, All: true})
		if err == nil && len(found) == 0 {
			err = s.host.checkUndecided(s.ctx, s.Session, id)
		}
	}
	if err != nil {
		return nil, storeError(err)
	}
	if len(found) == 0 {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "no call %q waits in the session %q; name a call by its tool_call_id", text.Line(id, ids.MaxName), s.Session)
	}
	waits := &found[0].DeferredCall
	if waits.Kind.TakesAnswer() && !waits.ExpiresAt.IsZero() && !now.Before(waits.ExpiresAt) {
		return nil, conflict(ReasonExpired, "the call %s expired at %s, before this answer came", id, waits.ExpiresAt.Format(time.RFC3339))
	}
	return waits, nil
}

// checkDrift refuses answers to a session that the spec no longer fits. Once stored they
// would take their calls off the list of those that wait, and no worker would deliver them.
//
// Only an edited spec costs a read of the whole session.
func (s *sending) checkDrift(head *Head, saved *snapshot.Snapshot) error {
	if s.plan == nil || s.Answers.IsZero() || s.Answers.OnlyDeniesOrFails() || head.OpenRun != "" {
		return nil
	}
	isUnchanged := func(record snapshot.Layer, layer *compositor.Layer) bool {
		return record.Name == layer.Name && record.Digest == layer.Digest
	}
	if slices.EqualFunc(saved.Layers, s.plan.Layers, isUnchanged) {
		return nil
	}
	_, err := s.host.checkResume(s.ctx, s.plan, s.Session)
	if err != nil && runner.AsError(err).Code == runner.CodeSpecDrift {
		return err
	}
	return nil // the run that takes the answers makes the other checks
}
