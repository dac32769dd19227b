package server

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// exposedHeaders are those of a response that an admitted page may read.
const exposedHeaders = "Location, Retry-After, WWW-Authenticate, Content-Disposition, " +
	"Compose-Session, X-Request-Id, X-Should-Retry, Mcp-Session-Id, Mcp-Protocol-Version"

var defaultPorts = map[string]string{"http": ":80", "https": ":443"}

// parseOrigins returns [Config.Origins] as browsers write them in the header Origin.
func (c *Config) parseOrigins() ([]string, error) {
	var origins []string
	for _, given := range c.Origins {
		u, err := url.Parse(strings.ToLower(strings.TrimSpace(given)))
		if err != nil || !isOrigin(u) {
			return nil, fmt.Errorf("%q is not an origin; give a scheme and a host in ASCII, with no path or wildcard, such as https://chat.example.com", given)
		}
		origins = append(origins, u.Scheme+"://"+strings.TrimSuffix(u.Host, defaultPorts[u.Scheme]))
	}
	return origins, nil
}

func isOrigin(u *url.URL) bool {
	isNeverSent := func(r rune) bool { return r == '*' || r > '~' }
	hasHost := u.Hostname() != "" && !strings.ContainsFunc(u.Host, isNeverSent)
	hasMore := u.User != nil || strings.TrimPrefix(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != ""
	return u.Scheme != "" && hasHost && !hasMore
}

// isFromListedOrigin reports whether a request comes from a page of [Config.Origins].
func (s *Server) isFromListedOrigin(r *http.Request) bool {
	return slices.Contains(s.config.Origins, r.Header.Get("Origin"))
}

// shareWithPage lets a page of a listed origin read the response, also if that is an error.
// It never allows credentials, so a page has to send a token of its own: cookies that a
// proxy has set do not sign it in.
func (s *Server) shareWithPage(h http.Header, r *http.Request) {
	if len(s.config.Origins) > 0 {
		h.Add("Vary", "Origin")
	}
	if s.isFromListedOrigin(r) {
		h.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
		h.Set("Access-Control-Expose-Headers", exposedHeaders)
	}
}

// isPreflight reports whether a browser asks what a page of a listed origin may send.
func (s *Server) isPreflight(r *http.Request) bool {
	return r.Method == http.MethodOptions && r.Header.Get("Access-Control-Request-Method") != "" && s.isFromListedOrigin(r)
}

// answerPreflight allows whichever headers the page asks for. There is no list to hold them
// to: SDKs add their own, and MCP makes some from the arguments of a call.
func answerPreflight(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
	w.Header().Set("Access-Control-Allow-Headers", r.Header.Get("Access-Control-Request-Headers"))
	w.Header().Set("Access-Control-Max-Age", "600")
	w.WriteHeader(http.StatusNoContent)
}
