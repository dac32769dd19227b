package server

import (
	"slices"
	"sync"
	"time"

	"github.com/compose/compose/runner"
)

// pollEvery is how often a follower asks the store, in case news was lost.
const pollEvery = 2 * time.Second

// maxUnread is how much news waits for a follower. One that falls further
// behind loses deltas, and gets the rest from the store.
const maxUnread = 256

// News says how far a run has come.
type news struct {
	Run string `json:"run"`
	Seq int    `json:"seq,omitempty"` // of the latest stored event
	End bool   `json:"end,omitempty"`
	// Event is that event or a delta that follows it, if it is at hand.
	Event *runner.Event `json:"event,omitempty"`
}

func newsOf(e runner.Event, seq int) news {
	return news{Run: e.RunID, Seq: seq, End: e.Terminal(), Event: &e}
}

// A hub passes news from runs to their followers, and never waits for one.
type hub struct {
	relay *relay // nil on a single node

	mu        sync.Mutex
	followers map[string][]*follower // by run
}

// A follower is one request that waits for a run.
type follower struct {
	run    string
	stream bool // it wants more than the end
	wake   chan struct{}
	unread []news // under the hub's lock
}

func (h *hub) follow(run string, stream bool) *follower {
	f := &follower{run: run, stream: stream, wake: make(chan struct{}, 1)}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.followers == nil {
		h.followers = map[string][]*follower{}
	}
	h.followers[run] = append(h.followers[run], f)
	return f
}

func (h *hub) leave(f *follower) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if rest := slices.DeleteFunc(h.followers[f.run], func(other *follower) bool { return other == f }); len(rest) > 0 {
		h.followers[f.run] = rest
	} else {
		delete(h.followers, f.run)
	}
}

// publish takes the news of a run on this node.
func (h *hub) publish(item news) {
	if h.deliver(item); h.relay != nil {
		h.relay.publish(item)
	}
}

func (h *hub) deliver(item news) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, f := range h.followers[item.Run] {
		switch {
		case f.stream && len(f.unread) < maxUnread:
			f.unread = append(f.unread, item)
		case f.stream:
			f.unread[maxUnread-1] = news{Run: item.Run, Seq: item.Seq}
		case !item.End:
			continue
		}
		select {
		case f.wake <- struct{}{}:
		default:
		}
	}
}

func (h *hub) take(f *follower) (unread []news) {
	h.mu.Lock()
	defer h.mu.Unlock()
	unread, f.unread = f.unread, nil
	return unread
}
