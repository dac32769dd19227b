package otlp

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// settings say how to reach the collector.
type settings struct {
	address *url.URL
	tls     *tls.Config
	timeout time.Duration
}

// readSettings refuses a variable that is wrong. The library would go on with its
// default, and so might send traces to another place or without their key.
func readSettings() (*settings, error) {
	if err := cmp.Or(checkExporter(), checkProtocol(), checkHeaders()); err != nil {
		return nil, err
	}
	address, err := readAddress()
	if err != nil {
		return nil, err
	}
	config, err := readCertificates()
	if err != nil {
		return nil, err
	}
	milliseconds, err := strconv.ParseUint(cmp.Or(setting("TIMEOUT"), "10000"), 10, 31)
	if err != nil {
		return nil, errors.New("OTEL_EXPORTER_OTLP_TIMEOUT is not a number of milliseconds")
	}
	return &settings{address: address, tls: config, timeout: time.Duration(milliseconds) * time.Millisecond}, nil
}

func checkExporter() error {
	names := word("OTEL_TRACES_EXPORTER")
	list := strings.Split(strings.ReplaceAll(names, " ", ""), ",")
	if names != "" && !slices.Contains(list, "otlp") {
		return fmt.Errorf("OTEL_TRACES_EXPORTER is %q; use otlp or none", names)
	}
	return nil
}

func checkProtocol() error {
	protocol := protocolName()
	if protocol != "" && protocol != "http/protobuf" && protocol != "http/json" {
		return fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; use http/protobuf or http/json, usually on the collector's port 4318", protocol)
	}
	return nil
}

func protocolName() string { return strings.ToLower(setting("PROTOCOL")) }

func checkHeaders() error {
	for pair := range strings.SplitSeq(setting("HEADERS"), ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		_, value, paired := strings.Cut(pair, "=")
		_, err := url.PathUnescape(value)
		if !paired || err != nil {
			return errors.New("OTEL_EXPORTER_OTLP_HEADERS is not NAME=VALUE,… with percent-encoded values")
		}
	}
	return nil
}

func readAddress() (*url.URL, error) {
	address, err := url.Parse(cmp.Or(setting("ENDPOINT"), "http://localhost:4318"))
	if err != nil || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("OTEL_EXPORTER_OTLP_ENDPOINT is not an address that starts with http:// or https://")
	}
	if os.Getenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") != "" {
		return address, nil
	}
	address.Path = cmp.Or(address.Path, "/") // so that the joined path is absolute
	return address.JoinPath("v1", "traces"), nil
}

func readCertificates() (*tls.Config, error) {
	config := new(tls.Config)
	if path := setting("CERTIFICATE"); path != "" {
		pem, err := os.ReadFile(path)
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CERTIFICATE: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CERTIFICATE: %s holds no PEM certificate", path)
		}
	}
	if path := setting("CLIENT_CERTIFICATE"); path != "" {
		pair, err := tls.LoadX509KeyPair(path, setting("CLIENT_KEY"))
		if err != nil {
			return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

func wantsTraces() bool {
	exporter := word("OTEL_TRACES_EXPORTER")
	if word("OTEL_SDK_DISABLED") == "true" || exporter == "none" {
		return false
	}
	return exporter != "" || setting("ENDPOINT") != ""
}

func wantsContent() bool {
	mode := word("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
	return mode == "true" || mode == "span_only" || mode == "span_and_event"
}

// word returns a variable whose case does not matter.
func word(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

// setting returns one of the exporter's variables, in which that for traces comes first.
func setting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}
