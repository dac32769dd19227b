package endpoint

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

const maxRedirects = 5

// Transport returns a new pool of connections.
func Transport() *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true,
		MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute, TLSHandshakeTimeout: 10 * time.Second,
	}
}

// Client returns a client that stays on the host of each request. It does not
// follow a redirect that would turn an undone write into a GET either.
func Client(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		last := via[len(via)-1]
		if len(via) > maxRedirects || next.URL.Host != last.URL.Host || last.URL.Scheme == "https" && next.URL.Scheme != "https" ||
			next.Method != last.Method && next.Response.StatusCode != http.StatusSeeOther {
			return http.ErrUseLastResponse
		}
		return nil
	}}
}

// Watch returns a context for a request, and a flag that is set once the server
// may have received any of it.
func Watch(ctx context.Context) (context.Context, *atomic.Bool) {
	connected := new(atomic.Bool)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}), connected
}

// Cause returns a client's error without the URL, which may hold a secret.
func Cause(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
