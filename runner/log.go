package runner

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/compose/compose/snapshot"
)

// A log orders the events of a run and of its sub-agents. An event is applied
// when it is recorded, and stored by the next commit, which comes before
// anything outside the process can depend on it. So events that fall together
// share a commit.
type log struct {
	mu      sync.Mutex // also guards the state's totals
	runID   string
	state   *state
	journal Journal
	onEvent func(Event)
	ctx     context.Context         // for the journal; never done
	stop    context.CancelCauseFunc // ends the run when the log breaks

	seq     int     // of the last event that was stored
	pending []Event // recorded, and not yet stored
	opened  bool    // the first event is recorded; until then nothing is stored
	failing bool    // what is recorded from now on is stored only with the terminal event
	closed  bool    // the last commit is made; from then on nothing is recorded
	err     *Error  // why the log broke
}

// record applies events to the state, and keeps them for the next commit.
func (l *log) record(path []string, data ...EventData) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, d := range data {
		l.add(path, d)
	}
}

// add needs the lock.
func (l *log) add(path []string, data EventData) {
	if l.closed || l.err != nil {
		return
	}
	l.state.complete(path, data)
	if err := l.state.apply(path, data); err != nil {
		l.fail(Errorf(CodeLayerError, "a layer caused %w", err))
		return
	}
	l.pending = append(l.pending, l.event(path, data))
}

func (l *log) event(path []string, data EventData) Event {
	if path == nil {
		path = []string{}
	}
	return Event{RunID: l.runID, Time: time.Now().UTC(), Type: data.eventType(), Path: path, Data: data}
}

func (l *log) fail(err *Error) {
	l.err = err
	l.stop(err)
}

// open records the run's first event, ahead of any warnings from before it.
func (l *log) open(first EventData) {
	l.mu.Lock()
	defer l.mu.Unlock()
	early := slices.Clone(l.pending)
	l.pending = l.pending[:0]
	l.opened = true
	l.add(nil, first)
	l.pending = append(l.pending, early...)
}

// commit stores the recorded events, and then shows them.
func (l *log) commit() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.failing && l.err == nil {
		return nil
	}
	return l.write(nil)
}

// broken reports whether events are no longer being recorded.
func (l *log) broken() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err != nil
}

// holdUntilEnd stores what has been recorded, and nothing more before the terminal
// event. It is for a run that must fail because a screen blocked its input. That
// input is in no event, so a recovery from any later commit would go on as if the
// input had never come.
func (l *log) holdUntilEnd() {
	_ = l.commit() // a failure shows at the last commit
	l.mu.Lock()
	defer l.mu.Unlock()
	l.failing = true
}

// seal commits for the last time, with the result as the terminal event if the
// run has ended. What a tool that outlived its run records later is dropped.
func (l *log) seal(result *Result) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	var next *snapshot.Snapshot
	if result != nil {
		l.add(nil, result)
		next = result.Snapshot
	}
	l.closed = true
	return l.write(next)
}

// write needs the lock.
func (l *log) write(next *snapshot.Snapshot) error {
	if l.err != nil {
		return l.err
	}
	if !l.opened || len(l.pending) == 0 {
		return nil
	}
	events := l.pending
	l.pending = l.pending[:0]
	for i := range events {
		l.seq++
		events[i].Seq = l.seq
	}
	if err := l.store(events, next); err != nil {
		l.fail(withCode(err, CodeStoreError))
		return l.err
	}
	if l.onEvent != nil {
		for _, e := range events {
			l.onEvent(e)
		}
	}
	return nil
}

func (l *log) store(events []Event, next *snapshot.Snapshot) error {
	switch {
	case l.journal == nil:
		return nil
	case next == nil:
		return l.journal.Append(l.ctx, events)
	}
	return l.journal.Finish(l.ctx, events, next)
}

// show passes on an event that is not stored.
func (l *log) show(path []string, data EventData) {
	if l.onEvent == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.onEvent(l.event(path, data))
	}
}
