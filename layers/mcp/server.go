package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

var errNotStarted = errors.New("the MCP server did not start")

// A location is where a server is: a program to run, or an address.
type location interface {
	// key is the same for locations that can share a connection.
	key() string
	// open makes a connection that outlasts ctx. It masks the secrets in whatever
	// it cuts short for an error.
	open(ctx context.Context, with *access) (sdk.Connection, error)
}

// A server is a location with its session, which is made anew when it has ended.
type server struct {
	layer    *layer
	key      string // the same for the runs that may share it
	location location
	access   access
	latest   atomic.Pointer[listing]
	changes  atomic.Int64 // how often it has said that its tools have changed
	held     sync.Map     // the calls that wait for a person's answer, by their ids; see held.go

	mu     sync.Mutex
	start  *startAttempt // the latest
	closed bool

	retired  []*session // that have an earlier secret, and may still have calls
	retiring sync.WaitGroup
}

// A startAttempt is one attempt to open a session, shared by all runs that wait for
// it. It goes on even if they all give up, since a later run will want the session.
type startAttempt struct {
	secret  string // the latest when it began
	done    chan struct{}
	cancel  context.CancelFunc
	session *session
	err     error
}

// isDead reports whether the attempt has failed, or its session has since ended.
func (s *startAttempt) isDead() bool {
	select {
	case <-s.done:
		return s.err != nil || s.session.ended.Load()
	default:
		return false
	}
}

// session returns the live session, and first starts one if there is none.
func (s *server) session(ctx context.Context) (*session, error) {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil, errClosed
	}
	s.retireIfOutdated()
	if s.start == nil || s.start.isDead() {
		s.start = s.startSession()
	}
	attempt := s.start
	s.mu.Unlock()
	select {
	case <-attempt.done:
		return attempt.session, attempt.err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// startSession begins to connect in the background.
func (s *server) startSession() *startAttempt {
	ctx, cancel := s.layer.withStartTimeout(context.Background())
	attempt := &startAttempt{secret: s.access.latest(), done: make(chan struct{}), cancel: cancel}
	go func() {
		defer close(attempt.done)
		defer cancel()
		attempt.session, attempt.err = s.connect(ctx)
		if attempt.err != nil {
			attempt.err = fmt.Errorf("%w: %w", errNotStarted, attempt.err)
		}
	}()
	return attempt
}

// send makes one request. If the session turns out to have ended before the
// request reached it, as after a restart, it asks again in a new one.
func (s *server) send(ctx context.Context, req request) (json.RawMessage, error) {
	for retry := false; ; retry = true {
		current, err := s.session(ctx)
		if err != nil {
			return nil, err
		}
		result, err := current.send(ctx, req)
		if _, stale := errors.AsType[staleError](err); !stale || retry {
			return result, err
		}
	}
}

func (s *server) close() {
	s.mu.Lock()
	attempt := s.start
	s.closed = true
	s.mu.Unlock()
	for id := range s.held.Range {
		s.giveUp(id.(string))
	}
	for _, old := range s.retired { // which no longer changes
		old.close()
	}
	s.retiring.Wait()
	if attempt == nil {
		return
	}
	attempt.cancel()
	<-attempt.done
	if attempt.err == nil {
		attempt.session.close()
	}
}
