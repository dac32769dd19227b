// Package wire is what the provider adapters share: fitting a request to its
// model, sending it with each part encoded only once, reading a reply that may
// be a stream, and telling what a failure is and what might mend it.
//
// Every way in which a request can be changed has a word, in adaptation.go. A
// [Variant] is a client under a set of such words. The catalogue (known.go) and
// the adapter give the first set. A refusal is answered with further words to
// try (refusal.go), which the model layer hands back in
// [llm.Request.Adaptations].
package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/compose/compose/internal/transport"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/provider"
)

// connections is the pool of all providers that are given no client of their own.
var connections = sync.OnceValue(transport.New)

// An Endpoint is a provider's address with the headers that it wants.
type Endpoint struct {
	base   *url.URL
	header http.Header
	client http.Client
	key    string
}

// NewEndpoint checks the address and the headers of c. The adapter's own
// headers are left out where their value is empty.
func NewEndpoint(c provider.Config, own map[string]string) (*Endpoint, error) {
	base, err := url.Parse(strings.TrimSpace(c.BaseURL))
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("the base URL must start with http:// or https:// and name a host")
	}
	if base.Path == "" {
		base.Path = "/"
	}
	e := &Endpoint{base: base, key: c.APIKey, header: http.Header{
		"Content-Type": {"application/json"},
		"User-Agent":   {"compose"},
	}}
	for _, headers := range []map[string]string{own, c.Headers} {
		for name, value := range headers {
			if name == "" || strings.ContainsAny(name, " :\r\n") || strings.ContainsAny(value, "\r\n\x00") {
				return nil, fmt.Errorf("the header %q has a bad name, or a line break in its value", name)
			}
			e.header.Set(name, value)
			if value == "" {
				e.header.Del(name)
			}
		}
	}
	if c.Client != nil {
		e.client = *c.Client
	} else {
		e.client.Transport = connections()
	}
	e.client.CheckRedirect = sameHost
	return e, nil
}

// sameHost keeps the key and the conversation from going anywhere else.
func sameHost(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > 5 || next.Method != first.Method ||
		next.URL.Host != first.URL.Host || next.URL.Scheme != first.URL.Scheme {
		return http.ErrUseLastResponse
	}
	return nil
}

// URL returns the address of path. It keeps the base's query.
func (e *Endpoint) URL(path string) *url.URL { return e.base.JoinPath(path) }

// Do sends req with the endpoint's headers. Unless the context has ended, a
// failure or a status other than 2xx comes back as an [*llm.Error].
func (e *Endpoint) Do(req *http.Request) (*http.Response, error) { return e.do(req, "") }

// do also asks for one of Anthropic's beta features, beside any of the user's.
func (e *Endpoint) do(req *http.Request, beta string) (*http.Response, error) {
	req.Header = maps.Clone(e.header)
	if beta != "" {
		req.Header.Set("Anthropic-Beta", strings.TrimPrefix(e.header.Get("Anthropic-Beta")+","+beta, ","))
	}
	req.Host = e.header.Get("Host")
	resp, err := e.client.Do(req)
	if err != nil {
		return nil, broken(req.Context(), "no reply from "+address(req.URL), err)
	}
	if resp.StatusCode/100 == 2 {
		return resp, nil
	}
	defer resp.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(resp.Body, 1<<20))
	failure := Failure(resp.StatusCode, string(body))
	failure.RetryAfter = max(failure.RetryAfter, transport.RetryAfter(resp.Header))
	failure.Retryable = failure.Retryable && !forbidsRetry(resp.Header)
	if to, err := resp.Location(); err == nil && resp.StatusCode/100 == 3 {
		failure.Message = "the server redirects to " + address(to) + "; if that is right, make it the base URL"
	} else if resp.StatusCode == http.StatusNotFound && failure.Reason == "" && failure.Detail == "" {
		failure.Detail = "the address was " + address(req.URL)
	}
	return nil, e.conceal(failure)
}

// forbidsRetry reports whether a reply says not to send its request again. A server
// that runs an agent does, since a repeat would call the agent's tools again.
func forbidsRetry(h http.Header) bool { return h.Get("X-Should-Retry") == "false" }

// conceal takes the key out of an error, for providers that echo it.
func (e *Endpoint) conceal(err error) error {
	failure, ok := errors.AsType[*llm.Error](err)
	if !ok || len(e.key) < 8 {
		return err
	}
	texts := []*string{&failure.Message, &failure.Detail, &failure.Reason}
	if failure.Remedies != nil {
		texts = append(texts, &failure.Remedies.RefusalKey)
	}
	for _, text := range texts {
		*text = strings.ReplaceAll(*text, e.key, "[redacted]")
	}
	return err
}

// address leaves out the credentials and the query, which may be secret.
func address(u *url.URL) string { return u.Scheme + "://" + u.Host + u.Path }

// broken explains a failure of the network. It does not wrap a timeout of the
// transport, which callers would take for their own deadline.
func broken(ctx context.Context, what string, err error) error {
	if ctx.Err() != nil {
		if stall, ok := context.Cause(ctx).(stalled); ok { //nolint:errorlint // set by this package, never wrapped
			return &llm.Error{Code: llm.CodeModelError, Reason: "stalled", Retryable: true,
				Message: what + ": nothing came for " + time.Duration(stall).String()}
		}
		return ctx.Err()
	}
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	failure := &llm.Error{Code: llm.CodeModelError, Reason: "connection", Message: what + ": " + err.Error(), Retryable: !lasting(err)}
	if !errors.Is(err, context.DeadlineExceeded) {
		failure.Err = err
	}
	return failure
}

// stalled is the cause with which a silent stream is cancelled.
type stalled time.Duration

func (stalled) Error() string { return "the stream stalled" }
