// Package traceheader carries W3C Trace Context fields, such as traceparent, in
// a context. A tool can so pass a trace on without linking OpenTelemetry.
package traceheader

import (
	"context"
	"net/http"
)

type fieldsKey struct{}

// With returns a context that has the fields, whose names are in lower case.
func With(ctx context.Context, fields map[string]string) context.Context {
	return context.WithValue(ctx, fieldsKey{}, fields)
}

// From returns a context's fields, or nil. They must not be changed.
func From(ctx context.Context) map[string]string {
	fields, _ := ctx.Value(fieldsKey{}).(map[string]string)
	return fields
}

// Set adds a context's fields to a request's header, unless that names a trace already.
func Set(ctx context.Context, header http.Header) {
	if header.Get("Traceparent") != "" {
		return
	}
	for name, value := range From(ctx) {
		header.Set(name, value)
	}
}
