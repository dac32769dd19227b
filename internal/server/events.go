package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/session"
)

const (
	streamPage = 64               // the most events that a stream reads from the store at once
	pingEvery  = 15 * time.Second // proxies close a silent connection
)

func (n *node) getEvents(w http.ResponseWriter, r *http.Request) error {
	q := queryOf(r)
	after, limit := q.number("after", 0, 0, math.MaxInt32), q.number("limit", 200, 1, 1000)
	if err := q.done(); err != nil {
		return err
	}
	if id := r.Header.Get("Last-Event-ID"); id != "" {
		seq, err := strconv.ParseUint(id, 10, 31)
		if err != nil {
			return invalid("Last-Event-ID must be the seq of an event")
		}
		after = int(seq)
	}
	run, err := findBrief(r.Context(), n.host, r.PathValue("id"))
	if err != nil {
		return err
	}
	if strings.Contains(r.Header.Get("Accept"), "text/event-stream") && r.Method == http.MethodGet {
		n.stream(r.Context(), w, run, min(after, run.Events))
		return nil
	}
	events, err := n.host.EventPage(r.Context(), run.ID, after, limit)
	if err != nil {
		return err
	}
	done := !run.Ended.IsZero() && after >= run.Events
	if len(events) > 0 {
		last := events[len(events)-1]
		after = last.Seq
		done = last.Terminal()
	}
	return reply(w, http.StatusOK, struct {
		Events []runner.Event `json:"events"`
		Next   int            `json:"next_after"`
		Done   bool           `json:"done"`
	}{events, after, done})
}

// A stream writes a run's events to one client. News only saves it from asking
// the store, and the seq of the last event written decides what comes next.
type stream struct {
	ctx  context.Context
	host *session.Host
	w    io.Writer
	run  string
	seq  int
}

var errEnded = errors.New("the run has ended")

func (n *node) stream(ctx context.Context, w http.ResponseWriter, run *session.Run, after int) {
	if !run.Ended.IsZero() && after == run.Events {
		w.WriteHeader(http.StatusNoContent) // which stops an EventSource from reconnecting
		return
	}
	f := n.hub.follow(run.ID, true)
	defer n.hub.leave(f)
	n.metrics.streams.Add(1)
	defer n.metrics.streams.Add(-1)
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	w.WriteHeader(http.StatusOK)

	s, flush := &stream{ctx, n.host, w, run.ID, after}, http.NewResponseController(w).Flush
	// The first polls come soon: another node takes a moment to hear that it is followed.
	poll, interval := time.NewTimer(0), pollEvery/16
	ping := time.NewTicker(pingEvery)
	defer ping.Stop()
	for err := error(nil); err == nil; err = errors.Join(err, flush()) {
		select {
		case <-f.wake:
			err = s.relate(n.hub.take(f))
		case <-poll.C:
			if n.hub.relay != nil {
				n.hub.relay.ask(run.ID)
			} else {
				interval = pollEvery
			}
			err = s.poll(n.hub.take(f))
			poll.Reset(interval)
			interval = min(4*interval, pollEvery)
		case <-ping.C:
			_, err = io.WriteString(w, ":\n\n")
		case <-n.drained:
			_ = s.relate(n.hub.take(f)) // the client goes on elsewhere from where this gets to
			return
		case <-ctx.Done():
			return
		}
	}
}

func (s *stream) poll(unread []news) error {
	if err := s.relate(unread); err != nil {
		return err
	}
	run, err := findBrief(s.ctx, s.host, s.run)
	if err != nil {
		return err
	}
	return s.catchUp(run.Events)
}

func (s *stream) relate(unread []news) error {
	for _, item := range unread {
		e, before := item.Event, item.Seq
		if e != nil && e.Seq > 0 {
			before--
		}
		if err := s.catchUp(before); err != nil {
			return err
		}
		if e != nil && s.seq == before {
			if err := s.write(e); err != nil {
				return err
			}
		}
	}
	return nil
}

// catchUp writes the stored events up to seq.
func (s *stream) catchUp(seq int) error {
	for s.seq < seq {
		events, err := s.host.EventPage(s.ctx, s.run, s.seq, min(seq-s.seq, streamPage))
		if err == nil && len(events) == 0 { // it was pruned
			return errEnded
		}
		for i := 0; i < len(events) && err == nil; i++ {
			err = s.write(&events[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *stream) write(e *runner.Event) error {
	data, err := schema.Encode(e)
	if err == nil && e.Seq > 0 {
		s.seq = e.Seq
		_, err = fmt.Fprintf(s.w, "id: %d\n", e.Seq)
	}
	if err == nil {
		_, err = fmt.Fprintf(s.w, "event: %s\ndata: %s\n\n", e.Type, data)
	}
	if err == nil && e.Terminal() {
		return errEnded
	}
	return err
}
