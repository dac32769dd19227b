package session

import (
	"cmp"
	"context"
	"errors"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/runner"
)

// newRun returns the run that the submission is to become.
func (s *submission) newRun(status runner.Status) Run {
	return Run{
		ID:       cmp.Or(s.req.RunID, ids.New("r-")),
		Session:  s.base.Session,
		Tenant:   s.host.scope.Tenant,
		Spec:     s.specName(),
		Status:   status,
		Fence:    1,
		Key:      s.req.Key,
		Digest:   s.digest(),
		SpecPath: s.req.SpecPath,
		File:     s.file.path(),
		Announce: s.req.Announce,
	}
}

// claim stores a new run as its session's open one, if the session is still at
// the position. Of two requests that race, this lets one through.
func (h *Host) claim(ctx context.Context, at position, opening *Opening) error {
	opening.Seen = at.head
	opening.DeletionMarks = h.marks(at.base, at.foreign)
	if at.adopt {
		head, err := encodeHead(at.base, nil)
		if err != nil {
			return runner.Errorf(runner.CodeInvalidSnapshot, "%w", err)
		}
		opening.Adopt = head
	}
	err := h.store.Begin(ctx, opening)
	if errors.Is(err, ErrDeleted) {
		return deletedError(opening.Run.Session)
	}
	if errors.Is(err, ErrAnswered) {
		return h.explainAnswered(ctx, opening)
	}
	if errors.Is(err, ErrConflict) {
		return heldError(opening.Run.Session)
	}
	return storeError(err)
}

// decisions returns those that the claim is to store.
func (s *submission) decisions() []Decision {
	if s.mailbox == nil {
		return nil
	}
	return decisionsOf(s.plan, new(s.runnerRequest()))
}

// start claims a new run and makes it.
func (s *submission) start(ctx context.Context) (*runner.Result, error) {
	if err := s.file.create(s.base); err != nil {
		return nil, err
	}
	h := s.host
	if h.store == nil {
		return runOrDismiss(ctx, s.plan, s.specName(), s.runnerRequest())
	}
	run := s.newRun(runner.Running)
	j, err := h.openJournal(ctx, &run)
	if err != nil {
		return nil, err
	}
	defer h.closeJournal(j)
	j.mailbox.Store(s.mailbox)
	j.mail.claimed = s.decisions()
	run.Owner = j.owner.String()
	if err := h.claim(s.ctx, s.position, &Opening{Run: run, Lease: h.Lease, Decisions: j.mail.claimed}); err != nil {
		return nil, err
	}
	j.fence.Store(1)

	result, err := j.execute(s.plan, s.runnerRequest())
	if result != nil {
		return result, err
	}
	// The runner refused the request after all, so it leaves no trace.
	if s.head == nil {
		j.leave(Forget)
	} else {
		j.leave(Discard)
	}
	return nil, err
}

// storeQueued stores the request as a run that nobody holds.
func (s *submission) storeQueued() (*Run, error) {
	run := s.newRun(Queued)
	request, err := encodeQueued(s.plan, s.runnerRequest(), s.adopt || s.base.Revision == 0)
	if err != nil {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "the request cannot be stored: %w", err)
	}
	run.Request = request
	opening := &Opening{Run: run, Decisions: s.decisions(), Schedule: s.scheduleWith(&run)}
	if err := s.host.claim(s.ctx, s.position, opening); err != nil {
		return nil, err
	}
	if opening.Run.Number == 0 || opening.Run.Created.IsZero() { // the store has not said
		return s.host.Find(s.ctx, run.ID)
	}
	return &opening.Run, nil
}

// neverHeld reports whether a run is as it was queued. It then has no events, and stays
// the same for as long as its fence does.
func neverHeld(run *Run) bool { return run.Status == Queued && run.Fence == 1 }

// neverStarted reports whether a run lost its owner before its first event.
func neverStarted(run *Run) bool { return run.Status == runner.Running && !run.Held && run.Events == 0 }

// discard removes a run that never started. Nothing was called for it, and nobody
// was told of it.
func (h *Host) discard(ctx context.Context, run *Run) error {
	replies, err := h.store.Write(ctx, Commit{Run: run.ID, Fence: run.Fence, Step: Discard})
	if err != nil {
		return storeError(err)
	}
	if replies[0].Lost {
		return heldError(run.Session)
	}
	parseOwner(run.Owner).killGroups()
	return nil
}

// discardUnstarted discards every such run of a session or a spec. Each hides its
// session's waiting calls, and nothing else would ever come for it. A failure
// leaves the run to the next try.
func (h *Host) discardUnstarted(ctx context.Context, session, spec string) {
	runs, _ := h.Runs(ctx, RunFilter{Status: runner.Running, Session: session, Spec: spec})
	for i := range runs {
		if neverStarted(&runs[i]) {
			_ = h.discard(ctx, &runs[i])
		}
	}
}
