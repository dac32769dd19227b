// Package issuerurl checks the URL of an OpenID Connect issuer.
package issuerurl

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"
)

// Check returns an error unless a URL can be an issuer's.
func Check(issuer string) error {
	u, err := url.Parse(issuer)
	if err != nil || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return errors.New("an issuer is a URL such as https://accounts.example.com, with no credentials, query or fragment")
	}
	if u.Scheme != "https" && !IsLoopbackHTTP(u) {
		return errors.New("an issuer must be https; http is allowed only on loopback")
	}
	if strings.HasSuffix(u.Path, "/.well-known/openid-configuration") {
		return errors.New("an issuer is written without /.well-known/openid-configuration")
	}
	return nil
}

// IsLoopbackHTTP reports whether a URL is plain HTTP to this machine.
func IsLoopbackHTTP(u *url.URL) bool {
	address, _ := netip.ParseAddr(u.Hostname())
	return u.Scheme == "http" && (u.Hostname() == "localhost" || address.IsLoopback())
}
