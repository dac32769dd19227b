package server

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

// pingInterval is how often a stream gets a comment. Proxies close a silent connection.
const pingInterval = 15 * time.Second

type eventPage struct {
	Events []runner.Event `json:"events"`
	Next   int            `json:"next_after"`
	Done   bool           `json:"done"`
}

// getEvents answers with a page of a run's events, or with a stream of them.
func (c *caller) getEvents(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	after := q.number("after", 0, 0, math.MaxInt32)
	limit := q.number("limit", 200, 1, 1000)
	if err := q.check(); err != nil {
		return err
	}
	if id := r.Header.Get("Last-Event-ID"); id != "" {
		seq, err := strconv.ParseUint(id, 10, 31)
		if err != nil {
			return invalid("Last-Event-ID must be the seq of an event")
		}
		after = int(seq)
	}
	run, err := c.worker.Find(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}

	nothingLeft := !run.Ended.IsZero() && after >= run.Events
	wantsStream := strings.Contains(r.Header.Get("Accept"), "text/event-stream") && r.Method == http.MethodGet
	if wantsStream && nothingLeft {
		w.WriteHeader(http.StatusNoContent) // which stops an EventSource from reconnecting
		return nil
	}
	if wantsStream {
		c.streamEvents(r.Context(), w, run, min(after, run.Events))
		return nil
	}

	events, err := c.host.EventPage(r.Context(), run.ID, after, limit)
	if err != nil {
		return err
	}
	page := eventPage{Events: events, Next: after, Done: nothingLeft}
	if len(events) > 0 {
		last := events[len(events)-1]
		page.Next = last.Seq
		page.Done = last.Terminal()
	}
	return reply(w, http.StatusOK, page)
}

// streamEvents sends a run's events as server-sent events. On any error it just
// ends the stream: the client reconnects, to any node, with its Last-Event-ID.
func (c *caller) streamEvents(ctx context.Context, w http.ResponseWriter, run *session.Run, after int) {
	c.metrics.streams.Inc()
	defer c.metrics.streams.Dec()

	stream := startStream(w)
	defer stream.close()
	for event, err := range c.worker.Follow(ctx, run.ID, after) {
		if err != nil {
			return
		}
		if err := stream.send(event); err != nil {
			return
		}
	}
}

// An eventStream writes server-sent events, and pings between them.
type eventStream struct {
	mu   sync.Mutex // a ping comes from a timer's goroutine
	w    http.ResponseWriter
	ping *time.Timer // nil once the stream is closed
}

// startStream sends the headers. The caller closes the stream before its handler returns.
func startStream(w http.ResponseWriter) *eventStream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	w.WriteHeader(http.StatusOK)

	s := &eventStream{w: w}
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.flush() // if the client has gone, so has the request's context
	s.ping = time.AfterFunc(pingInterval, s.sendPing)
	return s
}

func (s *eventStream) send(event runner.Event) error {
	data, err := schema.Encode(event)
	if err != nil {
		return err
	}
	id := ""
	if event.Seq > 0 { // a client can go on only from a stored event
		id = "id: " + strconv.Itoa(event.Seq) + "\n"
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := fmt.Fprintf(s.w, "%sevent: %s\ndata: %s\n\n", id, event.Type, data); err != nil {
		return err
	}
	return s.flush()
}

func (s *eventStream) sendPing() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ping == nil {
		return
	}
	// A write that fails ends the request's context, and with it the stream.
	_, _ = fmt.Fprint(s.w, ":\n\n")
	_ = s.flush()
	s.ping.Reset(pingInterval)
}

func (s *eventStream) flush() error {
	err := http.NewResponseController(s.w).Flush()
	if errors.Is(err, http.ErrNotSupported) { // behind such middleware the events come late, but they come
		return nil
	}
	return err
}

func (s *eventStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ping.Stop()
	s.ping = nil
}
