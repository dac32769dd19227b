package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/compose/compose/internal/text"
)

// retries end well within flushTime. The library's default goes on for a minute.
var retries = otlptracehttp.RetryConfig{
	Enabled:         true,
	InitialInterval: 200 * time.Millisecond,
	MaxInterval:     400 * time.Millisecond,
	MaxElapsedTime:  1500 * time.Millisecond,
}

// An exporter is OpenTelemetry's, with a warning for each outage of the collector.
// The SDK gives it one batch at a time.
type exporter struct {
	sdk.SpanExporter
	collector *collector
	warn      func(error)
	failing   bool // and warn has been told
}

// newExporter leaves the headers and the compression to the library,
// which reads their variables itself.
func newExporter(ctx context.Context, warn func(error)) (*exporter, error) {
	s, err := readSettings()
	if err != nil {
		return nil, err
	}
	to := &collector{
		address:   s.address,
		transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: s.tls, ForceAttemptHTTP2: true},
	}
	client := &http.Client{
		Transport: to,
		Timeout:   s.timeout,
		// The headers hold keys, which must not follow a redirect.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	encoding := otlptracehttp.EncodingProtobuf
	if protocolName() == "http/json" {
		encoding = otlptracehttp.EncodingJSON
	}
	inner, err := otlptracehttp.New(ctx,
		otlptracehttp.WithEndpointURL("https://"+s.address.Host), // the transport puts the real address in
		otlptracehttp.WithHTTPClient(client),
		otlptracehttp.WithEncoding(encoding),
		otlptracehttp.WithRetry(retries),
	)
	if err != nil {
		return nil, err
	}
	return &exporter{SpanExporter: inner, collector: to, warn: warn}, nil
}

// ExportSpans returns no error, since the SDK would log one for every batch.
func (e *exporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	e.collector.failure = nil
	err := e.SpanExporter.ExportSpans(ctx, spans)
	if err != nil && !e.failing {
		e.warn(e.explain(err))
	}
	e.failing = err != nil
	return nil
}

func (e *exporter) explain(err error) error {
	host := e.collector.address.Host
	// The library's type for this error is internal.
	if _, said, isPartial := strings.Cut(err.Error(), "OTLP partial success: "); isPartial && e.collector.failure == nil {
		return fmt.Errorf("%s took only a part of the traces, or warns: %s", host, text.Line(said, 500))
	}
	return fmt.Errorf("traces did not reach %s: %w", host, cmp.Or(e.collector.failure, err))
}

func (e *exporter) Shutdown(ctx context.Context) error {
	defer e.collector.transport.CloseIdleConnections()
	return e.SpanExporter.Shutdown(ctx)
}

// A collector sends requests to its address exactly. The library would drop the
// address's query and credentials, and its errors quote the path and the reply's
// body, either of which may hold a key.
type collector struct {
	address   *url.URL
	transport *http.Transport
	failure   error // of the last request, fit for a warning
}

func (c *collector) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL = c.address
	if user := c.address.User; user != nil && req.Header.Get("Authorization") == "" {
		password, _ := user.Password()
		req.SetBasicAuth(user.Username(), password)
	}
	resp, err := c.transport.RoundTrip(req)
	c.failure = err
	if err == nil && resp.StatusCode/100 != 2 {
		c.failure = errors.New(resp.Status)
	}
	return resp, err
}
