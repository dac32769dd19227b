package otlp

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	sdk "go.opentelemetry.io/otel/sdk/trace"
)

const (
	attempts  = 3
	firstWait = 100 * time.Millisecond
)

// An exporter posts batches of spans, one at a time.
type exporter struct {
	client     *http.Client
	url        *url.URL
	header     http.Header
	json, gzip bool

	warn    func(error)
	failing bool // and warn has been told
}

func newExporter(warn func(error)) (e *exporter, err error) {
	if names := word("OTEL_TRACES_EXPORTER"); names != "" && !slices.Contains(strings.Split(strings.ReplaceAll(names, " ", ""), ","), "otlp") {
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; use otlp or none", names)
	}
	e = &exporter{warn: warn, header: http.Header{"Content-Type": {"application/x-protobuf"}}}
	switch protocol := strings.ToLower(setting("PROTOCOL")); protocol {
	case "", "http/protobuf":
	case "http/json":
		e.json = true
		e.header.Set("Content-Type", "application/json")
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; use http/protobuf or http/json, usually on the collector's port 4318", protocol)
	}
	if e.gzip = strings.EqualFold(setting("COMPRESSION"), "gzip"); e.gzip {
		e.header.Set("Content-Encoding", "gzip")
	}
	if e.url, err = endpoint(); err != nil {
		return nil, err
	}
	for pair := range strings.SplitSeq(setting("HEADERS"), ",") {
		name, value, paired := strings.Cut(pair, "=")
		if value, err = url.PathUnescape(value); paired && err == nil {
			e.header.Set(strings.TrimSpace(name), strings.TrimSpace(value))
		} else if strings.TrimSpace(pair) != "" {
			return nil, errors.New("OTEL_EXPORTER_OTLP_HEADERS is not NAME=VALUE,… with percent-encoded values")
		}
	}
	e.client, err = newClient()
	return e, err
}

func endpoint() (*url.URL, error) {
	address, err := url.Parse(cmp.Or(setting("ENDPOINT"), "http://localhost:4318"))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT is not an address that starts with http:// or https://")
	}
	if os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") == "" {
		address = address.JoinPath("v1", "traces")
	}
	return address, nil
}

func newClient() (*http.Client, error) {
	config := new(tls.Config)
	if path := setting("CERTIFICATE"); path != "" {
		pem, err := os.ReadFile(path)
		if config.RootCAs = x509.NewCertPool(); err != nil || !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CERTIFICATE: %w", cmp.Or(err, errors.New(path+" holds no PEM certificate")))
		}
	}
	if path := setting("CLIENT_CERTIFICATE"); path != "" {
		pair, err := tls.LoadX509KeyPair(path, setting("CLIENT_KEY"))
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	milliseconds, err := strconv.ParseUint(cmp.Or(setting("TIMEOUT"), "10000"), 10, 31)
	if err != nil {
		return nil, errors.New("OTEL_EXPORTER_OTLP_TIMEOUT is not a number of milliseconds")
	}
	return &http.Client{
		Timeout:       time.Duration(milliseconds) * time.Millisecond,
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }, // the headers hold keys
	}, nil
}

// ExportSpans reports a collector's outage itself, and once.
func (e *exporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	body, err := e.encode(request(spans))
	if err == nil {
		err = e.send(ctx, body)
	}
	if err != nil && !e.failing {
		e.warn(fmt.Errorf("traces did not reach %s: %w", e.url.Host, err))
	}
	e.failing = err != nil
	return nil
}

func (e *exporter) Shutdown(context.Context) error {
	e.client.CloseIdleConnections()
	return nil
}

func (e *exporter) encode(m message) (body []byte, err error) {
	if e.json {
		body, err = json.Marshal(m.object())
	} else {
		body = m.protobuf()
	}
	if err != nil || !e.gzip {
		return body, err
	}
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, err = w.Write(body)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}

func (e *exporter) send(ctx context.Context, body []byte) error {
	for attempt := 1; ; attempt++ {
		wait, err := e.post(ctx, body)
		if wait == 0 || attempt == attempts {
			return err
		}
		select {
		case <-time.After(max(wait, firstWait<<attempt)):
		case <-ctx.Done():
			return err
		}
	}
}

// post returns, beside an error that may pass, how long to wait at least.
func (e *exporter) post(ctx context.Context, body []byte) (time.Duration, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url.String(), bytes.NewReader(body))
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	req.Header = e.header.Clone()
	resp, err := e.client.Do(req)
	if err != nil {
		return firstWait, errors.Unwrap(err) // without the address, which may hold a key
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 64<<10) // so that the connection is used again
	switch resp.StatusCode {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
		return max(time.Duration(seconds)*time.Second, firstWait), errors.New(resp.Status)
	}
	if resp.StatusCode/100 != 2 {
		return 0, errors.New(resp.Status)
	}
	return 0, nil
}
