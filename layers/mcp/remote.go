package mcp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/traceheader"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/layers/internal/endpoint"
)

// maxRefusal is how much is read of a reply that is not a success.
const maxRefusal = 64 << 10

// A remote is a server that speaks streamable HTTP.
type remote struct {
	url       *url.URL
	header    func(secret string) (http.Header, error)
	transport http.RoundTripper
}

func (r *remote) key() string {
	header, _ := r.header("") // it has been filled once already
	return fmt.Sprintf("%q %q", r.url, header)
}

func (r *remote) open(ctx context.Context, with *access) (_ sdk.Connection, err error) {
	c := &remoteConnection{remote: r, client: endpoint.Client(r.transport), access: with}
	transport := &sdk.StreamableClientTransport{
		// The SDK puts this address in its errors, and the real one may hold a secret.
		Endpoint:   r.url.Scheme + "://" + r.url.Host,
		HTTPClient: &http.Client{Transport: c},
		MaxRetries: 2, MaxEventSize: maxMessage, DisableStandaloneSSE: true,
	}
	c.Connection, err = transport.Connect(ctx)
	return c, err
}

// A remoteConnection is the SDK's connection to a remote. It is also the
// [http.RoundTripper] of that connection, so that it can put in the real address
// and the headers, and record what became of each request.
type remoteConnection struct {
	sdk.Connection
	remote  *remote
	client  *http.Client
	access  *access
	version atomic.Pointer[string] // of the protocol

	// For servers that ask inside an open request; see stream.go.
	askedIn   sync.Map               // the call in whose reply each question came, by the question's id
	unrelated func(*jsonrpc.Request) // takes what comes outside any reply
	listener  listener
}

// Read records the protocol version that the handshake agrees on. Each later request
// must name it in a header, and the SDK adds that only if its connection is not wrapped.
func (c *remoteConnection) Read(ctx context.Context) (jsonrpc.Message, error) {
	message, err := c.Connection.Read(ctx)
	if reply, ok := message.(*jsonrpc.Response); ok && c.version.Load() == nil {
		if version := gjson.GetBytes(reply.Result, "protocolVersion").Str; version != "" {
			c.version.Store(&version)
		}
	}
	return message, err
}

// An httpFailure is a request that got no reply, or a status other than 2xx.
type httpFailure struct {
	error
	status  int
	expired bool  // the server does not know the session
	said    error // the protocol's own error, which the stateless revision sends with a 400 or a 404
}

func (f *httpFailure) Unwrap() error { return f.error }

func (c *remoteConnection) RoundTrip(req *http.Request) (*http.Response, error) {
	x := new(exchange)
	if req.Method == http.MethodPost { // the others only resume a reply or end the session
		x = exchangeOf(req.Context())
	}
	ctx, connected := endpoint.Watch(req.Context())
	req = req.Clone(ctx)
	req.URL = c.remote.url
	secret := c.access.latest()
	header, err := c.remote.header(secret)
	if err != nil {
		return nil, err
	}
	req.Host = header.Get("Host")
	if version := c.version.Load(); version != nil {
		header.Set("Mcp-Protocol-Version", *version)
	}
	maps.Copy(header, req.Header)
	traceheader.Set(ctx, header)
	req.Header = header

	resp, err := c.client.Do(req)
	if err != nil {
		x.sent.Store(connected.Load())
		x.failed.Store(&httpFailure{error: endpoint.Cause(err)})
		return nil, endpoint.Cause(err)
	}
	// After a redirect or a 4xx the server has not acted. After a 5xx it may have.
	x.sent.Store(resp.StatusCode/100 == 2 || resp.StatusCode/100 == 5)
	if secret != "" && auth.IsRefusal(req, resp) {
		failure := c.refusal(req, resp)
		failure.error = &auth.Refusal{Err: failure.error}
		x.failed.Store(failure)
		return nil, failure // given the reply, the SDK would end the session and its other calls
	}
	switch {
	case resp.StatusCode/100 != 2:
		x.failed.Store(c.refusal(req, resp))
	case !isEventStream(resp):
		resp.Body = boundedBody{http.MaxBytesReader(nil, resp.Body, maxMessage)}
	case x.call != nil:
		resp.Body = c.watchForQuestions(resp.Body, x.call)
	}
	return resp, nil
}

// A boundedBody replaces the error of an [http.MaxBytesReader], which speaks of a request.
type boundedBody struct{ io.ReadCloser }

func (b boundedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if _, isTooLarge := errors.AsType[*http.MaxBytesError](err); isTooLarge {
		err = errTooLarge
	}
	return n, err
}

// refusal describes a reply that is not a success. It replaces the body with the
// part that it has read, so that the SDK can read that too.
func (c *remoteConnection) refusal(req *http.Request, resp *http.Response) *httpFailure {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxRefusal))
	resp.Body.Close()
	resp.Body = io.NopCloser(bytes.NewReader(body))
	secrets := c.access.secrets()
	redact := secrets.Redact
	if err != nil || len(body) == maxRefusal {
		redact = secrets.RedactStart
	}
	detail := text.Line(redact(string(body)), 500)
	if to, err := resp.Location(); err == nil {
		detail = fmt.Sprintf("the redirect to %s://%s%s was not followed", to.Scheme, to.Host, to.Path)
		resp.Header.Del("Location") // or the SDK's client would follow it
	}
	detail = strings.TrimSuffix(resp.Status+": "+detail, ": ") + redact(c.adviceOn(resp))
	// The protocol wants 404 for a session that is gone, but many servers say 400.
	gone := resp.StatusCode == http.StatusNotFound || resp.StatusCode == http.StatusBadRequest
	failure := &httpFailure{
		error:  fmt.Errorf("HTTP %s", detail),
		status: resp.StatusCode, expired: gone && req.Header.Get("Mcp-Session-Id") != "",
	}
	message, _ := jsonrpc.DecodeMessage(body) // nil if it is none
	if reply, ok := message.(*jsonrpc.Response); ok && gone && !failure.expired {
		failure.said = reply.Error
	}
	return failure
}

var scopeOfChallenge = lazy.Regexp(`\bscope="([^"]{1,200})"`)

// adviceOn says what to add to the spec if a reply asks for authorization. It is
// empty, or starts with "; ".
func (c *remoteConnection) adviceOn(resp *http.Response) string {
	challenge := resp.Header.Get("WWW-Authenticate")
	scopes := ""
	if found := scopeOfChallenge().FindStringSubmatch(challenge); found != nil {
		scopes = fmt.Sprintf("; the server asks for the scopes %q", found[1])
	}
	switch {
	case resp.StatusCode == http.StatusUnauthorized && c.access.credential.Load() == nil:
		if resp.Request.Header.Get("Authorization") != "" {
			return "; the header Authorization was refused, and for a token that expires, bind a layer of type credential in its place" + scopes
		}
		return "; add a layer of type credential and bind it with deps: {credential: NAME}, or put a token in headers" + scopes
	case resp.StatusCode == http.StatusUnauthorized, resp.StatusCode == http.StatusForbidden:
		return scopes
	}
	return ""
}
