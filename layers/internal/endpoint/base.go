package endpoint

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/spec"
)

// This file serves a layer that adds paths and values of its own to an endpoint.

// Base is [New] for a layer that puts its credential in by itself. The address may be
// empty, and must then come from [Endpoint.At].
func Base(b *compositor.Build, address *spec.Template, headers *map[string]spec.Template) *Endpoint {
	e := unchecked(b, address, headers)
	if e.url != "" {
		e.checkURL(b, address)
	}
	e.checkHeaders(b, headers)
	return e
}

// At returns an endpoint with the headers of e and another address.
func (e *Endpoint) At(address *url.URL) *Endpoint {
	other := *e
	other.url = spec.Literal(spec.Template(address.String()))
	other.Host = address.Host
	return &other
}

// Sample returns the URL with some value for each reference. It is empty if the URL is malformed.
func (e *Endpoint) Sample() *url.URL {
	sample, err := url.Parse(e.expand(anyValue))
	if err != nil {
		return new(url.URL)
	}
	return sample
}

// EscapeRest escapes the characters of a text that no URL can hold.
func EscapeRest(text string) string { return notInURL().ReplaceAllStringFunc(text, url.PathEscape) }

// IsHeaderName reports whether a request can have a header of that name.
func IsHeaderName(name string) bool { return headerName().MatchString(name) }

// SetHeader sets a header, unless the value is empty. It refuses one that would not stay in its line.
func SetHeader(header http.Header, name, value string) error {
	value = strings.TrimSpace(value)
	if control().MatchString(value) {
		return fmt.Errorf("the header %s would have a line break or another control character", name)
	}
	if value != "" {
		header.Set(name, value)
	}
	return nil
}
