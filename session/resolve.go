package session

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// A submission is one request on its way to a run: a new one, or an earlier one
// that the request repeats.
type submission struct {
	host *Host
	ctx  context.Context  // for the store
	plan *compositor.Plan // nil if the spec is gone
	req  Request

	schedule *ScheduleState // set if the run is a tick's

	address
	position
	mailbox *mailbox       // nil if the store has no mailboxes
	unused  runner.Answers // that the last run did not get to

	baseDigest string // see [contentDigest]; empty if the store's own last run left base
}

// resolve works out what the request means. It returns the earlier run that the
// request stands for, or nil if a new run may begin with s.base.
//
// If a run that never started is in the way, resolve deletes it from the store.
func (s *submission) resolve() (earlier *Run, err error) {
	if err := s.checkRights(); err != nil {
		return nil, err
	}
	s.req.By = cmp.Or(s.host.principal.name(), s.req.By)
	s.req.Tenant = s.host.scope.Tenant
	s.req.Answers = s.host.principal.sign(s.req.Answers)
	s.address, err = s.host.locate(s.ctx, &s.req)
	if err != nil {
		return nil, err
	}
	earlier, err = s.resolveKey()
	if earlier != nil || err != nil {
		return earlier, err
	}
	s.position, err = s.host.position(s.ctx, &s.req, &s.address)
	if err != nil {
		return nil, err
	}
	if err := s.checkNotDeleted(); err != nil {
		return nil, err
	}
	if s.isStale() {
		return s.resolveStaleCopy()
	}
	if err := s.checkRightToDrift(); err != nil {
		return nil, err
	}
	earlier, err = s.resolveOpenRun()
	if earlier != nil || err != nil {
		return earlier, err
	}
	return nil, s.checkNewRun()
}

// isStale reports whether the caller's snapshot is one that the stored session has
// left behind, so that no new run can begin with it.
func (p position) isStale() bool { return p.base == nil }

// resolveKey returns the run that was made with the request's key, if there is one.
// If that run never started, it deletes it, so that the key can be used again.
func (s *submission) resolveKey() (*Run, error) {
	key := s.req.Key
	switch {
	case key == "":
		return nil, nil
	case s.host.store == nil:
		return nil, errNoStore
	case s.req.AnswerWith != nil:
		return nil, runner.Errorf(runner.CodeInvalidRequest, "a request has either Key or AnswerWith")
	}
	if err := checkName("key", key); err != nil {
		return nil, err
	}
	runs, err := s.host.Runs(s.ctx, RunFilter{Key: key})
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	run := &runs[0]
	if run.Digest != s.digest() {
		return nil, conflict(ReasonKeyReused, "the key %q was used for another request", key)
	}
	if neverStarted(run) {
		return nil, s.host.discard(s.ctx, run)
	}
	return s.host.Find(s.ctx, run.ID) // only that reads a queued run's request
}

// resolveStaleCopy deals with a stale snapshot. If it is a file that the last run
// died before updating, it returns that run. Any other is a conflict.
func (s *submission) resolveStaleCopy() (*Run, error) {
	if s.file != nil && s.head.Revision == s.given.Revision+1 {
		run, err := s.host.Find(s.ctx, s.head.LastRun)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return nil, err
		}
		if err == nil && run.File == s.file.path() && s.repeats(run, s.given) {
			return run, nil
		}
	}
	if s.forkExists {
		return nil, forkExistsError(&s.req)
	}
	return nil, staleError(s.given, s.head)
}

// resolveOpenRun deals with the session's open run, if it has one. It returns the run
// if the request is to carry it on, deletes it if it never started, and otherwise
// refuses the request.
func (s *submission) resolveOpenRun() (*Run, error) {
	if s.head == nil || s.head.OpenRun == "" {
		return nil, nil
	}
	run, err := s.host.Find(s.ctx, s.head.OpenRun)
	switch {
	case errors.Is(err, ErrNotFound): // another process has just discarded it
		return nil, heldError(s.name)
	case err != nil:
		return nil, err
	case run.Held || run.Status != runner.Running:
		return nil, heldError(s.name)
	case neverStarted(run):
		return nil, s.host.discard(s.ctx, run)
	case s.adopt:
		return nil, conflict(ReasonInterrupted,
			"the session %q went on elsewhere, and also has an interrupted run here, %s; only a fork can go on from this snapshot", s.name, run.ID)
	case s.repeats(run, s.base):
		return run, nil
	case s.forkExists:
		return nil, forkExistsError(&s.req)
	case !run.ResumesAt.IsZero():
		return nil, heldError(s.name)
	}
	return nil, refusal(runner.CodeInvalidRequest, ReasonInterrupted,
		"the run %s of the session %q was interrupted, and must be resumed first, with no prompt or answers", run.ID, s.name)
}

// repeats reports whether the request is a bare resume, or the one that began run
// from the given snapshot.
func (s *submission) repeats(run *Run, from *snapshot.Snapshot) bool {
	if err := s.collectAnswers(from); err != nil {
		return false
	}
	bare := !prompts(&s.req.Request) && s.req.Answers.IsZero() && s.req.Fork == ""
	return bare || run.Digest == s.digest()
}

// checkCalls gives the request's CheckCall each call that is answered.
func (s *submission) checkCalls() error {
	if s.req.CheckCall == nil {
		return nil
	}
	for _, call := range slices.Concat(s.base.Waiting(), s.base.BackgroundCalls) {
		if s.req.Answers.For(call.ID).IsZero() {
			continue
		}
		if err := s.req.CheckCall(call); err != nil {
			return err
		}
	}
	return nil
}

// checkNewRun completes the request with its answers, and has the runner check it.
func (s *submission) checkNewRun() error {
	if s.forkExists && !sameRevision(s.base, s.source) {
		return forkExistsError(&s.req)
	}
	if err := s.collectAnswers(s.base); err != nil {
		return err
	}
	if err := s.checkCalls(); err != nil {
		return err
	}
	if err := s.checkAnswers(); err != nil {
		return err
	}
	s.mailbox = s.host.newMailbox(s.base.Session, s.head)
	if err := s.findUnused(); err != nil {
		return err
	}
	isCopy := s.adopt || s.source != nil
	if isCopy && s.base.Revision > 0 && s.host.store != nil {
		s.baseDigest = contentDigest(s.base)
	}
	if s.plan == nil { // a run that calls nothing is checked as it is made
		return nil
	}
	err := runner.Validate(s.plan, s.runnerRequest())
	if s.req.Mode == runner.ModeWake && takesNothing(err) && s.mailbox != nil && s.head != nil {
		return cmp.Or(storeError(s.host.mailboxStore.MarkRead(s.ctx, s.head)), err)
	}
	return err
}

// takesNothing reports whether a refusal says that no run could take the session's messages:
// they are held, or the session is over.
func takesNothing(err error) bool {
	return err != nil && (runner.AsError(err).Reason == runner.ReasonNothingDue || runner.AsError(err).Code == runner.CodeInvalidSnapshot)
}

// collectAnswers calls the request's AnswerWith. That may ask a person or read its
// input to the end, so resolve must come here at most once for a request.
func (s *submission) collectAnswers(base *snapshot.Snapshot) error {
	if s.req.AnswerWith == nil {
		return nil
	}
	answers, err := s.req.AnswerWith(slices.Concat(base.Waiting(), base.BackgroundCalls))
	if err != nil {
		return runner.Errorf(runner.CodeInvalidRequest, "%w", err)
	}
	s.req.Answers = s.host.principal.sign(answers)
	return nil
}

// specName returns the name of the plan's spec, or else that of the session's last.
func (s *submission) specName() string {
	if s.plan == nil {
		return s.base.Spec.Name
	}
	return s.plan.Spec.Name
}

// runnerRequest returns the request as the runner is to get it.
func (s *submission) runnerRequest() runner.Request {
	req := s.req.Request
	req.Snapshot = s.base
	req.Hosting.Cache = &s.host.cache
	req.Hosting.SnapshotDigest = s.baseDigest
	if s.mailbox != nil {
		req.Mailbox = s.mailbox
	}
	req.Answers = withUnused(req.Answers, s.unused)
	if s.file != nil {
		req.Protected = append(slices.Clip(req.Protected), s.file.path())
	}
	return req
}
