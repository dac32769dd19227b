package tools

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/internal/traceheader"
	"github.com/compose/compose/internal/transport"
	"github.com/compose/compose/layers/internal/auth"
	"github.com/compose/compose/layers/internal/endpoint"
	"github.com/compose/compose/layers/internal/step"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const (
	httpTimeout = 2 * time.Minute
	// maxRefusal is how many characters are kept of the reply to a refused credential.
	maxRefusal = 500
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
	client   *http.Client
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

	// When a reused connection breaks, net/http quietly repeats any request that
	// has an Idempotency-Key, whether or not the server honours it.
	connections := transport.New()
	connections.DisableKeepAlives = !config.Idempotent
	r.client = endpoint.Client(connections)
	l.clients = append(l.clients, r.client)
	tool.Run = r.run
	tool.Target = l.targetOf(b, config, r.destination)
	tool.Timeout = cmp.Or(tool.Timeout, httpTimeout)
	if host := r.endpoint.Host; host != "" && !slices.Contains(l.explained.Hosts, host) {
		l.explained.Hosts = append(l.explained.Hosts, host)
	}
}

// Close ends the connections that HTTP tools keep between calls.
func (l *layer) Close() error {
	for _, client := range l.clients {
		client.CloseIdleConnections()
	}
	return nil
}

func (r *request) run(ctx context.Context, call *runner.Call) (runner.ToolResult, error) {
	return auth.Try(ctx, auth.In(call), func(secret string) (runner.ToolResult, error) {
		return r.send(ctx, call, auth.Fill(secret, r.layer.lookup(call)))
	})
}

func (r *request) send(ctx context.Context, call *runner.Call, lookup func(spec.Ref) any) (runner.ToolResult, error) {
	ctx, connected := endpoint.Watch(ctx)
	var resp *http.Response
	req, err := r.prepare(ctx, call, lookup)
	if err == nil {
		resp, err = r.client.Do(req)
	}
	if err != nil && !connected.Load() {
		return runner.ToolResult{}, fmt.Errorf("the request was not sent: %w", endpoint.Cause(err))
	} else if err != nil {
		return runner.ToolResult{}, fmt.Errorf("the request got no reply (%w); %w", endpoint.Cause(err), runner.ErrOutcomeUnknown)
	}
	defer resp.Body.Close()
	limit := int64(maxReply)
	if call.Step != "" {
		limit = step.MaxResult
	}
	data, err := io.ReadAll(io.LimitReader(resp.Body, limit+1))
	to, noLocation := resp.Location()
	switch {
	case resp.StatusCode/100 == 3 && noLocation == nil:
		return runner.ToolResult{}, fmt.Errorf("HTTP %s: the redirect to %s://%s%s was not followed", resp.Status, to.Scheme, to.Host, to.Path)
	case resp.StatusCode/100 != 2:
		said := readReply(resp, data, err != nil, secretsOf(call)).Content
		if call.Step != "" {
			said = step.Excerpt(said, secretsOf(call))
		}
		if auth.In(call) != nil && auth.IsRefusal(req, resp) { // this may become the run's error, which is one short line
			said = text.Line(secretsOf(call).Redact(said), maxRefusal)
			return runner.ToolResult{}, &auth.Refusal{Err: fmt.Errorf("HTTP %s", strings.TrimSuffix(resp.Status+": "+said, ": "))}
		}
		return runner.ToolResult{}, fmt.Errorf("HTTP %s", strings.TrimSpace(resp.Status+"\n"+said))
	case err != nil:
		return runner.ToolResult{}, fmt.Errorf("the reply broke off after HTTP %s (%w); %w", resp.Status, err, runner.ErrOutcomeUnknown)
	case call.Step != "":
		return wholeReply(resp, data)
	}
	result := readReply(resp, data, false, secretsOf(call))
	result.Content = cmp.Or(result.Content, "HTTP "+resp.Status)
	return result, nil
}

func (r *request) prepare(ctx context.Context, call *runner.Call, lookup func(spec.Ref) any) (*http.Request, error) {
	address, header, err := r.endpoint.Fill(lookup)
	if err != nil {
		return nil, err
	}
	decoded, _ := schema.Decode(call.Args) // the runner has checked them
	args, _ := decoded.(map[string]any)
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
	if err != nil {
		return nil, err
	}
	address.RawQuery = strings.Trim(address.RawQuery+"&"+encodeForm(query), "&")
	req, err := http.NewRequestWithContext(ctx, r.Method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	header.Set("Idempotency-Key", cmp.Or(header.Get("Idempotency-Key"), call.Key()))
	traceheader.Set(ctx, header)
	req.Header = header
	req.Host = header.Get("Host")
	return req, nil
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
