package mcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/secret"
)

// A location is where a server is: a program to run, or an address.
type location interface {
	// key is the same for locations that can share a connection.
	key() string
	// open makes a connection that outlasts ctx. It masks the secrets in whatever
	// it cuts short for an error.
	open(ctx context.Context, secrets secret.Set) (sdk.Connection, error)
}

// A server is a location with its session, which is made anew when it has ended.
type server struct {
	layer    *layer
	location location
	secrets  secret.Set              // of the plan, and so the same for every run
	catalog  atomic.Pointer[catalog] // the latest
	pages    sync.Map                // of its list, by cursor, for when the SDK answers from its cache

	mu     sync.Mutex
	start  *start // the latest
	closed bool
}

// A start is one attempt at a session, which all who wait for it share. It goes
// on if they give up, since a later run will want it.
type start struct {
	done    chan struct{}
	cancel  context.CancelFunc
	session *session
	err     error
}

func (s *start) over() bool {
	select {
	case <-s.done:
		return s.err != nil || s.session.ended.Load()
	default:
		return false
	}
}

func (s *server) session(ctx context.Context) (*session, error) {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil, errClosed
	}
	if s.start == nil || s.start.over() {
		s.start = s.begin()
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

func (s *server) begin() *start {
	ctx, cancel := s.layer.patience(context.Background())
	attempt := &start{done: make(chan struct{}), cancel: cancel}
	go func() {
		defer close(attempt.done)
		defer cancel()
		attempt.session, attempt.err = connect(ctx, s.location, s.secrets)
		if attempt.err != nil {
			attempt.err = fmt.Errorf("the MCP server did not start: %w", attempt.err)
		}
	}()
	return attempt
}

// ask makes one request. If the session turns out to have ended before the
// request reached it, as after a restart, it asks again in a new one.
func (s *server) ask(ctx context.Context, send request) (json.RawMessage, error) {
	for retry := false; ; retry = true {
		current, err := s.session(ctx)
		if err != nil {
			return nil, err
		}
		result, err := current.ask(ctx, send)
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
	if attempt == nil {
		return
	}
	attempt.cancel()
	if <-attempt.done; attempt.err == nil {
		attempt.session.close()
	}
}
