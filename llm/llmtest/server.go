// Package llmtest serves a stand-in for a model provider on loopback.
//
// The server speaks the chat completions, Responses and Messages APIs. It
// answers from a script or a function, streams when it is asked
// to, and records what it was sent. Like a real provider, it refuses with
// status 400 a request whose calls and results do not pair up, whose system
// message is not the first, or whose tools are badly named.
//
// It also refuses what a particular provider's model does, in that provider's
// words: settings, levels of reasoning, a forced call, schemas, output formats,
// images, PDFs, and thinking that is sent back after an earlier message has
// changed. It takes the provider from the first of these that tells:
//
//   - [Server.Imitate];
//   - the request's Host header, when a client dials the server in place of the
//     provider's own address;
//   - the model's name, for GPT-5 and later and for Claude 4.5 and later.
//
// As OpenAI, it refuses summaries of reasoning to a request with the header
// "OpenAI-Organization: unverified". As Gemini, it reports the code of a
// [Fail] with status 429 as the id of a quota.
package llmtest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidwall/gjson"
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
	provider string
	model    string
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
	s.server = httptest.NewServer(http.HandlerFunc(s.serve))
	s.Host = s.server.URL
	s.URL = s.server.URL + "/v1"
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

// Imitate makes the server refuse what a provider's model refuses, whatever
// address and name a request has. The provider is named as in a spec. If model
// is empty, the name in each request counts.
func (s *Server) Imitate(provider, model string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.provider = provider
	s.model = model
}

// Requests returns the requests so far, refused ones included.
func (s *Server) Requests() []*Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// A dialect is one provider's wire format.
type dialect interface {
	// parse fills in r from its Body, and fails if the body breaks the format's rules.
	parse(r *Request) error
	// whole returns the body of an answer that is not streamed.
	whole(r *exchange, reply Reply) any
	// stream sends the answer, but not its end if the reply is unfinished.
	stream(r *exchange, reply Reply, send func(event string, data any))
	// failure returns the body of an error.
	failure(r *refusal) any
}

var dialects = map[string]dialect{
	"/chat/completions": chat{},
	"/responses":        responses{},
	"/messages":         messages{},
}

type object = map[string]any

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	x := &exchange{Request: &Request{Header: r.Header, Body: body}, body: gjson.ParseBytes(body)}
	x.host, x.dialect = s.route(r)
	if x.dialect == nil {
		http.NotFound(w, r)
		return
	}
	if r.Method != http.MethodPost {
		http.Error(w, "Method Not Allowed", http.StatusMethodNotAllowed)
		return
	}
	refused := s.validate(x)
	if refused != nil {
		x.Refused = refused.message
		s.record(x.Request)
		writeJSON(w, refused.status, x.failure(refused))
		return
	}
	serial := s.record(x.Request)
	s.send(w, r, x, s.answer(x.Request).complete(x.Request, serial))
}

// route returns the host that a request is meant for, and the dialect of its
// path, which is nil if the host has no such path.
func (s *Server) route(r *http.Request) (host, dialect) {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := hostAt(r.Host)
	if s.provider != "" {
		h = hostNamed(s.provider)
	}
	for ending, d := range dialects {
		prefix, found := strings.CutSuffix(r.URL.Path, ending)
		if found && h.serves(prefix) {
			return h, d
		}
	}
	return h, nil
}

// validate reads a request, and returns its refusal or nil.
func (s *Server) validate(x *exchange) *refusal {
	s.mu.Lock()
	window := s.window
	model := s.model
	s.mu.Unlock()

	err := x.dialect.parse(x.Request)
	if err == nil {
		err = x.check()
	}
	x.count()
	if err != nil {
		return Fail(http.StatusBadRequest, "invalid_request_error", err.Error()).refusal()
	}
	x.identify(model)
	total := x.Tokens + x.MaxTokens
	if window > 0 && total > window {
		return Fail(http.StatusBadRequest, "context_length_exceeded", fmt.Sprintf(
			"This model's maximum context length is %d tokens. However, you requested %d tokens (%d in the messages, %d in the completion).",
			window, total, x.Tokens, x.MaxTokens)).refusal()
	}
	if refused := inputLimit(x); refused != nil {
		return refused
	}
	return x.apply(x.host.rules...)
}

// record keeps a request and returns its number.
func (s *Server) record(req *Request) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests = append(s.requests, req)
	return len(s.requests)
}

func (s *Server) send(w http.ResponseWriter, r *http.Request, x *exchange, reply Reply) {
	if reply.Delay > 0 && !s.wait(r, time.After(reply.Delay)) {
		return
	}
	switch {
	case reply.Status != 0:
		if reply.RetryAfter > 0 {
			w.Header().Set("Retry-After", strconv.FormatFloat(reply.RetryAfter.Seconds(), 'f', -1, 64))
		}
		writeJSON(w, reply.Status, x.failure(reply.refusal()))
		return
	case x.Stream:
		w.Header().Set("Content-Type", "text/event-stream")
		x.dialect.stream(x, reply, func(event string, data any) { writeEvent(w, event, data) })
	case !reply.unfinished():
		writeJSON(w, http.StatusOK, x.dialect.whole(x, reply))
	}
	if reply.Hang {
		s.wait(r, nil)
	}
	if reply.unfinished() {
		panic(http.ErrAbortHandler)
	}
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
