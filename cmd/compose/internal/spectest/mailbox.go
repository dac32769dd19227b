package spectest

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

// A caseMailbox is the [runner.Mailbox] and the clock of one case. Messages come and time
// passes only between its runs. A message's id is one more than the index of its action.
type caseMailbox struct {
	mu          sync.Mutex
	now         time.Time
	undelivered []runner.Message
	dropped     []*runner.MessageDropped
}

func (in *caseMailbox) time() time.Time {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.now
}

func (in *caseMailbox) setTime(now time.Time) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.now = now
}

// post adds the message of the action with this index.
func (in *caseMailbox) post(index int, m runner.Message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	m.ID = index + 1
	m.Arrived = in.now
	in.undelivered = append(in.undelivered, m)
}

func (in *caseMailbox) isEmpty() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.undelivered) == 0
}

func (in *caseMailbox) Messages(_ context.Context, after int) ([]runner.Message, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(in.undelivered), func(m runner.Message) bool { return m.ID <= after }), nil
}

func (in *caseMailbox) Changed() <-chan struct{} { return nil }

func (in *caseMailbox) Sync(context.Context) (time.Time, error) { return in.time(), nil }

// follow removes the message that an event takes, if it takes one.
func (in *caseMailbox) follow(e runner.Event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch data := e.Data.(type) {
	case *runner.MessageDelivered:
		in.remove(data.MessageID)
	case *runner.MessageDropped:
		in.remove(data.MessageID)
		in.dropped = append(in.dropped, data)
	}
}

// remove needs the lock.
func (in *caseMailbox) remove(id int) {
	in.undelivered = slices.DeleteFunc(in.undelivered, func(m runner.Message) bool { return m.ID == id })
}

// untaken reports the messages that have had no effect, once the case's runs are over.
// It is given the names of the signals that calls have waited for.
func (in *caseMailbox) untaken(awaited []string) failures {
	var f failures
	for _, m := range in.dropped {
		if m.Kind == runner.MessageSignal { // a guardrail that blocks a prompt fails the run
			f.add("then[%d]: the signal %q was dropped: %s", m.MessageID-1, m.Signal, m.Reason)
		}
	}
	awaited = slices.Compact(slices.Sorted(slices.Values(awaited)))
	for _, m := range in.undelivered {
		switch {
		case m.Kind != runner.MessageSignal:
			f.add("then[%d]: the prompt is still undelivered, since the session has not finished with the one before", m.ID-1)
		case slices.Contains(awaited, m.Signal):
			f.add("then[%d]: nothing took the signal %q, since each wait for it had ended", m.ID-1, m.Signal)
		default:
			f.add("then[%d]: nothing waited for the signal %q%s", m.ID-1, m.Signal, text.Hint(m.Signal, awaited))
		}
	}
	return f
}
