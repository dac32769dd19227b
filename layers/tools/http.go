package tools

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/layers/internal/callscope"
	"github.com/compose/compose/layers/internal/endpoint"
	"github.com/compose/compose/layers/internal/httptool"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// HTTP declares the request that a tool makes.
type HTTP struct {
	Method  string                   `json:"method,omitempty" default:"POST" doc:"GET, HEAD, POST, PUT, PATCH, DELETE or OPTIONS."`
	URL     spec.Template            `json:"url" required:"true" refs:"args,context,call" secret:"url" doc:"Where to send it. Values are escaped, and cannot stand in the scheme, the host or the port."`
	Query   map[string]any           `json:"query,omitempty" refs:"args,context,call" secret:"true" doc:"Added to the URL's query. A list repeats its key, and a missing value leaves it out. Default for GET, HEAD and DELETE with no body: the arguments that stand nowhere else."`
	Headers map[string]spec.Template `json:"headers,omitempty" refs:"args,context,call,credential" secret:"true" doc:"Sent beside Idempotency-Key. One that comes out empty is left out."`
	Body    any                      `json:"body,omitempty" refs:"args,context,call" doc:"A mapping or a list, sent as JSON or as the form that Content-Type names; or text. Default, except for GET, HEAD and DELETE: the arguments."`
}

var (
	bodiless = []string{http.MethodGet, http.MethodHead, http.MethodDelete}
	methods  = append([]string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodOptions}, bodiless...)
)

type request struct {
	*HTTP
	layer    *layer
	endpoint *endpoint.Endpoint
	placed   []string // the arguments that the URL and the headers hold
}

func (l *layer) bindHTTP(b *compositor.Build, config *Tool, tool *runner.Tool) {
	h := config.HTTP
	h.Method = strings.ToUpper(h.Method)
	if !slices.Contains(methods, h.Method) {
		b.Errorf(&h.Method, "unknown method %q%s", h.Method, text.Hint(h.Method, methods))
	}
	r := &request{HTTP: h, layer: l, endpoint: endpoint.New(b, &h.URL, &h.Headers)}
	inURL, inHeaders := r.endpoint.Refs()
	l.checkRefs(b, config, &h.URL, inURL)
	l.checkRefs(b, config, &h.Headers, inHeaders)
	l.checkRefs(b, config, &h.Query, spec.RefsIn(h.Query))
	l.checkRefs(b, config, &h.Body, spec.RefsIn(h.Body))
	for _, ref := range slices.Concat(inURL, inHeaders) {
		if ref.Scope == "args" {
			r.placed = append(r.placed, ref.Root())
		}
	}
	checkBody(b, h)
	l.sendsCredential = true

	sender := &httptool.Tool{Clients: l.clients, Idempotent: config.Idempotent, Prepare: r.prepare}
	if config.Pick != nil {
		var err error
		sender.Pick, err = httptool.ParsePick(config.Pick)
		if err != nil {
			b.Errorf(&config.Pick, "%v", err)
		}
	}
	tool.Run = sender.Run
	tool.Target = l.targetOf(b, config, r.destination)
	tool.Timeout = cmp.Or(tool.Timeout, httptool.DefaultTimeout)
	if host := r.endpoint.Host; host != "" && !slices.Contains(l.explained.Hosts, host) {
		l.explained.Hosts = append(l.explained.Hosts, host)
	}
}

// Close ends the connections that HTTP tools keep between calls.
func (l *layer) Close() error {
	l.clients.Close()
	return nil
}

func (r *request) prepare(call *runner.Call, secret string) (httptool.Request, error) {
	lookup := auth.Fill(secret, r.layer.Lookup(call))
	address, header, err := r.endpoint.Fill(lookup)
	if err != nil {
		return httptool.Request{}, err
	}
	args := callscope.Args(call)
	query, _ := spec.Fill(r.Query, lookup).(map[string]any)
	var body []byte
	if r.Body != nil || !slices.Contains(bodiless, r.Method) {
		body, err = encodeBody(r.Body, args, header, lookup)
	} else if r.Query == nil {
		// What the URL's own query says is not for an argument to override.
		taken := address.Query()
		maps.DeleteFunc(args, func(name string, _ any) bool { return slices.Contains(r.placed, name) || taken.Has(name) })
		query = args
	}
	address.RawQuery = strings.Trim(address.RawQuery+"&"+encodeForm(query), "&")
	return httptool.Request{Method: r.Method, URL: address, Header: header, Body: body}, err
}

func encodeForm(fields map[string]any) string {
	form := url.Values{}
	for name, value := range fields {
		items, isList := value.([]any)
		if !isList && value != nil {
			items = []any{value}
		}
		for _, item := range items {
			form.Add(name, schema.Text(item))
		}
	}
	return form.Encode()
}
