package endpoint

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
)

const maxRedirects = 5

// Client returns a client that stays on the host of each request. A redirect that
// it does not follow is returned as the reply.
func Client(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: checkRedirect}
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	last := via[len(via)-1]
	leavesHost := next.URL.Host != last.URL.Host
	dropsTLS := last.URL.Scheme == "https" && next.URL.Scheme != "https"
	// Only a 303 says that a write was done. After any other redirect, a GET in its
	// place would make it look done.
	dropsWrite := next.Method != last.Method && next.Response.StatusCode != http.StatusSeeOther
	if len(via) > maxRedirects || leavesHost || dropsTLS || dropsWrite {
		return http.ErrUseLastResponse
	}
	return nil
}

// Watch returns a context for a request, and a flag that is set once the server
// may have received any of it.
func Watch(ctx context.Context) (context.Context, *atomic.Bool) {
	connected := new(atomic.Bool)
	trace := &httptrace.ClientTrace{
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}
	return httptrace.WithClientTrace(ctx, trace), connected
}

// Cause returns a client's error without the URL, which may hold a secret.
func Cause(err error) error {
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return failure.Err
	}
	return err
}
