package session

import (
	"cmp"
	"errors"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// resolve works out what a request means. It returns the earlier run that the
// request stands for, or nil if a new run may begin with t.base.
func (t *target) resolve() (*Run, error) {
	if err := t.locate(); err != nil {
		return nil, err
	}
	if run, err := t.byKey(); run != nil || err != nil {
		return run, err
	}
	if err := t.load(); err != nil {
		return nil, err
	}
	if t.base == nil {
		return t.unwritten()
	}
	if t.head != nil && t.head.OpenRun != "" {
		if run, err := t.interrupted(); run != nil || err != nil {
			return run, err
		}
	}
	if t.exists && !sameRevision(t.base, t.source) {
		return nil, t.forkExists()
	}
	if err := t.answer(t.base); err != nil {
		return nil, err
	}
	if err := t.findUnused(); err != nil {
		return nil, err
	}
	if t.plan == nil { // a run that calls nothing is checked as it is made
		return nil, nil
	}
	return nil, runner.Validate(t.plan, t.live())
}

func (t *target) byKey() (*Run, error) {
	switch key := t.req.Key; {
	case key == "":
		return nil, nil
	case t.host.store == nil:
		return nil, errNoStore
	case t.req.AnswerWith != nil:
		return nil, runner.Errorf(runner.CodeInvalidRequest, "a request has either Key or AnswerWith")
	}
	if err := checkName("key", t.req.Key); err != nil {
		return nil, err
	}
	runs, err := t.host.Runs(t.ctx, RunFilter{Key: t.req.Key})
	if err != nil || len(runs) == 0 {
		return nil, err
	}
	if runs[0].Digest != t.digest() {
		return nil, refusal(runner.CodeConflict, ReasonKeyReused, "the key %q was used for another request", t.req.Key)
	}
	if neverStarted(&runs[0]) {
		return nil, t.host.discard(t.ctx, &runs[0])
	}
	return t.host.Find(t.ctx, runs[0].ID)
}

// neverStarted reports whether a run lost its owner before its first event.
func neverStarted(run *Run) bool { return run.Status == runner.Running && !run.Held && run.Events == 0 }

// load reconciles the caller's copy with the store. It leaves t.base nil if the
// copy is stale.
func (t *target) load() (err error) {
	var stored func() (*snapshot.Snapshot, error)
	if t.host.store != nil && t.name != "" {
		if t.head, stored, err = t.host.head(t.ctx, t.name); errors.Is(err, ErrNotFound) {
			err = nil
		} else if err != nil {
			return storeError(err)
		}
	}
	if t.head != nil && t.source != nil && t.file == nil {
		t.exists, t.given = true, nil
	}
	switch head, given := t.head, t.given; {
	case head == nil && given == nil && t.req.Mode == runner.ModeResume && t.file != nil:
		return notFound("snapshot file", t.req.File)
	case head == nil && given == nil && t.req.Mode == runner.ModeResume && t.name != "":
		return notFound("session", t.name)
	case head == nil && given == nil:
		t.base, t.adopt = snapshot.Start(cmp.Or(t.name, ids.New("s-"))), true
	case head == nil:
		t.base, t.adopt = given, true
	case given == nil:
		t.base, err = stored()
	case !descends(given, head):
	case given.Revision > head.Revision || len(head.State) == 0:
		t.base, t.adopt = given, true
	default:
		if t.base, err = stored(); err == nil && t.base != given && !sameContent(t.base, given) {
			err = refusal(runner.CodeInvalidSnapshot, ReasonStale,
				"this snapshot of the session %q was changed since it was written; only a fork can go on from it", t.name)
		}
	}
	return err
}

// descends reports whether s is the head, or comes from it by further runs.
func descends(s *snapshot.Snapshot, head *Head) bool {
	at := len(s.Lineage) - 1 - (s.Revision - head.Revision)
	return s.Revision >= head.Revision && (head.LastRun == "" || at >= 0 && s.Lineage[at] == head.LastRun)
}

func sameRevision(a, b *snapshot.Snapshot) bool {
	return a.Revision == b.Revision && lastRun(a) == lastRun(b)
}

// unwritten returns the run whose outcome never reached this very file. Any
// other stale copy is a conflict.
func (t *target) unwritten() (*Run, error) {
	if t.file != nil && t.head.Revision == t.given.Revision+1 {
		run, err := t.host.Find(t.ctx, t.head.LastRun)
		if err != nil && !errors.Is(err, ErrNotFound) {
			return nil, err
		}
		if err == nil && run.File == t.path() && t.answer(t.given) == nil && t.repeats(run) {
			return run, nil
		}
	}
	switch {
	case t.exists:
		return nil, t.forkExists()
	case t.given.Revision-t.head.Revision >= len(t.given.Lineage) && len(t.given.Lineage) > 0:
		return nil, refusal(runner.CodeConflict, ReasonStale,
			"this snapshot is %d runs ahead of what the store has of the session %q, and can show that it descends from that over %d at most",
			t.given.Revision-t.head.Revision, t.name, len(t.given.Lineage)-1)
	case t.given.Revision >= t.head.Revision:
		return nil, refusal(runner.CodeConflict, ReasonStale,
			"this snapshot does not descend from what the store has of the session %q: the two went on apart", t.name)
	case len(t.head.State) == 0:
		return nil, runner.Errorf(runner.CodeConflict, "this snapshot was already continued, and its session %q has since been pruned", t.name)
	}
	return nil, refusal(runner.CodeConflict, ReasonStale,
		"this snapshot was already continued: it has revision %d of the session %q, and the store has revision %d",
		t.given.Revision, t.name, t.head.Revision)
}

// interrupted deals with the session's open run. It returns the run if the
// request is to carry it on, and nil if it never started and is gone now.
func (t *target) interrupted() (*Run, error) {
	run, err := t.host.Find(t.ctx, t.head.OpenRun)
	switch {
	case errors.Is(err, ErrNotFound):
		return nil, heldError(t.name)
	case err != nil:
		return nil, err
	case run.Held || run.Status != runner.Running:
		return nil, heldError(t.name)
	case neverStarted(run):
		return nil, t.host.discard(t.ctx, run)
	case t.adopt:
		return nil, refusal(runner.CodeConflict, ReasonInterrupted,
			"the session %q went on elsewhere, and also has an interrupted run here, %s; only a fork can go on from this snapshot", t.name, run.ID)
	case t.answer(t.base) == nil && t.repeats(run):
		return run, nil
	case t.exists:
		return nil, t.forkExists()
	}
	return nil, refusal(runner.CodeInvalidRequest, ReasonInterrupted,
		"the run %s of the session %q was interrupted, and must be resumed first, with no prompt or answers", run.ID, t.name)
}

// repeats reports whether the request is a bare resume, or the one that began run.
func (t *target) repeats(run *Run) bool {
	req := &t.req
	bare := !prompts(&req.Request) && req.Answers.IsZero()
	return bare && req.Fork == "" || run.Digest == t.digest()
}

// answer asks for the answers. No path through resolve comes here twice.
func (t *target) answer(base *snapshot.Snapshot) (err error) {
	if t.req.AnswerWith == nil {
		return nil
	}
	if t.req.Answers, err = t.req.AnswerWith(base.Deferred); err != nil {
		return runner.Errorf(runner.CodeInvalidRequest, "%w", err)
	}
	return nil
}
