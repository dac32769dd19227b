package session

import (
	"cmp"
	"context"
	"errors"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/ids"
	"github.com/compose/compose/runner"
)

// begin stores a new run, if the session is still as resolve saw it.
func (t *target) begin(o *Opening) (err error) {
	run := &o.Run
	run.Session, run.Spec, run.Fence, run.Announce = t.base.Session, t.plan.Spec.Name, 1, t.req.Announce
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
	j, err := h.hold(ctx, &Run{ID: cmp.Or(t.req.RunID, ids.New("r-")), Session: t.base.Session})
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
	request, err := encodeRequest(&t.req.Request)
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

// carryOn takes an earlier run to its end, or returns the end that it had.
func (h *Host) carryOn(ctx context.Context, plan *compositor.Plan, run *Run, req runner.Request, file string) (*runner.Result, error) {
	if !run.Ended.IsZero() {
		return h.repeat(context.WithoutCancel(ctx), run, req.OnEvent)
	} else if run.Held {
		return nil, heldError(run.Session)
	}
	j, err := h.hold(ctx, run)
	if err != nil {
		return nil, err
	}
	defer h.letGo(j)
	if err := j.takeOver(run, file); err != nil {
		return nil, err
	}
	// Only now can the previous owner add no more events.
	if req.Recover, err = h.Events(j.ctx, run.ID, 0, 0); err != nil {
		return nil, err
	}
	if req.Snapshot, err = h.Snapshot(j.ctx, run.Session); err != nil {
		return nil, err
	}
	if len(req.Recover) == 0 && run.Status != Queued {
		j.leave(Discard)
		return nil, runner.Errorf(runner.CodeInvalidRequest, "the run %s was interrupted before it started; make the request again", run.ID)
	} else if len(req.Recover) == 0 {
		if err := decodeRequest(run.Request, &req); err != nil {
			return j.reject(storeError(err), req.OnEvent)
		}
	}
	result, err := j.drive(plan, req)
	if result == nil && len(req.Recover) == 0 {
		return j.reject(err, req.OnEvent)
	}
	return result, err
}

// repeat returns what a run returned when it ended.
func (h *Host) repeat(ctx context.Context, run *Run, onEvent func(runner.Event)) (*runner.Result, error) {
	last, result, err := h.terminal(ctx, run)
	if err != nil {
		return nil, err
	}
	head, err := h.Snapshot(ctx, run.Session)
	if err != nil {
		return nil, err
	} else if lastRun(head) == run.ID {
		result.Snapshot = head
	}
	if onEvent != nil {
		onEvent(last)
	}
	if result.Status == runner.Cancelled {
		return result, context.Canceled
	} else if result.Error != nil {
		return result, result.Error
	}
	return result, nil
}
