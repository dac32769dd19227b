package mcp

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/proc"
)

// The protocol has two kinds of revision. Up to handshakeVersion, a session begins with
// "initialize", and a server asks its questions inside an open request. From
// statelessVersion on, it begins with "server/discover", and a server ends a request to ask.
const (
	handshakeVersion = "2025-11-25"
	statelessVersion = "2026-07-28"
)

// maxDiscoverWait is how long a server has to answer "server/discover" before it is sent
// "initialize" too. Some servers say nothing to a method that they do not know.
const maxDiscoverWait = 2 * time.Second

var errSilent = errors.New("the server has not answered server/discover")

// connect opens a session of the newest revision that the server and the config allow.
func (s *server) connect(ctx context.Context) (*session, error) {
	config := s.layer.config
	if config.Protocol == handshakeVersion {
		return s.handshake(ctx, &greeting{version: handshakeVersion})
	}
	first := &greeting{wait: min(maxDiscoverWait, time.Duration(config.StartTimeout)/4)}
	opened, err := s.handshake(ctx, first)
	switch {
	case first.answeredLate(): // it was only slow to start, and has now been greeted in both ways
		if err == nil {
			opened.close()
		}
		return s.handshake(ctx, new(greeting))
	case err != nil && ctx.Err() == nil && mayBeDueToDiscover(err):
		return s.handshake(ctx, &greeting{version: handshakeVersion})
	}
	return opened, err
}

// mayBeDueToDiscover reports whether a server that failed to start may do better if
// "initialize" is its first message. Some exit on any other.
func mayBeDueToDiscover(err error) bool {
	failure, isHTTP := errors.AsType[*httpFailure](err)
	return !isHTTP || failure.status == http.StatusBadRequest
}

// A greeting is one way to begin a session.
type greeting struct {
	version string        // empty to try "server/discover" first
	wait    time.Duration // for the answer to that; zero is no bound

	unanswered   *exchange // that request, if the wait ran out
	unauthorized error     // its failure, if that was a 401
}

// handshake opens a connection and begins a session on it.
func (s *server) handshake(ctx context.Context, g *greeting) (*session, error) {
	conn, err := s.location.open(ctx, &s.access)
	if err != nil {
		return nil, err
	}
	w := newWire(conn, func() { s.changes.Add(1) })
	client := sdk.NewClient(&sdk.Implementation{Name: "compose", Version: "1"}, &sdk.ClientOptions{
		Capabilities: &sdk.ClientCapabilities{Elicitation: &sdk.ElicitationCapabilities{
			Form: new(sdk.FormElicitationCapabilities),
			URL:  new(sdk.URLElicitationCapabilities),
		}},
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true}, // a round may take days; see rounds.go
	})
	client.AddSendingMiddleware(g.limitDiscover(w), skipCache)

	x := new(exchange)
	opened := &session{wire: w}
	opened.client, err = client.Connect(withExchange(ctx, x), w, &sdk.ClientSessionOptions{ProtocolVersion: g.version})
	if err != nil {
		_ = conn.Close() // what went wrong is known already
		if failure := x.failed.Load(); failure != nil {
			err = failure
		}
		return nil, w.explain(cmp.Or(context.Cause(ctx), err))
	}
	go func() {
		_ = opened.client.Wait() // the calls that were in progress report the error
		opened.ended.Store(true)
	}()
	return opened, nil
}

// limitDiscover makes "server/discover" fail after the greeting's wait, on which the SDK
// sends "initialize". The request itself stays open, to see whether its answer still comes.
func (g *greeting) limitDiscover(w *wire) sdk.Middleware {
	return func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, req sdk.Request) (sdk.Result, error) {
			if g.unauthorized != nil { // "initialize" would be refused too
				return nil, g.unauthorized
			}
			if method != "server/discover" || g.wait == 0 {
				return next(ctx, method, req)
			}
			x := new(exchange)
			var result sdk.Result
			var err error
			done := make(chan struct{})
			go func() {
				defer close(done)
				defer w.forget(x)
				result, err = next(withExchange(ctx, x), method, req)
			}()
			if !g.await(done, w) {
				g.unanswered = x
				return nil, errSilent
			}
			if failure := x.failed.Load(); failure != nil && failure.status == http.StatusUnauthorized {
				g.unauthorized = failure
			}
			return result, err
		}
	}
}

// await reports whether done is closed in time. The time does not count while a program
// is still starting, as far as that shows in its not having read the request.
func (g *greeting) await(done <-chan struct{}, w *wire) bool {
	program, isProgram := w.Connection.(*process)
	wasStarting := false
	for {
		select {
		case <-done:
			return true
		case <-time.After(g.wait):
			isStarting := isProgram && proc.HasUnread(program.input)
			if !isStarting && !wasStarting {
				return false
			}
			wasStarting = isStarting
		}
	}
}

// answeredLate reports whether the server has, after the wait, offered the stateless revision.
func (g *greeting) answeredLate() bool {
	if g.unanswered == nil {
		return false
	}
	reply := g.unanswered.reply.Load()
	return reply != nil && gjson.GetBytes(reply.Result, `supportedVersions.#(>="`+statelessVersion+`")`).Exists()
}
