package oidc

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/compose/compose/internal/transport"
	"github.com/compose/compose/server/internal/issuerurl"
)

// maxDocument is the most that is read of an issuer's description, or of its keys.
const maxDocument = 1 << 20

func newClient(issuer string) *http.Client {
	return &http.Client{
		Timeout: 10 * time.Second,
		Transport: &issuerTransport{
			next:       transport.New(),
			allowsHTTP: strings.HasPrefix(issuer, "http:"),
			pace:       rate.NewLimiter(2, 10),
		},
	}
}

// An issuerTransport makes every request to an issuer, also those for its keys and after a redirect.
type issuerTransport struct {
	next       http.RoundTripper
	allowsHTTP bool

	// Anyone can cause a request, by showing a token with an unknown key. It is delayed
	// rather than refused, because the key may really be new.
	pace *rate.Limiter
}

func (t *issuerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	isSafe := r.URL.Scheme == "https" || t.allowsHTTP && issuerurl.IsLoopbackHTTP(r.URL)
	if !isSafe {
		return nil, errors.New("an issuer's description and keys must come by https")
	}
	if err := t.pace.Wait(r.Context()); err != nil {
		return nil, err
	}
	resp, err := t.next.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	resp.Body = http.MaxBytesReader(nil, resp.Body, maxDocument)
	return resp, nil
}
