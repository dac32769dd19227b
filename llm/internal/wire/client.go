package wire

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/compose/compose/internal/catalog"
	"github.com/compose/compose/internal/optional"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/provider"
)

// A Format is one API's way to write requests and to read replies. A request
// is its head, its groups of messages with commas between, and its tail. All
// that a format is given has been fitted to the model.
type Format interface {
	// Head appends what follows the fixed keys, up to the first message.
	Head(b []byte, system string, tools []llm.Tool) []byte
	// Group appends adjacent messages that are all the assistant's, or all
	// not, with a comma before each element. It writes [FileData] once for each
	// attachment of the user or of a tool, in their order.
	Group(b []byte, messages []*llm.Message) []byte
	// Tail completes the body with what may differ from request to request.
	Tail(body *Body, turn Turn)
	// Decoder returns the reader of one reply.
	Decoder(a *Answer) Decoder
}

// An Adapter is what [NewClient] needs to know of a host. Its functions may be
// called concurrently.
type Adapter struct {
	Provider string
	// Catalog is the provider under which the catalogue lists the model.
	Catalog string
	Headers map[string]string
	// Ignores lists the settings of which a spec's check has warned already.
	Ignores []string
	// Adapt adds to known what the host needs, in view of what has been learned.
	Adapt func(c *Client, known, learned Set, withTools bool)
	// API returns the way to write the requests of a variant.
	API func(v *Variant) API
}

// A Client calls one model.
type Client struct {
	*Endpoint
	provider.Config
	// Known is what the catalogue says of the model, if anything.
	Known catalog.Model

	adapter   Adapter
	originSum string // of the host's name and the model
	keyPrefix string // starts the keys of this model's adaptations
	// The variants of a session that has learned nothing.
	withTools, withoutTools *Variant
}

var _ optional.Adapter = (*Client)(nil)

// NewClient checks c and returns a client.
func NewClient(c provider.Config, adapter Adapter) (*Client, error) {
	endpoint, err := NewEndpoint(c, adapter.Headers)
	if err != nil {
		return nil, err
	}
	client := &Client{Endpoint: endpoint, Config: c, adapter: adapter}
	client.Known, _ = catalog.Lookup(adapter.Catalog, c.Model)
	client.originSum = fmt.Sprintf("%.4x", sha256.Sum256([]byte(endpoint.base.Hostname()+" "+c.Model)))
	// A digest, because an address may be secret.
	client.keyPrefix = fmt.Sprintf("%.4x ", sha256.Sum256([]byte(adapter.Provider+" "+endpoint.base.Host+" "+c.Model)))

	client.withTools, err = client.variant(nil, true)
	if err != nil {
		return nil, err
	}
	client.withoutTools, err = client.variant(nil, false)
	if err != nil {
		return nil, err
	}
	return client, nil
}

// Info describes the model.
func (c *Client) Info() llm.Info {
	return llm.Info{Provider: c.adapter.Provider, Name: c.Model, MaxOutputTokens: c.withTools.capOn(0)}
}

// Generate makes one attempt at a model call. If the provider refuses the
// request, the error has the remedies.
func (c *Client) Generate(ctx context.Context, req *llm.Request, stream func(llm.Delta)) (*llm.Response, error) {
	if len(req.Messages) == 0 {
		return nil, &llm.Error{Code: llm.CodeModelError, Message: "the request has no messages"}
	}
	kept := llm.Cached[conversation](req.Cache, c)
	body, err := kept.encode(c, req)
	if err != nil {
		return nil, err
	}

	resp, err := kept.variant.send(ctx, body, kept.variant.capOn(req.MaxTokens), stream)
	if err != nil {
		return resp, kept.diagnose(err, req, body)
	}
	resp.Adaptations = kept.untold(req.Adaptations)
	for i, call := range resp.Message.Calls {
		resp.Message.Calls[i].Args = kept.head.renamed[call.Name].restore(call.Args)
	}
	return resp, nil
}

// lingering is how long a stream may stay open after its last event before
// its connection is given up.
const lingering = 200 * time.Millisecond

// send posts a body that asks for at most so many tokens, and reads the reply.
func (v *Variant) send(ctx context.Context, body *Body, tokens int, stream func(llm.Delta)) (*llm.Response, error) {
	call, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watch := &watchdog{timeout: v.StallTimeout}
	if !v.Streams() || watch.timeout <= 0 {
		watch.timeout = 1 << 62
	}
	watch.timer = time.AfterFunc(watch.timeout, func() { cancel(stalled(v.StallTimeout)) })
	defer watch.timer.Stop()

	post := http.Request{Method: http.MethodPost, URL: v.url, ContentLength: body.size(), GetBody: body.open}
	post.Body, _ = body.open()
	resp, err := v.do(post.WithContext(call), v.api.Beta)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	watch.body = resp.Body

	answer := &Answer{Stream: stream, bounds: boundsFor(v.expected(tokens), len(body.head))}
	err = Decode(watch, v.api.Format.Decoder(answer), answer)
	if err == nil {
		watch.drain()
		return answer.Result(), nil
	}

	failure, reported := errors.AsType[*llm.Error](err)
	if !reported {
		err = broken(call, "the reply from "+address(v.url)+" broke off", err)
	} else if failure.Reason == tooLarge {
		// Every later request would pay for the text if it were kept.
		return nil, err
	}
	if coded, ok := errors.AsType[*llm.Error](err); ok && forbidsRetry(resp.Header) {
		coded.Retryable = false
		// The server has begun its work, so a request that is mended would repeat that too.
		coded.Remedies = nil
		coded.OutputRoom = 0
	}
	return answer.Result(), v.conceal(err)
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
	body, err = io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if err != nil {
		return nil, broken(ctx, "the reply from "+address(req.URL)+" broke off", err)
	}
	return body, nil
}

// A watchdog runs its timer while it waits for the body.
type watchdog struct {
	body    io.Reader
	timer   *time.Timer
	timeout time.Duration
	atEnd   bool
}

func (w *watchdog) Read(p []byte) (int, error) {
	w.timer.Reset(w.timeout)
	defer w.timer.Stop()
	n, err := w.body.Read(p)
	w.atEnd = err == io.EOF
	return n, err
}

// drain reads the body to its end, since only that leaves its connection reusable.
// It sets no timer if nothing is left: so near a deadline wakes another thread.
func (w *watchdog) drain() {
	if w.atEnd {
		return
	}
	w.timer.Reset(lingering)
	_, _ = io.Copy(io.Discard, w.body)
}
