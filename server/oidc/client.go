package oidc

import (
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/compose/compose/internal/transport"
)

// maxDocument is the most that is read of an issuer's description, or of its keys.
const maxDocument = 1 << 20

// CheckIssuer returns an error unless a URL can be an issuer's.
func CheckIssuer(issuer string) error {
	u, err := url.Parse(issuer)
	if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return errors.New("an issuer is a URL such as https://accounts.example.com, with no credentials, query or fragment")
	}
	if u.Scheme != "https" && !isLoopbackHTTP(u) {
		return errors.New("an issuer must be https; http is allowed only on loopback")
	}
	if strings.HasSuffix(u.Path, "/.well-known/openid-configuration") {
		return errors.New("an issuer is written without /.well-known/openid-configuration")
	}
	return nil
}

func isLoopbackHTTP(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "http" && (u.Hostname() == "localhost" || address.IsLoopback())
}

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
	isSafe := r.URL.Scheme == "https" || t.allowsHTTP && isLoopbackHTTP(r.URL)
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
