// Package endpoint makes HTTP requests from a spec's templates, in such a way
// that no inserted value can choose the host or leave its place.
package endpoint

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/lazy"
	"github.com/compose/compose/layers/internal/target"
	"github.com/compose/compose/spec"
)

// An Endpoint is a URL and headers, both with references.
type Endpoint struct {
	// Host has the port too, if the URL names one.
	Host string

	url     spec.Template
	headers map[string]spec.Template
	detail  func() string // of its target
}

var (
	origin        = lazy.Regexp(`^(?i:https?)://[^/?#]+`)
	notInURL      = lazy.Regexp(`[^\w\-.~!$&'()*+,;=:@/?#%\[\]]`)
	headerName    = lazy.Regexp("^[\\w!#$%&'*+.^`|~-]+$")
	shellVariable = lazy.Regexp(`^(\w+ )?\$[A-Z_][A-Z0-9_]*$`)
	control       = lazy.Regexp(`[\x00-\x08\x0a-\x1f\x7f]`)
)

// New checks two fields of a config.
func New(b *compositor.Build, address *spec.Template, headers *map[string]spec.Template) *Endpoint {
	e := unchecked(b, address, headers)
	e.checkURL(b, address)
	e.checkHeaders(b, headers)
	e.placeCredential(b, address, headers)
	return e
}

func unchecked(b *compositor.Build, address *spec.Template, headers *map[string]spec.Template) *Endpoint {
	e := &Endpoint{url: spec.Template(strings.TrimSpace(string(*address))), headers: *headers}
	e.detail = target.Fields(b, address, headers)
	return e
}

func (e *Endpoint) checkURL(b *compositor.Build, address *spec.Template) {
	sample, err := url.Parse(e.expand(anyValue))
	switch {
	case e.originVaries():
		b.Errorf(address, "only ${env.…} may stand in a URL's scheme, host or port")
	case err != nil:
		b.Errorf(address, "this is not a URL: %v", errors.Unwrap(err))
	case !origin().MatchString(sample.String()) || sample.Hostname() == "":
		b.Errorf(address, "a URL starts with http:// or https:// and names a host")
	default:
		e.Host = sample.Host
	}
}

func (e *Endpoint) checkHeaders(b *compositor.Build, headers *map[string]spec.Template) {
	for _, name := range slices.Sorted(maps.Keys(e.headers)) {
		value := e.headers[name]
		switch {
		case !IsHeaderName(name):
			b.Errorf(headers, "%q is not the name of a header", name)
		case control().MatchString(strings.TrimSpace(string(value))):
			b.Errorf(headers, "the header %s has a line break or another control character", name)
		case strings.EqualFold(name, "Host") && len(value.Refs()) > 0:
			b.Errorf(headers, "only ${env.…} may stand in the header Host")
		case shellVariable().MatchString(string(value)): // the value is not repeated, since it may be a secret
			b.Warnf(headers, "the header %s is sent with its $NAME as it is; write ${env.NAME} for the value of a variable", name)
		}
	}
}

func anyValue(spec.Ref) any { return "x" }

// originVaries reports whether the URL's first reference stands before the end of its host.
func (e *Endpoint) originVaries() bool {
	for plain, ref := range e.url.Parts() {
		_, rest, _ := strings.Cut(plain, "://")
		return ref != spec.Ref{} && !strings.ContainsAny(rest, "/?#")
	}
	return false
}

// Refs lists the references in the URL and those in the headers.
func (e *Endpoint) Refs() (inURL, inHeaders []spec.Ref) {
	for _, name := range slices.Sorted(maps.Keys(e.headers)) {
		inHeaders = append(inHeaders, e.headers[name].Refs()...)
	}
	return e.url.Refs(), inHeaders
}

// expand escapes the plain text too: were one character of a path left
// unescaped, net/url would encode it all anew, and turn each %2F into a slash.
func (e *Endpoint) expand(lookup func(spec.Ref) any) string {
	var out strings.Builder
	escape := url.PathEscape
	for plain, ref := range e.url.Parts() {
		if out.Len() == 0 {
			out.WriteString(origin().FindString(plain))
			plain = plain[out.Len():]
		}
		out.WriteString(EscapeRest(plain))
		if strings.Contains(plain, "?") {
			escape = url.QueryEscape
		}
		if ref != (spec.Ref{}) {
			out.WriteString(escape(spec.Template(ref.String()).Expand(lookup)))
		}
	}
	return out.String()
}

// Fill returns the URL and the headers with the values of their references. A
// header that comes out empty is left out.
func (e *Endpoint) Fill(lookup func(spec.Ref) any) (*url.URL, http.Header, error) {
	filled, err := url.Parse(e.expand(lookup))
	if err != nil {
		return nil, nil, errors.Unwrap(err)
	}
	// A value must not make a segment that leads elsewhere. What the spec wrote may.
	sample, _ := url.Parse(e.expand(anyValue)) // New has checked it
	written := strings.Split(sample.EscapedPath(), "/")
	for i, segment := range strings.Split(filled.EscapedPath(), "/") {
		if segment != written[i] && slices.Contains([]string{"", ".", ".."}, segment) {
			return nil, nil, fmt.Errorf("the value %q cannot be a part of the URL's path", segment)
		}
	}
	header := http.Header{"User-Agent": {"compose"}}
	for name, template := range e.headers {
		if err := SetHeader(header, name, template.Expand(lookup)); err != nil {
			return nil, nil, err
		}
	}
	return filled, header, nil
}
