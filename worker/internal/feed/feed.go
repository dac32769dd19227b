// Package feed passes the progress of runs to those who follow them.
//
// An update may be lost, so subscribers also poll the store. Updates make them
// faster, and bring them the events that are never stored, such as deltas.
package feed

import (
	"slices"
	"sync"
	"time"

	"github.com/compose/compose/runner"
)

// RequestInterval is the longest time between two calls of [Relay.Request] for a run.
const RequestInterval = 2 * time.Second

// maxUnread is how many updates wait for a subscriber. One that falls further
// behind loses deltas, and reads the other events from the store.
const maxUnread = 256

// An Update says how far a run has come. Nodes send it to each other as JSON,
// also while they have different versions of the program.
type Update struct {
	Run string `json:"run"`
	// Seq is that of the run's latest stored event.
	Seq int `json:"seq,omitempty"`
	// End says that this event is the run's last.
	End bool `json:"end,omitempty"`
	// Event is that stored event, or a live event that follows it, or nil.
	Event *runner.Event `json:"event,omitempty"`
}

// A Relay carries updates between the hubs of a cluster's nodes. Its methods
// are called concurrently, and must not block.
type Relay interface {
	// Send offers the other nodes an update of a run that executes on this one.
	Send(Update)
	// Request asks the other nodes for the updates of a run. It must be repeated
	// every [RequestInterval] for as long as they are wanted.
	Request(run string)
}

// A Hub passes updates to subscribers, and never waits for one. Its zero value
// is ready for use.
type Hub struct {
	// Relay is nil outside a cluster. It is set before the hub is used.
	Relay Relay

	mu            sync.Mutex
	subscriptions map[string][]*Subscription // by run
}

// Interest is which of a run's updates a subscriber wants.
type Interest int

// The interests.
const (
	EndOnly Interest = iota
	Everything
)

// A Subscription collects the updates of one run.
type Subscription struct {
	// Ready receives a value when an update of interest has arrived.
	Ready chan struct{}

	hub      *Hub
	run      string
	interest Interest
	unread   []Update // guarded by hub.mu
}

// Subscribe starts to collect a run's updates. The caller closes the subscription.
func (h *Hub) Subscribe(run string, interest Interest) *Subscription {
	s := &Subscription{Ready: make(chan struct{}, 1), hub: h, run: run, interest: interest}

	h.mu.Lock()
	defer h.mu.Unlock()
	if h.subscriptions == nil {
		h.subscriptions = map[string][]*Subscription{}
	}
	h.subscriptions[run] = append(h.subscriptions[run], s)
	return s
}

// Publish passes an update to the subscribers of every node.
func (h *Hub) Publish(update Update) {
	h.Deliver(update)
	if h.Relay != nil {
		h.Relay.Send(update)
	}
}

// Deliver passes an update to the subscribers of this node.
func (h *Hub) Deliver(update Update) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, s := range h.subscriptions[update.Run] {
		s.add(update)
	}
}

func (s *Subscription) add(update Update) {
	if s.interest == EndOnly && !update.End {
		return
	}
	if len(s.unread) < maxUnread {
		s.unread = append(s.unread, update)
	} else {
		// The subscriber still learns how far it has to read the store.
		s.unread[maxUnread-1] = Update{Run: update.Run, Seq: update.Seq}
	}
	select {
	case s.Ready <- struct{}{}:
	default: // it has been told already
	}
}

// Take removes and returns the updates that have arrived, the oldest first.
func (s *Subscription) Take() []Update {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()

	unread := s.unread
	s.unread = nil
	return unread
}

// Close ends the subscription.
func (s *Subscription) Close() {
	h := s.hub
	h.mu.Lock()
	defer h.mu.Unlock()

	others := slices.DeleteFunc(h.subscriptions[s.run], func(other *Subscription) bool { return other == s })
	if len(others) == 0 {
		delete(h.subscriptions, s.run)
		return
	}
	h.subscriptions[s.run] = others
}
