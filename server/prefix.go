package server

import (
	"net/http"
	"net/url"
	"strings"
)

// withOwnPath returns a copy of a request for the server's own mux. It drops the
// pattern of the program's mux, and puts back the slash that is missing if the
// program stripped a prefix such as "/agents/".
func withOwnPath(r *http.Request) *http.Request {
	own := *r
	own.Pattern = ""
	if !strings.HasPrefix(r.URL.Path, "/") {
		target := *r.URL
		target.Path = "/" + target.Path
		if target.RawPath != "" {
			target.RawPath = "/" + target.RawPath
		}
		own.URL = &target
	}
	return &own
}

// prefixOf returns what the program has stripped from the front of a request's
// path, such as "/agents", or "". It is escaped as in a URL.
func prefixOf(r *http.Request) string {
	sent, err := url.ParseRequestURI(r.RequestURI)
	if err != nil {
		return ""
	}
	prefix, stripped := strings.CutSuffix(sent.EscapedPath(), r.URL.EscapedPath())
	// A link that begins with two slashes would lead to another host.
	if !stripped || strings.HasPrefix(prefix+"/", "//") {
		return ""
	}
	return prefix
}
