package wire

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/provider"
)

// A Format is one API's way to write requests and to read replies. A request
// is its head, its groups of messages with commas between, and its tail.
type Format interface {
	// Head appends what follows the fixed keys, up to the first message.
	Head(b []byte, system string, tools []llm.Tool) []byte
	// Group appends adjacent messages that are all the assistant's, or all
	// not, with a comma before each element.
	Group(b []byte, messages []*llm.Message) []byte
	// Tail completes the body with what may differ from request to request.
	Tail(body *Body, req *llm.Request)
	// Decoder returns the reader of one reply.
	Decoder(a *Answer) Decoder
}

// A Client calls one model in one format.
type Client struct {
	*Endpoint
	provider.Config
	// Origin marks what only this model at this host may be sent back.
	Origin string

	name   string
	format Format
	url    *url.URL
	fixed  []byte               // the opening brace and the keys that never change
	head   atomic.Pointer[head] // the latest, which other conversations are likely to share
}

// API is what an adapter tells [NewClient].
type API struct {
	Provider string
	Path     string
	Headers  map[string]string
	Fixed    map[string]any // keys of every request; those that encode as null are left out
	Format   Format
}

// NewClient checks c and returns a client.
func NewClient(c provider.Config, api API) (*Client, error) {
	endpoint, err := NewEndpoint(c, api.Headers)
	if err != nil {
		return nil, err
	}
	fixed, err := fixedKeys(c, api.Fixed)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256([]byte(endpoint.base.Hostname() + " " + c.Model))
	return &Client{Endpoint: endpoint, Config: c, Origin: fmt.Sprintf("%s:%x", api.Provider, sum[:4]),
		name: api.Provider, format: api.Format, url: endpoint.URL(api.Path), fixed: fixed}, nil
}

// Info describes the model.
func (c *Client) Info() llm.Info {
	return llm.Info{Provider: c.name, Name: c.Model, MaxOutputTokens: c.Settings.MaxTokens}
}

// lingering is how long a stream may stay open after its last event before
// its connection is given up.
const lingering = 200 * time.Millisecond

// Generate makes one attempt at a model call.
func (c *Client) Generate(ctx context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
	if len(req.Messages) == 0 {
		return nil, &llm.Error{Code: llm.CodeModelError, Message: "the request has no messages"}
	}
	body := c.encode(req)
	call, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watch := &watchdog{patience: c.StallTimeout}
	if c.NoStream || watch.patience <= 0 {
		watch.patience = 1 << 62
	}
	watch.timer = time.AfterFunc(watch.patience, func() { cancel(stalled(c.StallTimeout)) })
	defer watch.timer.Stop()

	post := http.Request{Method: http.MethodPost, URL: c.url, ContentLength: body.size(), GetBody: body.open}
	post.Body, _ = body.open()
	resp, err := c.Do(post.WithContext(call))
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	watch.body = resp.Body

	answer := &Answer{Stream: stream}
	err = Decode(watch, c.format.Decoder(answer), answer)
	if err == nil {
		// Only a body that was read to its end leaves its connection reusable.
		watch.timer.Reset(lingering)
		_, _ = io.Copy(io.Discard, resp.Body)
	} else if _, reported := errors.AsType[*llm.Error](err); !reported {
		err = broken(call, "the reply from "+address(c.url)+" broke off", err)
	}
	return answer.Result(), c.conceal(err)
}

// Post sends body to another of the host's APIs, and returns the whole reply.
func (c *Client) Post(ctx context.Context, path string, body []byte) ([]byte, error) {
	if c.StallTimeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, c.StallTimeout, stalled(c.StallTimeout))
		defer cancel()
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, c.URL(path).String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	resp, err := c.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(resp.Body, maxReply)); err != nil {
		return nil, broken(ctx, "the reply from "+address(req.URL)+" broke off", err)
	}
	return body, nil
}

// A watchdog runs its timer while it waits for the body.
type watchdog struct {
	body     io.Reader
	timer    *time.Timer
	patience time.Duration
}

func (w *watchdog) Read(p []byte) (int, error) {
	w.timer.Reset(w.patience)
	defer w.timer.Stop()
	return w.body.Read(p)
}
