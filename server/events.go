package server

import (
	"context"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/server/internal/sse"
	"github.com/compose/compose/session"
)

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

	stream := sse.Start(w)
	defer stream.Close()
	for event, err := range c.worker.Follow(ctx, run.ID, after) {
		if err != nil {
			return
		}
		if err := sendEvent(stream, event); err != nil {
			return
		}
	}
}

func sendEvent(stream *sse.Stream, event runner.Event) error {
	data, err := schema.Encode(event)
	if err != nil {
		return err
	}
	id := ""
	if event.Seq > 0 { // a client can go on only from a stored event
		id = strconv.Itoa(event.Seq)
	}
	return stream.Send(sse.Event{ID: id, Type: string(event.Type), Data: data})
}
