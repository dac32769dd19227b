package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A session is one initialised connection.
type session struct {
	client *sdk.ClientSession
	wire   *wire
	ended  atomic.Bool
	inUse  sync.RWMutex // each request holds it for reading
}

func (s *session) close() {
	s.ended.Store(true)
	_ = s.wire.Close() // first, since the client would wait for its calls
	_ = s.client.Close()
}

// busy reports whether any request waits for its reply.
func (s *session) busy() bool {
	for range s.wire.waiting.Range {
		return true
	}
	return false
}

// A request sends one request through the SDK. It discards the SDK's result,
// because the reply is taken from the wire; see [exchange].
type request func(context.Context, *sdk.ClientSession) error

// A staleError is that of a request that reached no server, since its session had ended.
type staleError struct{ error }

// A lostError is that of a request that may have arrived, and got no reply.
type lostError struct{ error }

// send returns a request's result as the server wrote it.
func (s *session) send(ctx context.Context, req request) (json.RawMessage, error) {
	if !s.inUse.TryRLock() {
		return nil, staleError{errors.New("the server was restarted with a new credential")}
	}
	defer s.inUse.RUnlock()
	x := new(exchange)
	err := req(withExchange(ctx, x), s.client)
	s.wire.forget(x)
	reply := x.reply.Load()
	switch {
	case reply != nil && reply.Error == nil: // even if the SDK could not decode it
		return reply.Result, nil
	case err == nil, errors.Is(err, errOlderRevision):
		return nil, err
	case ctx.Err() != nil:
		return nil, s.wire.explain(context.Cause(ctx))
	case reply != nil && errors.As(reply.Error, new(*jsonrpc.Error)):
		return nil, reply.Error
	}
	failure := x.failed.Load()
	if failure != nil {
		err = failure
	}
	switch {
	case failure != nil && failure.said != nil:
		return nil, failure.said
	case x.sent.Load():
		return nil, lostError{s.wire.explain(err)}
	case failure == nil || failure.expired:
		s.close()
		return nil, staleError{s.wire.explain(err)}
	}
	return nil, err
}

// An exchange records what became of one request, and travels in its context. It
// is needed because the SDK rounds the numbers in a result to float64, and its
// errors do not say whether the request was sent.
type exchange struct {
	id     atomic.Value // a jsonrpc.ID
	sent   atomic.Bool  // the server may have acted on it
	reply  atomic.Pointer[jsonrpc.Response]
	failed atomic.Pointer[httpFailure]

	call *openCall // nil unless the request calls a tool; set before it is sent
}

type exchangeKey struct{}

func withExchange(ctx context.Context, x *exchange) context.Context {
	return context.WithValue(ctx, exchangeKey{}, x)
}

// exchangeOf returns the exchange that ctx belongs to, or one that nobody reads.
func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return cmp.Or(x, new(exchange))
}
