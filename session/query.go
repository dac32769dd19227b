package session

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
)

// Snapshot returns a session as its last finished run left it.
func (h *Host) Snapshot(ctx context.Context, session string) (*snapshot.Snapshot, error) {
	latest, err := h.latest(ctx, session)
	if err != nil {
		return nil, err
	}
	return withAllWaiting(latest), nil
}

// latest is [Host.Snapshot], but the list of waiting calls may be brief.
func (h *Host) latest(ctx context.Context, session string) (*snapshot.Snapshot, error) {
	if h.store == nil {
		return nil, errNoStore
	}
	_, stored, err := h.head(ctx, session)
	if errors.Is(err, ErrNotFound) {
		return nil, notFound("session", session)
	}
	if err != nil {
		return nil, storeError(err)
	}
	return stored()
}

// Runs lists runs, the newest first. One whose owner has died on this machine
// is not Held, even if its lease has yet to lapse.
func (h *Host) Runs(ctx context.Context, f RunFilter) ([]Run, error) {
	if h.store == nil {
		return nil, errNoStore
	}
	runs, err := h.readRuns(ctx, f)
	if err != nil {
		return nil, err
	}
	ownerless := map[string]int{} // fences, by run
	for i := range runs {
		if runs[i].Held && h.abandoned(&runs[i]) {
			ownerless[runs[i].ID] = runs[i].Fence
		}
	}
	if len(ownerless) == 0 {
		return runs, nil
	}
	// An owner is also gone when it has just ended its run. A run that still has the
	// same fence afterwards has not ended.
	runs, err = h.readRuns(ctx, f)
	for i := range runs {
		if ownerless[runs[i].ID] == runs[i].Fence {
			runs[i].Held = false
		}
	}
	return runs, storeError(err)
}

// readRuns lists runs under their own names and keys.
func (h *Host) readRuns(ctx context.Context, f RunFilter) ([]Run, error) {
	runs, err := h.store.Runs(ctx, f)
	for i := range runs {
		runs[i].Session = ownName(runs[i].Session)
		runs[i].Key = ownName(runs[i].Key)
		if runs[i].Status == runner.Running && !runs[i].Held {
			runs[i].ResumesAt = parseOwner(runs[i].Owner).ResumesAt
		}
	}
	return runs, storeError(err)
}

// Find returns one run.
func (h *Host) Find(ctx context.Context, runID string) (*Run, error) {
	return h.findOne(ctx, RunFilter{ID: runID, Limit: 1})
}

func (h *Host) findOne(ctx context.Context, f RunFilter) (*Run, error) {
	runs, err := h.Runs(ctx, f)
	if err != nil {
		return nil, err
	}
	if len(runs) == 0 || f.ID == "" {
		return nil, notFound("run", f.ID)
	}
	return &runs[0], nil
}

// Result returns a run's result, without a snapshot. Of one that has not ended
// it has the status, and the usage so far.
func (h *Host) Result(ctx context.Context, runID string) (*runner.Result, error) {
	run, err := h.findOne(ctx, RunFilter{ID: runID, Limit: 1, OmitRequest: true})
	if err != nil {
		return nil, err
	}
	if !run.Ended.IsZero() {
		_, result, err := h.terminal(ctx, run)
		if err != nil {
			return nil, err
		}
		return result, h.inTenant(run.Tenant).refill(ctx, result)
	}
	usage, err := h.usageSoFar(ctx, runID)
	if err != nil {
		return nil, err
	}
	return &runner.Result{
		RunID: run.ID, Session: run.Session, Tenant: run.Tenant, Spec: run.Spec, Status: run.Status, Usage: usage,
		Deferred: []runner.DeferredCall{}, Citations: []runner.Citation{}, Files: []runner.File{},
	}, nil
}

// terminal returns the last event of a run that has ended, and its data.
func (h *Host) terminal(ctx context.Context, run *Run) (runner.Event, *runner.Result, error) {
	events, err := h.Events(ctx, run.ID, run.Events-1, 1)
	if err != nil {
		return runner.Event{}, nil, err
	}
	if len(events) == 0 || !events[0].Terminal() { // it was pruned just now
		return runner.Event{}, nil, notFound("result of the run", run.ID)
	}
	result := events[0].Data.(*runner.Result)
	result.Spec = cmp.Or(result.Spec, run.Spec) // the first release did not store it
	return events[0], result, nil
}

// Pending lists the calls that wait for an answer, the oldest first. A call is listed from
// when it begins to wait until it has its answer, also while a run of its session is open.
//
// With a store that is no [MailboxStore], and with ExpiresBefore, the calls of a session are left
// out while it has a run that has not ended.
func (h *Host) Pending(ctx context.Context, f PendingFilter) ([]Pending, error) {
	if h.store == nil {
		return nil, errNoStore
	}
	if f.After == "" && f.ExpiresBefore.IsZero() {
		h.discardUnstarted(ctx, f.Session, f.Spec)
	}
	f.DuringRuns = h.mailboxStore != nil && f.ExpiresBefore.IsZero()

	// A store that is no MailboxStore may list more than was asked for.
	isUnwanted := func(call Pending) bool {
		return !f.All && !call.Kind.TakesAnswer() || f.Call != "" && call.ID != f.Call
	}
	var calls []Pending
	for {
		page, err := h.store.Pending(ctx, f)
		if err != nil {
			return nil, storeError(err)
		}
		isLast := f.Limit <= 0 || len(page) < f.Limit
		if !isLast {
			f.After = page[len(page)-1].Cursor
		}
		wanted := slices.DeleteFunc(page, isUnwanted)
		for _, call := range wanted {
			call.Session = ownName(call.Session)
			calls = append(calls, call)
		}
		f.Limit -= len(wanted)
		if isLast || f.Limit == 0 {
			return calls, nil
		}
	}
}

// File returns the contents of a file that a run exported.
func (h *Host) File(ctx context.Context, runID, name string) ([]byte, error) {
	if h.store == nil {
		return nil, errNoStore
	}
	data, err := h.store.File(ctx, runID, name)
	if errors.Is(err, ErrNotFound) {
		return nil, notFound("file", name)
	}
	return data, storeError(err)
}

// pruneBatch is how many sessions go in one transaction, which runs wait for.
const pruneBatch = 100

// Prune removes old sessions, and returns how many. Of each there stays a
// tombstone, so that an old snapshot of it is still a conflict.
//
// If cleanUp is set it is given each session's last snapshot, without its messages,
// to remove what lies outside the store, as workspace.Prune does. Its errors are returned at the end.
func (h *Host) Prune(ctx context.Context, f PruneFilter, cleanUp func(context.Context, *snapshot.Snapshot) error) (int, error) {
	if h.store == nil {
		return 0, errNoStore
	}
	if err := h.principal.Require(CanAdmin); err != nil {
		return 0, err
	}
	var errs []error
	total := 0
	for {
		heads, err := h.store.Prune(ctx, f, pruneBatch)
		total += len(heads)
		for i := range heads {
			h.cache.Forget(ownName(heads[i].Session), uidOf(&heads[i]))
		}
		errs = append(errs, storeError(err), cleanUpAfter(ctx, heads, cleanUp))
		if err != nil || len(heads) < pruneBatch {
			break
		}
	}
	if err := errors.Join(errs...); err != nil {
		return total, runner.AsError(err)
	}
	return total, nil
}

// cleanUpAfter calls cleanUp for each pruned session, even if ctx is done: no later
// prune would find it.
func cleanUpAfter(ctx context.Context, heads []Head, cleanUp func(context.Context, *snapshot.Snapshot) error) error {
	if cleanUp == nil {
		return nil
	}
	var errs []error
	for i := range heads {
		last, err := decodeHead(&heads[i], nil)
		if err == nil {
			last.Tenant, _ = SplitStoredName(heads[i].Session)
			err = cleanUp(context.WithoutCancel(ctx), last)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// Unread lists the sessions with no open run that have messages which a run might take.
// A request with [runner.ModeWake] either takes them, or marks them as read.
func (h *Host) Unread(ctx context.Context, f UnreadFilter) ([]UnreadSession, error) {
	if h.mailboxStore == nil {
		return nil, nil
	}
	unread, err := h.mailboxStore.Unread(ctx, f)
	for i := range unread {
		unread[i].Tenant, unread[i].Session = SplitStoredName(unread[i].Session)
	}
	return unread, storeError(err)
}
