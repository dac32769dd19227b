package session

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/compose/compose/snapshot"
)

// recent has the snapshots that this host's runs left, by stored name, for as long
// as their callers or the host's [runner.Cache] hold on to them. So a conversation's next
// run reads nothing again, and a session that waits costs no memory.
type recent struct{ snapshots sync.Map }

func (r *recent) put(name string, s *snapshot.Snapshot) {
	pointer := weak.Make(s)
	r.snapshots.Store(name, pointer)
	runtime.AddCleanup(s, func(name string) { r.snapshots.CompareAndDelete(name, pointer) }, name)
}

func (r *recent) get(name string) *snapshot.Snapshot {
	if pointer, ok := r.snapshots.Load(name); ok {
		return pointer.(weak.Pointer[snapshot.Snapshot]).Value()
	}
	return nil
}

// head reads a session, and returns it without Parts. The function gives its
// snapshot, for those who need it.
func (h *Host) head(ctx context.Context, name string) (*Head, func() (*snapshot.Snapshot, error), error) {
	known := h.recent.get(StoredName(h.scope.Tenant, name))
	run := ""
	if known != nil {
		run = lastRun(known)
	}
	stored, err := h.store.Head(ctx, name, run)
	if err == nil && known != nil && !isTombstone(stored) && uidOf(stored) != known.UID {
		// The session was deleted. Another has its name, and if that is a fork, maybe its last run.
		known = nil
		stored, err = h.store.Head(ctx, name, "")
	}
	if err != nil {
		return nil, nil, err
	}
	head := *stored
	head.Parts = nil
	parts := slices.Clone(stored.Parts) // decoding empties them
	return &head, sync.OnceValues(func() (*snapshot.Snapshot, error) {
		if known != nil && head.LastRun == run && len(head.State) > 0 {
			return known, nil
		}
		return decodeHead(&head, parts)
	}), nil
}
