// Package httptool runs the calls of HTTP tools, whichever layer declares them. The
// layer says what a call's request is. This package sends it, with the credential and
// the idempotency key, and makes a result of the reply.
package httptool

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/compose/compose/internal/traceheader"
	"github.com/compose/compose/internal/transport"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/layers/internal/endpoint"
	"github.com/compose/compose/runner"
)

// DefaultTimeout bounds a call whose spec gives no timeout.
const DefaultTimeout = 2 * time.Minute

// A Request is what one call sends.
type Request struct {
	Method string
	URL    *url.URL
	Header http.Header
	Body   []byte
}

// Clients hold the connections of one layer's tools.
type Clients struct {
	reusing *http.Client
	// When a reused connection breaks, net/http quietly repeats any request that has an
	// Idempotency-Key, whether or not the server honours it. So a call that must not
	// be repeated gets a connection of its own.
	singleUse *http.Client
}

// NewClients returns clients with no connections yet.
func NewClients() *Clients {
	singleUse := transport.New()
	singleUse.DisableKeepAlives = true
	return &Clients{reusing: endpoint.Client(transport.New()), singleUse: endpoint.Client(singleUse)}
}

// Close ends the connections that are kept between calls.
func (c *Clients) Close() { c.reusing.CloseIdleConnections() }

// A Tool sends the calls of one tool. Its layer embeds a callscope.Layer.
type Tool struct {
	Clients    *Clients
	Idempotent bool
	// Anonymous says that the tool does not send its layer's credential, so none is fetched.
	Anonymous bool
	Pick      Pick
	// Prepare makes a call's request. The secret is that of the layer's credential, or "".
	// It is called concurrently, and again for each new try. After an error nothing is sent.
	Prepare func(call *runner.Call, secret string) (Request, error)
}

// Run is the [runner.Tool.Run] of the tool.
func (t *Tool) Run(ctx context.Context, call *runner.Call) (runner.ToolResult, error) {
	try := func() (runner.ToolResult, error) {
		return auth.Try(ctx, t.credential(call), func(secret string) (runner.ToolResult, error) {
			return t.send(ctx, call, secret)
		})
	}
	if t.Idempotent {
		return retryThrottled(ctx, try)
	}
	return try()
}

func (t *Tool) credential(call *runner.Call) auth.Credential {
	if t.Anonymous {
		return nil
	}
	return auth.In(call)
}

func (t *Tool) send(ctx context.Context, call *runner.Call, secret string) (runner.ToolResult, error) {
	ctx, connected := endpoint.Watch(ctx)
	req, err := t.newRequest(ctx, call, secret)
	if err != nil {
		return runner.ToolResult{}, notSent(err)
	}
	client := t.Clients.singleUse
	if t.Idempotent {
		client = t.Clients.reusing
	}

	resp, err := client.Do(req)
	if err != nil && !connected.Load() {
		return runner.ToolResult{}, auth.NoEffect(notSent(err))
	}
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("the request got no reply (%w); %w", endpoint.Cause(err), runner.ErrOutcomeUnknown)
	}
	defer resp.Body.Close()
	return t.resultOf(call, req, resp)
}

func notSent(err error) error {
	return fmt.Errorf("the request was not sent: %w", endpoint.Cause(err))
}

func (t *Tool) newRequest(ctx context.Context, call *runner.Call, secret string) (*http.Request, error) {
	prepared, err := t.Prepare(call, secret)
	if err != nil {
		return nil, err
	}
	req, err := http.NewRequestWithContext(ctx, prepared.Method, prepared.URL.String(), bytes.NewReader(prepared.Body))
	if err != nil {
		return nil, err
	}
	req.Header = prepared.Header
	req.Header.Set("Idempotency-Key", cmp.Or(req.Header.Get("Idempotency-Key"), call.Key()))
	traceheader.Set(ctx, req.Header)
	req.Host = req.Header.Get("Host")
	return req, nil
}
