package runner

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/compose/compose/snapshot"
)

// A waitIndex finds the calls that wait anywhere in a session: by their ids, by the
// time when they end, and by their signals. So a message or a time costs the same
// however many calls wait. It is part of the session's own state.
type waitIndex struct {
	byID map[string]*indexedWait
	// These two may also have waits that have ended.
	byTime   []*indexedWait            // the earliest end first
	bySignal map[string][]*indexedWait // the oldest first

	added int // how many waits it has ever had
}

// An indexedWait is a waiting call with its Path set.
type indexedWait struct {
	DeferredCall
	order int
	ended bool
}

// indexWaits returns the index of a state whose open steps are all loaded.
func indexWaits(s *state) waitIndex {
	var calls []DeferredCall
	s.eachCall(nil, func(path []string, c *openCall) {
		if c.waits != nil && c.waiting() {
			calls = append(calls, c.listed(path))
		}
	})
	slices.SortStableFunc(calls, func(a, b DeferredCall) int { return a.Since.Compare(b.Since) })

	var index waitIndex
	for _, call := range calls {
		if w := index.addUntimed(call); !w.ExpiresAt.IsZero() {
			index.byTime = append(index.byTime, w)
		}
	}
	slices.SortFunc(index.byTime, byEnd)
	return index
}

func byEnd(a, b *indexedWait) int {
	return cmp.Or(a.ExpiresAt.Compare(b.ExpiresAt), cmp.Compare(a.order, b.order))
}

// add puts a call into the index, in place of any earlier wait of it.
func (x *waitIndex) add(call DeferredCall) {
	w := x.addUntimed(call)
	if !w.ExpiresAt.IsZero() {
		i, _ := slices.BinarySearchFunc(x.byTime, w, byEnd)
		x.byTime = slices.Insert(x.byTime, i, w)
	}
}

func (x *waitIndex) addUntimed(call DeferredCall) *indexedWait {
	x.remove(call.ID)
	w := &indexedWait{DeferredCall: call, order: x.added}
	x.added++
	x.byID = with(x.byID, w.ID, w)
	if w.Kind == snapshot.KindSignal {
		x.bySignal = with(x.bySignal, w.Signal, append(x.bySignal[w.Signal], w))
	}
	return w
}

func (x *waitIndex) remove(id string) {
	w := x.byID[id]
	if w == nil {
		return
	}
	w.ended = true
	delete(x.byID, id)
	x.byTime = withoutEnded(x.byTime)
	if rest := withoutEnded(x.bySignal[w.Signal]); len(rest) > 0 {
		x.bySignal[w.Signal] = rest
	} else {
		delete(x.bySignal, w.Signal)
	}
}

// withoutEnded drops the waits at the front that have ended.
func withoutEnded(waits []*indexedWait) []*indexedWait {
	for len(waits) > 0 && waits[0].ended {
		waits = waits[1:]
	}
	return waits
}

// fold follows an event from the conversation at a path.
func (x *waitIndex) fold(path []string, data EventData) {
	switch data := data.(type) {
	case *ToolDeferred:
		call := data.DeferredCall
		call.Path = path
		x.add(call)
	case *WaitExtended:
		if w := x.byID[data.ID]; w != nil {
			call := w.DeferredCall
			call.ExpiresAt = data.ExpiresAt
			x.add(call)
		}
	}
	for _, id := range EndedWaits(data) {
		x.remove(id)
	}
}

// dueBy yields the waits that end at the given time or before, the earliest first.
func (x *waitIndex) dueBy(deadline time.Time) iter.Seq[*indexedWait] {
	return func(yield func(*indexedWait) bool) {
		for _, w := range x.byTime {
			if w.ExpiresAt.After(deadline) || !w.ended && !yield(w) {
				return
			}
		}
	}
}

// waitingNow lists every call that waits in the session, the oldest first.
func (r *run) waitingNow() []DeferredCall {
	r.mu.Lock()
	defer r.mu.Unlock()
	waits := slices.SortedFunc(maps.Values(r.root.waits.byID), func(a, b *indexedWait) int { return cmp.Compare(a.order, b.order) })
	calls := make([]DeferredCall, len(waits))
	for i, w := range waits {
		calls[i] = w.DeferredCall
	}
	return calls
}
