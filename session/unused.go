package session

import (
	"errors"
	"maps"

	"github.com/compose/compose/runner"
)

// A run may end before it gets to a call that was answered, as when a layer
// cannot start. The call then waits again, and its answer holds for the next
// resume. A snapshot is not trusted with an approval, so such answers are read
// from the result that the store has of that run.

// findUnused sets s.unused, if the request resumes a session that has any.
func (s *submission) findUnused() error {
	endedEarly := s.base.Status == runner.Failed || s.base.Status == runner.Cancelled
	if !endedEarly || len(s.base.Deferred)+len(s.base.BackgroundCalls) == 0 || s.head == nil || s.adopt || s.plan == nil || prompts(&s.req.Request) {
		return nil
	}
	// The earlier answers are left out in two cases. If the request allows drift, the spec may
	// no longer be the one that they were given for. If it only denies or fails calls, they
	// could get it refused, and a denial must always go through.
	if s.req.AllowDrift || s.req.Answers.OnlyDeniesOrFails() {
		return nil
	}
	run, err := s.host.Find(s.ctx, s.head.LastRun)
	if errors.Is(err, ErrNotFound) || err == nil && run.Session != s.name { // it ran elsewhere, or in a fork's source
		return nil
	}
	if err != nil {
		return err
	}
	_, result, err := s.host.terminal(s.ctx, run)
	if err != nil {
		return err
	}
	s.unused = result.Unused
	if s.mailbox == nil {
		return nil
	}

	// An answer that was sent since takes the place of an unused one.
	messages, err := s.mailbox.Messages(s.ctx, 0)
	for _, m := range messages {
		for _, id := range m.Answers.IDs() {
			delete(s.unused.Calls, id)
			delete(s.unused.Approvals, id)
		}
	}
	return err
}

// prompts reports whether a request brings a new prompt.
func prompts(req *runner.Request) bool {
	return req.Mode == runner.ModePrompt || req.Prompt != "" || len(req.Attachments) > 0 || req.Abandon
}

// withUnused adds the earlier answers to the calls that given does not answer.
func withUnused(given, unused runner.Answers) runner.Answers {
	if unused.IsZero() {
		return given
	}
	all := runner.Answers{Calls: map[string]any{}, Errors: given.Errors, Approvals: map[string]runner.Approval{}}
	for id, value := range unused.Calls {
		if given.For(id).IsZero() {
			all.Calls[id] = value
		}
	}
	for id, approval := range unused.Approvals {
		if given.For(id).IsZero() {
			all.Approvals[id] = approval
		}
	}
	maps.Copy(all.Calls, given.Calls)
	maps.Copy(all.Approvals, given.Approvals)
	return all
}
