package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// handshakeVersion is the last version of the protocol that begins with
// "initialize". It is tried first, because servers of that kind may exit or fall
// silent on any other first message, whereas later ones refuse this one properly.
const handshakeVersion = "2025-11-25"

// A session is one initialised connection.
type session struct {
	client *sdk.ClientSession
	wire   *wire
	ended  atomic.Bool
	inUse  sync.RWMutex // each request holds it for reading
}

// connect opens a session with handshakeVersion. If the server refuses that, it
// tries the SDK's latest version, and reports the first error if both fail.
func connect(ctx context.Context, to location, with *access) (*session, error) {
	s, refused, err := handshake(ctx, to, with, handshakeVersion)
	if refused {
		if later, _, laterErr := handshake(ctx, to, with, ""); laterErr == nil {
			return later, nil
		}
	}
	return s, err
}

// handshake opens a connection and initialises it. refused says that the server
// answered with a rejection, so another version of the protocol is worth a try.
func handshake(ctx context.Context, to location, with *access, version string) (s *session, refused bool, err error) {
	conn, err := to.open(ctx, with)
	if err != nil {
		return nil, false, err
	}
	s = &session{wire: &wire{Connection: conn}}
	client := sdk.NewClient(&sdk.Implementation{Name: "compose", Version: "1"}, &sdk.ClientOptions{Capabilities: new(sdk.ClientCapabilities)})
	x := new(exchange)
	s.client, err = client.Connect(context.WithValue(ctx, exchangeKey{}, x), s.wire, &sdk.ClientSessionOptions{ProtocolVersion: version})
	if err != nil {
		_ = conn.Close() // what went wrong is known already
		refused = x.reply.Load() != nil
		if failure := x.failed.Load(); failure != nil {
			err = failure
			refused = failure.status == http.StatusBadRequest
		}
		return nil, refused, s.wire.explain(cmp.Or(context.Cause(ctx), err))
	}
	go func() {
		_ = s.client.Wait() // the calls that were in progress report the error
		s.ended.Store(true)
	}()
	return s, false, nil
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

// send returns a request's result as the server wrote it. It is nil if the SDK
// answered from its cache.
func (s *session) send(ctx context.Context, req request) (json.RawMessage, error) {
	if !s.inUse.TryRLock() {
		return nil, staleError{errors.New("the server was restarted with a new credential")}
	}
	defer s.inUse.RUnlock()
	x := new(exchange)
	err := req(context.WithValue(ctx, exchangeKey{}, x), s.client)
	s.wire.forget(x)
	reply := x.reply.Load()
	switch {
	case reply != nil && reply.Error == nil && gjson.GetBytes(reply.Result, "resultType").Str == "input_required":
		return nil, errors.New("the server asks for input from the client, which compose does not give")
	case reply != nil && reply.Error == nil: // even if the SDK could not decode it
		return reply.Result, nil
	case err == nil:
		return nil, nil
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

	progress *progressFeed // nil unless the request asks for it; set before it is sent
}

type exchangeKey struct{}

// exchangeOf returns the exchange that ctx belongs to, or one that nobody reads.
func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return cmp.Or(x, new(exchange))
}

// A wire is a connection that fills in the exchanges that pass through it.
type wire struct {
	sdk.Connection
	waiting sync.Map // exchanges by the ids of their requests
	feeds   sync.Map // the progress feeds of those exchanges, by their tokens
}

func (w *wire) Connect(context.Context) (sdk.Connection, error) { return w, nil }

func (w *wire) Write(ctx context.Context, message jsonrpc.Message) error {
	if req, ok := message.(*jsonrpc.Request); ok && req.IsCall() {
		x := exchangeOf(ctx)
		x.id.Store(req.ID)
		x.reply.Store(nil)
		w.waiting.Store(req.ID, x)
		if x.progress != nil {
			w.feeds.Store(x.progress.token, x.progress)
		}
	}
	return w.Connection.Write(ctx, message)
}

func (w *wire) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := w.Connection.Read(ctx)
	if reply, ok := message.(*jsonrpc.Response); ok {
		if x, ok := w.waiting.LoadAndDelete(reply.ID); ok {
			x.(*exchange).reply.Store(reply)
		}
	}
	if note, ok := message.(*jsonrpc.Request); ok && note.Method == "notifications/progress" {
		params := gjson.ParseBytes(note.Params)
		if feed, ok := w.feeds.Load(params.Get("progressToken").Str); ok {
			feed.(*progressFeed).add(params)
		}
	}
	return message, err
}

// forget drops what the wire holds of an exchange that is over.
func (w *wire) forget(x *exchange) {
	w.waiting.Delete(x.id.Load())
	if x.progress != nil {
		w.feeds.Delete(x.progress.token)
	}
}

// explain adds to an error what the server's process has said.
func (w *wire) explain(err error) error {
	// The SDK's parser quotes 32 bytes of what it cannot read, which may be a part of a secret.
	if start, _, quotes := strings.Cut(err.Error(), "unmarshaling jsonrpc message: "); quotes {
		err = errors.New(start + "it is not valid JSON, or no JSON-RPC message")
	}
	if p, ok := w.Connection.(*process); ok {
		return p.explain(err)
	}
	return err
}
