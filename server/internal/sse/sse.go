// Package sse writes server-sent events, with comments between them that keep the
// connection open.
package sse

import (
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"
)

// pingInterval is how often a stream gets a comment. Proxies close a silent connection.
const pingInterval = 15 * time.Second

// An Event is one message of a stream. No field may hold a line break.
type Event struct {
	ID   string // optional
	Type string // optional
	Data []byte
}

// A Stream is a response that consists of events.
type Stream struct {
	mu   sync.Mutex // a ping comes from a timer's goroutine
	w    http.ResponseWriter
	ping *time.Timer // nil once the stream is closed
}

// Start sends the headers. The caller closes the stream before its handler returns.
func Start(w http.ResponseWriter) *Stream {
	w.Header().Set("Content-Type", "text/event-stream")
	w.Header().Set("X-Accel-Buffering", "no")
	w.WriteHeader(http.StatusOK)

	s := &Stream{w: w}
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.flush() // if the client has gone, so has the request's context
	s.ping = time.AfterFunc(pingInterval, s.sendPing)
	return s
}

// Send writes an event and flushes it.
func (s *Stream) Send(event Event) error {
	head := ""
	if event.ID != "" {
		head += "id: " + event.ID + "\n"
	}
	if event.Type != "" {
		head += "event: " + event.Type + "\n"
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := fmt.Fprintf(s.w, "%sdata: %s\n\n", head, event.Data); err != nil {
		return err
	}
	return s.flush()
}

func (s *Stream) sendPing() {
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

func (s *Stream) flush() error {
	err := http.NewResponseController(s.w).Flush()
	if errors.Is(err, http.ErrNotSupported) { // behind such middleware the events come late, but they come
		return nil
	}
	return err
}

// Close stops the comments. Nothing is written once it has returned.
func (s *Stream) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ping.Stop()
	s.ping = nil
}
