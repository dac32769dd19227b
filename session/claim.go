package session

import (
	"cmp"
	"context"
	"errors"

	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/runner"
)

// begin stores a new run, if the session is still as resolve saw it.
func (t *target) begin(o *Opening) (err error) {
	run := &o.Run
	run.Session, run.Spec, run.Fence, run.Announce = t.base.Session, t.specName(), 1, t.req.Announce
	run.Key, run.Digest, run.SpecPath, run.File = t.req.Key, t.digest(), t.req.SpecPath, t.path()
	if o.Seen = t.head; t.adopt {
		if o.Adopt, err = encodeHead(t.base, nil); err != nil {
			return runner.Errorf(runner.CodeInvalidSnapshot, "%w", err)
		}
	}
	if err = t.host.store.Begin(t.ctx, o); errors.Is(err, ErrConflict) {
		return heldError(run.Session)
	}
	return storeError(err)
}

// start claims a new run and makes it.
func (t *target) start(ctx context.Context) (*runner.Result, error) {
	if err := t.writeFirst(); err != nil {
		return nil, err
	}
	h := t.host
	j, err := h.hold(ctx, &Run{ID: cmp.Or(t.req.RunID, ids.New("r-")), Session: t.base.Session, Spec: t.specName()})
	if err != nil {
		return nil, err
	}
	defer h.letGo(j)
	if err := t.begin(&Opening{Run: Run{ID: j.run, Status: runner.Running, Owner: j.owner.String()}, Lease: h.Lease}); err != nil {
		return nil, err
	}
	j.fence.Store(1)
	result, err := j.drive(t.plan, t.live())
	if result == nil && t.head == nil {
		j.leave(Forget)
	} else if result == nil {
		j.leave(Discard)
	}
	return result, err
}

// enqueue stores the request as a run that nobody holds.
func (t *target) enqueue() (*Run, error) {
	request, err := encodeQueued(t.plan, t.live())
	if err != nil {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "the request cannot be stored: %w", err)
	}
	o := &Opening{Run: Run{ID: cmp.Or(t.req.RunID, ids.New("r-")), Status: Queued, Request: request}}
	if err := t.begin(o); err != nil {
		return nil, err
	}
	return t.host.Find(t.ctx, o.Run.ID)
}

// discard removes a run whose owner died before its first event. Nothing was
// called for it, and nobody was told of it.
func (h *Host) discard(ctx context.Context, run *Run) error {
	replies, err := h.store.Write(ctx, Commit{Run: run.ID, Fence: run.Fence, Step: Discard})
	if err != nil {
		return storeError(err)
	} else if replies[0].Lost {
		return heldError(run.Session)
	}
	parseOwner(run.Owner).killGroups()
	return nil
}

// discardUnstarted removes the runs that lost their owner before their first
// event. Each hides its session's waiting calls, and nothing else would ever come
// for it. A failure leaves the run to the next try.
func (h *Host) discardUnstarted(ctx context.Context, session, spec string) {
	runs, _ := h.Runs(ctx, RunFilter{Status: runner.Running, Session: session, Spec: spec})
	for i := range runs {
		if neverStarted(&runs[i]) {
			_ = h.discard(ctx, &runs[i])
		}
	}
}
