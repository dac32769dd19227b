package mcpserver

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net/http"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/server"
	"github.com/compose/compose/session"
	"github.com/compose/compose/worker"
)

const (
	revisionHeader   = "Mcp-Protocol-Version"
	connectionHeader = "Mcp-Session-Id"

	// idleTimeout is how long a connection of an earlier revision is kept with no request.
	idleTimeout = 24 * time.Hour
)

// A Protocol is MCP over streamable HTTP, for [server.Config.Protocols]. It is safe for concurrent use.
//
// A request of the revision 2026-07-28 stands alone, so any node can take it. A client of an
// earlier revision opens a connection, which the protocol calls a session, and which only the
// node that opened it knows. No run depends on a connection.
type Protocol struct {
	config      Config
	stateless   *mcp.StreamableHTTPHandler
	stateful    *mcp.StreamableHTTPHandler
	connections connections
}

// New returns the protocol that serves /mcp. The caller closes it once its server has stopped.
func New(config Config) *Protocol {
	// The server has checked the host and the origin, and bounds the body.
	options := mcp.StreamableHTTPOptions{DisableLocalhostProtection: true, MaxRequestBodyBytes: -1, SessionTimeout: idleTimeout}
	p := &Protocol{config: config.withDefaults()}
	p.stateful = mcp.NewStreamableHTTPHandler(serverOf, &options)
	options.Stateless = true
	p.stateless = mcp.NewStreamableHTTPHandler(serverOf, &options)
	return p
}

// Close ends the connections of earlier revisions. Their runs go on.
func (p *Protocol) Close() { p.connections.closeAll() }

// Routes implements [server.Protocol]. There is no GET, since nothing is sent outside a request.
func (p *Protocol) Routes() []server.Route {
	rights := []session.Right{session.CanRun, session.CanRead, session.CanAnswer, session.CanApprove}
	return []server.Route{
		{Pattern: "POST /mcp", Rights: rights, Serve: p.post},
		{Pattern: "DELETE /mcp", Rights: rights, Serve: p.serveConnection},
	}
}

// WriteError implements [server.Protocol].
func (p *Protocol) WriteError(w http.ResponseWriter, status int, cause *runner.Error) {
	var code int64 = jsonrpc.CodeInvalidRequest
	if status >= http.StatusInternalServerError {
		code = jsonrpc.CodeInternalError
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(errorMessage(nil, code, cause.Message)) // a client that has gone needs no answer
}

func (p *Protocol) post(w http.ResponseWriter, r *http.Request, view *worker.Worker) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return invalid("the body cannot be read: %w", err)
	}
	if err := checkSize(body); err != nil {
		return invalid("the body cannot be read: %w", err)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))

	isEarlier := r.Header.Get(revisionHeader) < revisionWithRetries
	if isEarlier && r.Header.Get(connectionHeader) != "" {
		return p.serveConnection(w, r, view)
	}
	if isEarlier && gjson.GetBytes(body, "method").Str == "initialize" {
		p.openConnection(w, r, view)
		return nil
	}
	// When the client closes the stream, this ends the request and leaves its run alone.
	p.stateless.ServeHTTP(w, withServer(r, p.newService(r.Context(), view).newServer(r.Context(), "")))
	return nil
}

func (p *Protocol) openConnection(w http.ResponseWriter, r *http.Request, view *worker.Worker) {
	connected, disconnect := context.WithCancel(context.Background())
	opened := &connection{id: rand.Text(), disconnect: disconnect}
	opened.server = p.newService(connected, view).newServer(r.Context(), opened.id)

	// The client's next request can come before ServeHTTP has returned.
	owner := ownerOf(view)
	p.connections.add(owner, opened)
	p.stateful.ServeHTTP(w, withServer(r, opened.server))
	go func() {
		opened.wait()
		p.connections.remove(owner, opened)
	}()
}

// serveConnection takes a request that names a connection.
func (p *Protocol) serveConnection(w http.ResponseWriter, r *http.Request, view *worker.Worker) error {
	id := r.Header.Get(connectionHeader)
	if id == "" {
		return invalid("this request needs the header %s", connectionHeader)
	}
	known := p.connections.find(ownerOf(view), id)
	if known == nil {
		return invalid("this MCP session was %w on this node, or its caller's rights have changed; initialize a new one", session.ErrNotFound)
	}
	if r.Method == http.MethodDelete {
		known.disconnect() // the SDK waits for the connection's requests to end
	}
	p.stateful.ServeHTTP(w, withServer(r, known.server))
	return nil
}

func (p *Protocol) newService(connected context.Context, view *worker.Worker) *service {
	return &service{Config: p.config, worker: view, elicitsApprovals: true, connected: connected, listening: connected}
}

// The SDK's handlers find a request's server in its context.
type serverKey struct{}

func withServer(r *http.Request, s *mcp.Server) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), serverKey{}, s))
}

func serverOf(r *http.Request) *mcp.Server {
	s, _ := r.Context().Value(serverKey{}).(*mcp.Server)
	return s
}
