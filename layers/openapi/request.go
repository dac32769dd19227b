package openapi

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/layers/internal/callscope"
	"github.com/compose/compose/layers/internal/endpoint"
	"github.com/compose/compose/layers/internal/httptool"
	"github.com/compose/compose/layers/openapi/internal/document"
	"github.com/compose/compose/layers/openapi/internal/style"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A request says how the calls of one operation are sent. All runs share it.
type request struct {
	layer   *layer
	service *service
	routes  routes

	method     string
	base       base
	path       *pathTemplate
	parameters []parameter
	body       *body            // nil if the operation takes none
	accept     string           // the media type to ask for, or ""
	scheme     *document.Scheme // where the credential goes, or nil
}

// A parameter says where one argument goes.
type parameter struct {
	document.Place
	argument string
	style    style.Style
	isFixed  bool
}

// writesNothing reports whether a value leaves the parameter out of a request, as an empty list can.
func (p parameter) writesNothing(value any) bool {
	isInPairs := p.In == document.InQuery || p.In == document.InCookie
	return value == nil || isInPairs && len(p.style.Pairs(p.Name, value, style.EscapeURL)) == 0
}

// A draft holds the parts of one call's request while its values are put in.
type draft struct {
	path    map[string]string
	query   []style.Pair
	header  http.Header
	cookies []style.Pair
}

func (r *request) prepare(call *runner.Call, secret string) (httptool.Request, error) {
	lookup := auth.Fill(secret, r.layer.Lookup(call))
	address, header, err := r.base.Fill(lookup)
	if err != nil {
		return httptool.Request{}, err
	}
	d := &draft{path: map[string]string{}, header: header}
	args := callscope.Args(call)
	if err := r.putArguments(d, args); err != nil {
		return httptool.Request{}, err
	}
	if err := r.putGiven(d, lookup, secret); err != nil {
		return httptool.Request{}, err
	}
	if err := r.finishURL(address, d); err != nil {
		return httptool.Request{}, err
	}

	if d.cookies != nil {
		header.Set("Cookie", join("; ", header.Get("Cookie"), style.Join(d.cookies, "; ", style.EscapeCookieName)))
	}
	setDefault(header, "Accept", r.accept)
	prepared := httptool.Request{Method: r.method, URL: address, Header: header}
	if value, isGiven := args[bodyArgument]; isGiven {
		setDefault(header, "Content-Type", r.body.contentType)
		prepared.Body, err = r.body.encode(value)
	}
	return prepared, err
}

func (r *request) putArguments(d *draft, args map[string]any) error {
	for _, p := range r.parameters {
		value := args[p.argument]
		if p.isFixed && p.writesNothing(value) { // leaving it out would lift the bound that it is there to set
			return fmt.Errorf("the fixed parameter %q has no value", p.Name)
		}
		if err := r.checkKeys(p, value); err != nil {
			return err
		}
		if err := d.put(p, value); err != nil {
			return err
		}
	}
	return nil
}

// putGiven puts in the spec's query, and the credential.
func (r *request) putGiven(d *draft, lookup func(spec.Ref) any, secret string) error {
	for _, name := range slices.Sorted(maps.Keys(r.service.query)) {
		if value := r.service.query[name].Expand(lookup); value != "" {
			d.query = append(d.query, style.Pair{Name: name, Value: style.EscapeURL(value)})
		}
	}
	if r.scheme == nil {
		return nil
	}
	return d.put(parameter{Place: r.scheme.Place, style: style.Style{Name: style.Simple}}, present(r.scheme, secret))
}

// put writes a value into its place. A null is left out.
func (d *draft) put(p parameter, value any) error {
	switch {
	case value == nil:
		return nil
	case p.In == document.InPath:
		d.path[p.Name] = p.style.Text(p.Name, value, style.EscapeURL)
	case p.In == document.InQuery:
		d.query = append(d.query, p.style.Pairs(p.Name, value, style.EscapeURL)...)
	case p.In == document.InCookie:
		d.cookies = append(d.cookies, p.style.Pairs(p.Name, value, style.EscapeCookie)...)
	case p.In == document.InHeader:
		return endpoint.SetHeader(d.header, p.Name, p.style.Text(p.Name, value, strings.TrimSpace))
	}
	return nil
}

// checkKeys refuses an object whose keys would be read as other parameters, such as a
// fixed one. Some servers ignore case, and some read a[b] as a part of a.
func (r *request) checkKeys(p parameter, value any) error {
	if _, isObject := value.(map[string]any); !isObject || p.In == document.InPath || p.In == document.InHeader {
		return nil
	}
	others := r.namesBeside(p)
	for _, pair := range p.style.Pairs(p.Name, value, style.EscapeURL) {
		root, _, _ := strings.Cut(pair.Name, "[")
		if pair.Name != p.Name && (others[strings.ToLower(pair.Name)] || others[strings.ToLower(root)]) {
			return fmt.Errorf("%q would set %q, which is another parameter", p.argument, pair.Name)
		}
	}
	return nil
}

// namesBeside returns the other names in a parameter's part of the request, in lower case.
func (r *request) namesBeside(p parameter) map[string]bool {
	places := slices.Collect(maps.Keys(r.service.given))
	for _, other := range r.parameters {
		places = append(places, other.Place)
	}
	for name := range r.path.query {
		places = append(places, document.Place{In: document.InQuery, Name: name})
	}
	if r.scheme != nil {
		places = append(places, r.scheme.Place)
	}
	names := map[string]bool{}
	for _, place := range places {
		if place.In == p.In && place != p.Place {
			names[strings.ToLower(place.Name)] = true
		}
	}
	return names
}

// finishURL adds the operation's path and the query to the base address.
func (r *request) finishURL(address *url.URL, d *draft) error {
	path, err := r.path.fill(d.path)
	if err != nil {
		return err
	}
	if err := r.routes.check(r.method, r.path.template, path); err != nil {
		return err
	}
	address.RawPath = strings.TrimRight(address.EscapedPath(), "/") + r.base.subpath + path
	address.Path = unescape(address.RawPath)
	address.RawQuery = join("&", address.RawQuery, endpoint.EscapeRest(r.path.rawQuery), style.Join(d.query, "&", style.EscapeURL))
	return nil
}

// join leaves out the parts that are empty.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), separator)
}

func setDefault(header http.Header, name, value string) {
	if header.Get(name) == "" && value != "" {
		header.Set(name, value)
	}
}
