package session

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/snapshot"
	"github.com/compose/compose/spec"
)

// DeleteResult says what [Host.Delete] or [Host.DeleteByContext] has done.
type DeleteResult struct {
	Sessions   []string // the names of those that are gone
	Memories   int
	NotDeleted []NotDeleted
	// OtherTenants counts the sessions that have the context's value, and stay because they
	// belong to a tenant. Only a host with no tenant counts them.
	OtherTenants int
}

// NotDeleted is a session that could not be deleted, and why.
type NotDeleted struct {
	Session string
	Err     error
}

// Delete removes sessions with all that the store has of them: runs, events, files, messages,
// waiting calls, keys and announcements that are owed. Only a hash is left of each, by which
// its snapshots are refused with [ReasonDeleted]. Its name can be used again. Its memories, its
// forks and what it has spent stay. The store must be a [DeleteStore].
//
// A session whose run a process holds, or waits out a rate limit, is a conflict. A run that is
// queued or interrupted goes with its session. A tombstone can be deleted too.
//
// If cleanUp is set it is called as by [Host.Prune].
//
// Delete goes on after a session that it cannot delete. The error has the cause for each of
// those, and any failure to clean up. The result holds also if there is an error.
func (h *Host) Delete(ctx context.Context, sessions []string, cleanUp func(context.Context, *snapshot.Snapshot) error) (DeleteResult, error) {
	d, err := h.newDeleter(cleanUp)
	if err != nil {
		return DeleteResult{}, err
	}
	for _, name := range sessions {
		if err := CheckName(name); err != nil {
			return DeleteResult{}, err
		}
	}
	seen := map[string]bool{}
	for _, name := range sessions {
		if !seen[name] {
			d.note(name, d.delete(ctx, name, ""))
		}
		seen[name] = true
	}
	return d.finish(ctx)
}

// DeleteByContext is [Host.Delete] for every session of the host's tenant in which a run has
// had this value in its context. It also removes the memories that are kept under the value.
// Values are compared whole, as text. A dotted key descends into an object.
//
// It reads the first event of every run in the store. It cannot find a pruned session, and
// does find the memories of one. Since specs share memories, it refuses a principal with a
// list of specs.
func (h *Host) DeleteByContext(ctx context.Context, key, value string, cleanUp func(context.Context, *snapshot.Snapshot) error) (DeleteResult, error) {
	d, err := h.newDeleter(cleanUp)
	if err != nil {
		return DeleteResult{}, err
	}
	if blank(key) || blank(value) {
		return DeleteResult{}, runner.Errorf(runner.CodeInvalidRequest, "deleting by context needs a key and a value, and neither may be blank")
	}
	if len(h.scope.Specs) > 0 {
		return DeleteResult{}, runner.Errorf(runner.CodeInvalidRequest, "a principal with a list of specs cannot delete by context, since all specs share the memories")
	}
	runs, err := d.findByContext(ctx, key, value)
	if err != nil {
		return DeleteResult{}, storeError(err)
	}
	for _, name := range slices.Sorted(maps.Keys(runs)) {
		err := d.delete(ctx, name, runs[name])
		if !errors.Is(err, ErrNotFound) { // then someone else has removed it
			d.note(name, err)
		}
	}
	// These go last, since a session may save one until it is gone.
	d.done.Memories, err = d.store.DeleteMemories(ctx, h.scope.Tenant, key, value)
	d.errs = append(d.errs, storeError(err))
	return d.finish(ctx)
}

// A deleter is one call of Delete or DeleteByContext.
type deleter struct {
	host    *Host
	store   DeleteStore // takes stored names
	cleanUp func(context.Context, *snapshot.Snapshot) error

	done DeleteResult
	errs []error
}

func (h *Host) newDeleter(cleanUp func(context.Context, *snapshot.Snapshot) error) (*deleter, error) {
	if h.store == nil {
		return nil, errNoStore
	}
	if err := h.principal.Require(CanAdmin); err != nil {
		return nil, err
	}
	store, ok := h.root.store.(DeleteStore)
	if !ok {
		return nil, runner.Errorf(runner.CodeInvalidRequest, "this store cannot delete sessions: it is not a session.DeleteStore")
	}
	return &deleter{host: h, store: store, cleanUp: cleanUp}, nil
}

// note records how the deletion of a session has ended.
func (d *deleter) note(name string, err error) {
	if err == nil {
		d.done.Sessions = append(d.done.Sessions, name)
		return
	}
	d.done.NotDeleted = append(d.done.NotDeleted, NotDeleted{Session: name, Err: err})
	d.errs = append(d.errs, err)
}

func (d *deleter) finish(ctx context.Context) (DeleteResult, error) {
	// This is done even if nothing was deleted, so that a repeat makes up for a failure.
	scrubErr := d.store.Scrub(context.WithoutCancel(ctx))
	if err := errors.Join(append(d.errs, storeError(scrubErr))...); err != nil {
		return d.done, runner.AsError(err)
	}
	return d.done, nil
}

// findByContext returns a run with the value for each session that has one, by the session's name.
func (d *deleter) findByContext(ctx context.Context, key, value string) (map[string]string, error) {
	own := d.host.scope.Tenant
	found := map[string]string{}
	inOtherTenants := map[string]bool{}
	var unknown []string
	err := d.store.Contexts(ctx, func(run RunContext) {
		tenant, name := SplitStoredName(run.Session)
		matches := contextHas(run.Context, key, value)
		switch {
		case matches && tenant == own:
			found[name] = run.Run
		case matches && own == "":
			inOtherTenants[run.Session] = true
		case tenant == own && run.Queued && len(run.Context) == 0:
			unknown = append(unknown, name)
		}
	})
	if err != nil {
		return nil, err
	}
	d.done.OtherTenants = len(inOtherTenants)
	return found, d.noteUnknown(ctx, unknown)
}

// noteUnknown reports those of the sessions whose only run is the queued one. The first release
// stored no context with such a run.
func (d *deleter) noteUnknown(ctx context.Context, sessions []string) error {
	for _, name := range sessions {
		runs, err := d.host.Runs(ctx, RunFilter{Session: name, Limit: 2})
		if err != nil {
			return err
		}
		if len(runs) == 1 {
			d.note(name, conflict(ReasonHeld, "the context of the session %q is not known until its queued run starts; try again then, or delete it by name", name))
		}
	}
	return nil
}

func contextHas(encoded []byte, key, value string) bool {
	tree, _ := schema.Decode(encoded) // a run with no context has no value
	values, _ := tree.(map[string]any)
	found := spec.Ref{Name: key}.In(values)
	return found != nil && schema.Text(found) == value
}

// delete removes one session. If withRun is set, that must be one of its runs.
func (d *deleter) delete(ctx context.Context, name, withRun string) error {
	const tries = 3
	for range tries {
		err := d.try(ctx, name, withRun)
		if !errors.Is(err, errOvertaken) {
			return err
		}
	}
	return runningError(name)
}

func (d *deleter) try(ctx context.Context, name, withRun string) error {
	h := d.host
	head, err := h.store.Head(ctx, name, "")
	// A tombstone does not say of which spec it is.
	if errors.Is(err, ErrNotFound) || err == nil && isTombstone(head) && len(h.scope.Specs) > 0 {
		return notFound("session", name)
	}
	if err != nil {
		return storeError(err)
	}
	if withRun != "" { // the name may have passed to another session since the run was found
		if _, err := h.Find(ctx, withRun); err != nil {
			return err
		}
	}
	open, err := d.openRun(ctx, head)
	if err != nil {
		return err
	}

	stored := StoredName(h.scope.Tenant, name)
	seen := DeletionMarkOf(&Head{Session: stored, State: head.State})
	last, err := d.store.Delete(ctx, Deletion{Session: stored, Mark: seen, OpenRun: open.ID, Fence: open.Fence})
	if errors.Is(err, ErrConflict) || errors.Is(err, ErrNotFound) {
		return errOvertaken
	}
	if err != nil {
		return storeError(err)
	}

	parseOwner(open.Owner).killGroups()
	h.recent.snapshots.Delete(stored)
	if !isTombstone(last) {
		h.cache.Forget(name, uidOf(last))
		d.cleanUpAfter(ctx, name, last)
	}
	return nil
}

// openRun returns a session's open run, which is zero if it has none. One that is running is an error.
func (d *deleter) openRun(ctx context.Context, head *Head) (Run, error) {
	if head.OpenRun == "" {
		return Run{}, nil
	}
	run, err := d.host.findOne(ctx, RunFilter{ID: head.OpenRun, Limit: 1, OmitRequest: true})
	switch {
	case errors.Is(err, ErrNotFound):
		return Run{}, errOvertaken
	case err != nil:
		return Run{}, err
	case run.Held || !run.ResumesAt.IsZero():
		return Run{}, runningError(run.Session)
	}
	return *run, nil
}

func (d *deleter) cleanUpAfter(ctx context.Context, name string, last *Head) {
	if err := cleanUpAfter(ctx, []Head{*last}, d.cleanUp); err != nil {
		d.errs = append(d.errs, runner.Errorf(runner.CodeStoreError, "the session %q is deleted, but not all of its files outside the store: %w", name, err))
	}
}

func runningError(session string) error {
	return conflict(ReasonHeld, "the session %q is running, or waits out a rate limit; cancel it or let it end, and then delete it", session)
}
