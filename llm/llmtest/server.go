// Package llmtest serves a stand-in for a model provider on loopback.
//
// The server speaks the chat completions, Responses and Messages APIs. It
// answers from a script or a function, streams when it is asked
// to, and records what it was sent. Like a real provider, it refuses with
// status 400 a request whose calls and results do not pair up, whose system
// message is not the first, or whose tools are badly named.
package llmtest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"
)

// A Server is a running stand-in for a provider.
type Server struct {
	// URL is the base_url for the providers "openai" and "openai-responses".
	// It ends in /v1.
	URL string
	// Host is the base_url for the provider "anthropic": URL without /v1.
	Host string

	server *httptest.Server
	answer func(*Request) Reply
	closed chan struct{}
	once   sync.Once

	mu       sync.Mutex
	window   int
	requests []*Request
}

// Serve starts a server that gives the replies in order, one a request, and
// closes it when the test ends.
func Serve(t testing.TB, replies ...Reply) *Server {
	return ServeFunc(t, Script(replies...))
}

// ServeFunc is like [Serve], but calls answer for each request that it
// accepts. Calls may be concurrent.
func ServeFunc(t testing.TB, answer func(*Request) Reply) *Server {
	s := NewServer(answer)
	t.Cleanup(s.Close)
	return s
}

// NewServer is [ServeFunc] outside a test. The caller closes the server.
func NewServer(answer func(*Request) Reply) *Server {
	s := &Server{answer: answer, closed: make(chan struct{})}
	mux := http.NewServeMux()
	for path, d := range dialects {
		mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) { s.serve(d, w, r) })
	}
	s.server = httptest.NewServer(mux)
	s.Host, s.URL = s.server.URL, s.server.URL+"/v1"
	return s
}

// Close stops the server, and ends the replies that hang.
func (s *Server) Close() {
	s.once.Do(func() {
		close(s.closed)
		s.server.Close()
	})
}

// SetContextWindow makes the server refuse, as an overflow, each request
// whose [Request.Tokens] and [Request.MaxTokens] add up to more than tokens.
func (s *Server) SetContextWindow(tokens int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.window = tokens
}

// Requests returns the requests so far, refused ones included.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// A dialect is one provider's wire format.
type dialect interface {
	parse(r *Request) error
	whole(r *Request, reply Reply) any
	// stream sends the answer, but not its end if the reply is unfinished.
	stream(r *Request, reply Reply, send func(event string, data any))
	failure(reply Reply) any
}

var dialects = map[string]dialect{
	"/v1/chat/completions": chat{},
	"/v1/responses":        responses{},
	"/v1/messages":         messages{},
}

type object = map[string]any

func (s *Server) serve(d dialect, w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	req := &Request{Header: r.Header, Body: body}
	serial, reply := s.admit(d, req)
	if req.Refused == "" {
		reply = s.answer(req).complete(req, serial)
	}
	if reply.Delay > 0 && !s.wait(r, time.After(reply.Delay)) {
		return
	}
	switch {
	case reply.Status != 0:
		if reply.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.FormatFloat(reply.RetryAfter.Seconds(), 'f', -1, 64))
		}
		writeJSON(w, reply.Status, d.failure(reply))
		return
	case req.Stream:
		w.Header().Set("Content-Type", "text/event-stream")
		d.stream(req, reply, func(event string, data any) { writeEvent(w, event, data) })
	case !reply.unfinished():
		writeJSON(w, http.StatusOK, d.whole(req, reply))
	}
	if reply.Hang {
		s.wait(r, nil)
	}
	if reply.unfinished() {
		panic(http.ErrAbortHandler)
	}
}

// admit records a request and returns its number, and the reply if it is
// refused.
func (s *Server) admit(d dialect, req *Request) (serial int, refusal Reply) {
	err := d.parse(req)
	if err == nil {
		err = req.check()
	}
	req.count()
	s.mu.Lock()
	defer s.mu.Unlock()
	switch total := req.Tokens + req.MaxTokens; {
	case err != nil:
		refusal = Fail(http.StatusBadRequest, "invalid_request_error", err.Error())
	case s.window > 0 && total > s.window:
		refusal = Fail(http.StatusBadRequest, "context_length_exceeded", fmt.Sprintf(
			"This model's maximum context length is %d tokens. However, you requested %d tokens (%d in the messages, %d in the completion).",
			s.window, total, req.Tokens, req.MaxTokens))
	}
	req.Refused = refusal.Error
	s.requests = append(s.requests, req)
	return len(s.requests), refusal
}

// wait reports whether the time came while the client was still there.
func (s *Server) wait(r *http.Request, until <-chan time.Time) bool {
	select {
	case <-until:
		return true
	case <-r.Context().Done():
	case <-s.closed:
	}
	return false
}

func writeJSON(w http.ResponseWriter, status int, v any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(v)
}

// writeEvent sends a string as it is and anything else as JSON.
func writeEvent(w http.ResponseWriter, event string, data any) {
	if event != "" {
		fmt.Fprintf(w, "event: %s\n", event)
	}
	if _, ok := data.(string); !ok {
		data, _ = json.Marshal(data)
	}
	fmt.Fprintf(w, "data: %s\n\n", data)
	_ = http.NewResponseController(w).Flush()
}
