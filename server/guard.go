package server

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxBody leaves room for the largest message, in base64.
const maxBody = 48 << 20

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

func setSecurityHeaders(h http.Header) {
	h.Set("Content-Security-Policy", contentPolicy)
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Cache-Control", "no-store")
}

// checkRequest makes the checks that come before routing.
func (s *Server) checkRequest(r *http.Request) error {
	// A hostile page can point a name of its own at this server (DNS rebinding).
	// It cannot do that with localhost or with an IP address.
	name := hostname(r.Host)
	if !s.isListedHost(name) && name != "localhost" && !isAddress(name) {
		return refuse(http.StatusForbidden, "host",
			"this server does not answer to the name %q; whoever runs it can add that to its hosts", name)
	}
	if !s.allowsOrigin(r) {
		return refuse(http.StatusForbidden, "origin",
			"pages from another origin may not call this server; whoever runs it can allow the origin")
	}
	if !isText(r.URL) {
		return invalid("the URL is not percent-encoded UTF-8, or holds a NUL")
	}
	if r.ContentLength > maxBody {
		return &http.MaxBytesError{Limit: maxBody}
	}
	return nil
}

// allowsOrigin reports whether a request comes from no page, from one of this server,
// or from one that is admitted.
func (s *Server) allowsOrigin(r *http.Request) bool {
	header := r.Header.Get("Origin")
	if header == "" || s.isFromListedOrigin(r) {
		return true
	}
	origin, err := url.Parse(header)
	if err != nil {
		return false
	}
	// Behind a proxy the two can differ.
	return strings.EqualFold(origin.Host, r.Host) || s.isListedHost(hostname(origin.Host))
}

func (s *Server) isListedHost(name string) bool {
	return name != "" && slices.ContainsFunc(s.config.Hosts, func(host string) bool { return hostname(host) == name })
}

// hostname returns a host in the form in which names are compared, with no port.
func hostname(host string) string {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	host = strings.Trim(host, "[]")
	host = strings.TrimSuffix(host, ".")
	return strings.ToLower(host)
}

func isAddress(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}

// isText reports whether a URL's path and query are text that a store can hold.
func isText(u *url.URL) bool {
	query, err := url.QueryUnescape(u.RawQuery)
	if err != nil {
		return false
	}
	target := u.Path + query
	return utf8.ValidString(target) && !strings.ContainsRune(target, 0)
}
