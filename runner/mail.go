package runner

import (
	"slices"
	"sync"
	"time"

	"github.com/compose/compose/snapshot"
)

// A run reads its mailbox into a list of undelivered messages, and pairs those with the calls that
// wait. An arrival is such a pair, or a waiting call whose time is up.
//
// A conversation's state is changed only by the goroutine that drives it. So each
// conversation takes the arrivals for its own calls, and for those of its sub-agents that
// are not running. A sub-agent that is running takes its own.

// The mail is what a run has read of its mailbox.
type mail struct {
	reading sync.Mutex // held while the mailbox is read

	// These are under the log's lock.
	undelivered []*Message // the oldest first
	latest      int        // the id of the last message that was read
	complete    time.Time  // see [Mailbox.Sync]
}

// An arrival is a message for a waiting call, or the time at which its wait ends.
type arrival struct {
	message *Message     // nil for a time
	wait    *indexedWait // nil for an answer to a call that no longer waits
}

// readMail adds the mailbox's new messages to the undelivered ones. With sync it first calls
// [Mailbox.Sync], and so learns a time before which no message can be missing. That is needed
// before a call may expire.
func (r *run) readMail(sync bool) (err error) {
	mailbox := r.req.Mailbox
	if mailbox == nil {
		return nil
	}
	r.mail.reading.Lock()
	defer r.mail.reading.Unlock()
	complete := r.mail.complete
	if sync {
		complete, err = mailbox.Sync(r.ctx)
	}
	if err != nil {
		return withCode(err, CodeStoreError)
	}
	messages, err := mailbox.Messages(r.ctx, r.mail.latest)
	if err != nil {
		return withCode(err, CodeStoreError)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.mail.complete = complete
	for _, m := range messages {
		r.mail.undelivered = append(r.mail.undelivered, &m)
		r.mail.latest = m.ID
	}
	return nil
}

// take removes a message from the undelivered ones. It records its fate, which says whether it
// was delivered or dropped, together with the events that it leads to.
func (r *run) take(m *Message, fate EventData, path []string, events ...EventData) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if i := slices.Index(r.mail.undelivered, m); i == 0 {
		r.mail.undelivered = r.mail.undelivered[1:]
	} else if i > 0 {
		r.mail.undelivered = slices.Delete(r.mail.undelivered, i, i+1)
	}
	if m.ID > 0 { // else it is an answer from OnIdle, and was in no mailbox
		r.add(nil, fate)
	}
	for _, warning := range m.Warnings {
		r.add(nil, &Warning{Message: r.clean(warning)})
	}
	for _, e := range events {
		r.add(path, e)
	}
}

// drop takes a message that can have no effect.
func (r *run) drop(m *Message, reason string) {
	reason = r.clean(reason)
	if m.ID == 0 {
		r.take(m, nil, nil, &Warning{Message: "an answer is not used: " + reason})
		return
	}
	r.take(m, &MessageDropped{MessageDelivered: *m.delivered(m.callID()), Reason: reason}, nil)
}

// undelivered returns the undelivered messages that pass a test.
func (r *run) undelivered(test func(*Message) bool) []*Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	var found []*Message
	for _, m := range r.mail.undelivered {
		if test(m) {
			found = append(found, m)
		}
	}
	return found
}

const flowHasEnded = "the flow ended, and no step had waited for it"

// dropSignals drops the undelivered signals that pass a test.
func (r *run) dropSignals(test func(*Message) bool, reason string) {
	isLeft := func(m *Message) bool { return m.Kind == MessageSignal && test(m) }
	for _, m := range r.undelivered(isLeft) {
		r.drop(m, reason)
	}
}

// owns reports whether the conversation is the one to take the arrivals for a path.
func (c *conversation) owns(path []string) bool {
	depth := len(c.path)
	if len(path) < depth || !slices.Equal(path[:depth], c.path) {
		return false
	}
	return len(path) == depth || !c.busy[path[depth]]
}

// isResponsibleFor reports whether the conversation is to take the arrivals for a wait now. It needs the lock.
//
// A run that is cancelled, or has used up its turns, leaves those of the background to the next:
// the model could not be told of their outcomes.
func (c *conversation) isResponsibleFor(w *indexedWait) bool {
	if !w.Background || c.parent != nil {
		return c.owns(w.Path)
	}
	select {
	case <-c.run.stopped:
		return false
	default:
		return c.modelCalls == 0 || c.overspent(0) == nil
	}
}

// A pairing is what a conversation saw when it last tried to pair messages with waits and found no
// pair: the id of the latest message, how many were undelivered, and how many waits had been
// added. While these stay the same, it need not try again. A latest of -1 matches nothing, and
// so forces another try.
type pairing struct{ latest, undelivered, waits int }

// arrivals returns what the conversation can take now: the messages in the order in
// which they came, and then the times. It changes nothing but what it has seen.
func (c *conversation) arrivals() []arrival {
	r := c.run
	r.mu.Lock()
	defer r.mu.Unlock()
	var found []arrival
	current := pairing{r.mail.latest, len(r.mail.undelivered), r.root.waits.added}
	if current != c.seen {
		found = c.pairMessages()
	}
	if len(found) > 0 {
		return found
	}
	c.seen = current
	if len(r.root.waits.byTime) == 0 || r.hasNoSpec {
		return nil
	}
	for w := range r.root.waits.dueBy(r.now()) {
		if c.isResponsibleFor(w) && r.hasEnded(w) {
			found = append(found, arrival{wait: w})
		}
	}
	return found
}

// pairMessages returns the answers and signals that the conversation can take, each with the
// wait that it ends. It needs the lock.
func (c *conversation) pairMessages() []arrival {
	index := &c.run.root.waits
	var found []arrival
	var free map[string][]*indexedWait // the waits for each signal that no earlier one has ended
	for _, m := range c.run.mail.undelivered {
		var w *indexedWait
		switch m.Kind {
		case MessageAnswer:
			w = index.byID[m.callID()]
			if w == nil || !w.Since.Equal(m.Since) {
				if c.parent == nil {
					found = append(found, arrival{message: m})
				}
				continue
			}
		case MessageSignal:
			waits, known := free[m.Signal]
			if !known {
				waits = index.bySignal[m.Signal]
			}
			i := slices.IndexFunc(waits, func(w *indexedWait) bool { return !w.ended && !expiredBy(&w.DeferredCall, m.Arrived) })
			if i >= 0 {
				w = waits[i]
				free = with(free, m.Signal, waits[i+1:])
			}
		}
		if w != nil && c.isResponsibleFor(w) && (!c.run.hasNoSpec || m.Answers.OnlyDeniesOrFails()) {
			found = append(found, arrival{message: m, wait: w})
		}
	}
	return found
}

// expiredBy reports whether a call's time was up at a moment.
func expiredBy(waits *DeferredCall, moment time.Time) bool {
	return !waits.ExpiresAt.IsZero() && !moment.Before(waits.ExpiresAt)
}

// hasEnded reports whether a wait whose time is up is over: no message for it can still
// be on its way. It needs the lock.
func (r *run) hasEnded(w *indexedWait) bool {
	if r.req.Mailbox == nil || w.Kind == snapshot.KindTime {
		return r.clockRuns(&w.DeferredCall)
	}
	return expiredBy(&w.DeferredCall, r.mail.complete)
}

// nextEnd returns the first of the conversation's waits that will end by itself, or nil.
func (c *conversation) nextEnd() *indexedWait {
	r := c.run
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range r.root.waits.byTime {
		if !w.ended && c.isResponsibleFor(w) && r.clockRuns(&w.DeferredCall) {
			return w
		}
	}
	return nil
}

// pollArrivals reads the mailbox, and returns the conversation's arrivals.
func (c *conversation) pollArrivals() ([]arrival, error) {
	r := c.run
	if r.req.Mailbox == nil {
		return c.arrivals(), nil
	}
	c.changed = r.req.Mailbox.Changed() // before the reading, so that no message is missed
	next := c.nextEnd()
	mayExpire := next != nil && next.Kind != snapshot.KindTime && expiredBy(&next.DeferredCall, r.now())
	if err := r.readMail(mayExpire); err != nil {
		return nil, err
	}
	return c.arrivals(), nil
}

// minAlarm keeps a run from spinning while its mailbox's clock is behind its own.
const minAlarm = 5 * time.Millisecond

// alarm returns a channel for the time at which the next of the conversation's waits
// ends. It is nil if none does.
func (c *conversation) alarm() <-chan time.Time {
	next := c.nextEnd()
	if next == nil {
		return nil
	}
	left := next.ExpiresAt.Sub(c.run.now())
	return time.After(max(left, minAlarm, min(-left, time.Second)))
}
