package runner

import (
	"slices"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/snapshot"
)

// A ledger is what earlier runs have left of a flow: the entries of its snapshot,
// with the indexes that let a run reach one step without reading the others.
type ledger struct {
	entries []*snapshot.Step
	latest  map[string]int // by step, the index of its last entry, which alone counts
	steps   int            // how many of those are not the end of a round

	// The sizes of all the entries, and of those that count; see sizeOf.
	size, currentSize int

	// These two find the waiting calls without reading every entry.
	hasWaits []bool            // by entry, whether calls wait in it; false once it is replaced
	stepOf   map[string]string // the name of each waiting call's step, by the call's id
}

// newLedger indexes a snapshot's entries, which it does not change.
func newLedger(entries []*snapshot.Step) *ledger {
	l := &ledger{entries: slices.Clip(entries), latest: make(map[string]int, len(entries)), stepOf: map[string]string{}}
	for i := range entries {
		l.index(i)
	}
	return l
}

// find returns the entry that counts for a step, or nil.
func (l *ledger) find(name string) *snapshot.Step {
	if i, ok := l.latest[name]; ok {
		return l.entries[i]
	}
	return nil
}

// add appends an entry. Earlier snapshots share the array, and end before it.
func (l *ledger) add(entry *snapshot.Step) {
	entry.Replaces = 0
	if i, ok := l.latest[entry.Name]; ok {
		entry.Replaces = i + 1
	}
	l.entries = append(l.entries, entry)
	l.index(len(l.entries) - 1)
}

func (l *ledger) index(i int) {
	entry := l.entries[i]
	if replaced, ok := l.latest[entry.Name]; ok {
		l.hasWaits[replaced] = false
		l.currentSize -= sizeOf(l.entries[replaced])
		for _, call := range l.entries[replaced].Waits {
			delete(l.stepOf, call.ID)
		}
	} else if entry.Kind != drive.KindUntil {
		l.steps++
	}
	l.size += sizeOf(entry)
	l.currentSize += sizeOf(entry)
	l.latest[entry.Name] = i
	l.hasWaits = append(l.hasWaits, len(entry.Waits) > 0)
	for _, call := range entry.Waits {
		l.stepOf[call.ID] = entry.Name
	}
}

// current returns the entries that count.
func (l *ledger) current() []*snapshot.Step {
	current := make([]*snapshot.Step, 0, len(l.latest))
	for i, entry := range l.entries {
		if l.latest[entry.Name] == i {
			current = append(current, entry)
		}
	}
	return current
}

// compact drops the entries that no longer count, once they are the larger half.
func (l *ledger) compact() {
	if l.size > 2*l.currentSize {
		*l = *newLedger(l.current())
	}
}

// sizeOf counts an entry, and the messages and steps of its sub-agent.
func sizeOf(entry *snapshot.Step) int {
	if entry.Call == nil || entry.Call.Agent == nil {
		return 1
	}
	return 1 + sizeOfAgent(entry.Call.Agent)
}

func sizeOfAgent(agent *snapshot.Conversation) int {
	size := len(agent.Messages)
	for _, inner := range agent.Agents {
		size += sizeOfAgent(inner)
	}
	if agent.Flow != nil {
		for _, entry := range agent.Flow.Steps {
			size += sizeOf(entry)
		}
	}
	return size
}

// waiting lists waiting calls. It always includes those in the entries from the index recent on.
// Before them it puts the calls of older entries, the oldest first, until the list has reached
// the limit.
func (l *ledger) waiting(recent, limit int) []DeferredCall {
	var changed []DeferredCall
	for _, entry := range l.entries[recent:] {
		changed = append(changed, entry.Waits...)
	}
	calls := make([]DeferredCall, 0, max(len(changed), min(limit, len(l.stepOf))))
	for i := 0; i < recent && len(calls)+len(changed) < limit; i++ {
		if l.hasWaits[i] {
			calls = append(calls, l.entries[i].Waits...)
		}
	}
	return append(calls, changed...)
}
