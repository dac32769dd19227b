package openapi

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/endpoint"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/layers/openapi/internal/document"
	"github.com/compose/compose/spec"
)

// A service is what the spec says of all of a layer's requests.
type service struct {
	endpoint *endpoint.Endpoint
	baseURL  *url.URL // a sample of the config's, or nil if that has none
	query    map[string]spec.Template
	// given has the places that the spec fills in each request, by their keys.
	given map[document.Place]bool

	// These go into the tools' targets.
	queryDetail, fixedDetail func() string
	refs                     []spec.Ref // in query and fixed
}

func newService(b *compositor.Build, config *Config, l *layer) *service {
	s := &service{
		endpoint:    endpoint.Base(b, &config.BaseURL, &config.Headers),
		query:       config.Query,
		given:       map[document.Place]bool{},
		queryDetail: target.Fields(b, &config.Query),
		fixedDetail: target.Fields(b, &config.Fixed),
	}
	inURL, inHeaders := s.endpoint.Refs()
	l.Context.Check(b, &config.BaseURL, inURL)
	l.Context.Check(b, &config.Headers, inHeaders)
	for _, name := range slices.Sorted(maps.Keys(config.Query)) {
		s.refs = append(s.refs, config.Query[name].Refs()...)
		s.give(document.InQuery, name)
	}
	l.Context.Check(b, &config.Query, s.refs)
	s.refs = append(s.refs, spec.RefsIn(config.Fixed)...)

	for name, value := range config.Headers {
		s.giveHeader(name, value)
	}
	if strings.TrimSpace(string(config.BaseURL)) != "" {
		s.giveBaseURL()
	}
	return s
}

func (s *service) give(in, name string) { s.given[document.Place{In: in, Name: name}.Key()] = true }

func (s *service) giveHeader(name string, value spec.Template) {
	s.give(document.InHeader, name)
	if !strings.EqualFold(name, "Cookie") {
		return
	}
	for cookie := range strings.SplitSeq(string(value), ";") {
		cookieName, _, _ := strings.Cut(cookie, "=")
		s.give(document.InCookie, strings.TrimSpace(cookieName))
	}
}

func (s *service) giveBaseURL() {
	s.baseURL = s.endpoint.Sample()
	for name := range s.baseURL.Query() {
		s.give(document.InQuery, name)
	}
	if s.baseURL.User != nil {
		s.give(document.InHeader, "Authorization")
	}
}

// A base is what comes before an operation's path.
type base struct {
	*endpoint.Endpoint
	subpath string // follows the endpoint's own path
}

// baseOf returns where an operation is served. With an error the base has no address.
func (s *service) baseOf(o *document.Operation) (base, error) {
	written := o.Server()
	server, err := url.Parse(written)
	isUsable := err == nil && !strings.ContainsAny(written, "{}")
	isRelative := isUsable && server.Scheme == "" && server.Host == ""
	configured := base{Endpoint: s.endpoint}
	switch {
	case s.baseURL != nil && isRelative && strings.Trim(s.baseURL.Path, "/") == "":
		// A host with no scheme before it also reads as a path, so a dot rules that out.
		if subpath := path.Join("/", server.EscapedPath()); strings.HasPrefix(written, "/") || !strings.Contains(subpath, ".") {
			configured.subpath = strings.TrimSuffix(subpath, "/")
		}
		return configured, nil
	case s.baseURL != nil:
		return configured, nil
	case written == "":
		return configured, errors.New("the document names no server")
	case !isUsable || server.Hostname() == "" || server.Scheme != "http" && server.Scheme != "https":
		return configured, fmt.Errorf("the document's server %q is not a whole address", text.Line(written, 120))
	}
	return base{Endpoint: s.endpoint.At(server)}, nil
}
