// Package otlp sends traces where the standard OTEL_ variables say.
//
// It has an exporter of its own, for OTLP over HTTP. The stock one links gRPC
// and the protobuf runtime, which set themselves up at every start of the
// program, whether or not it traces.
package otlp

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/compose/compose/runner"
	"github.com/compose/compose/tracing"
)

// flushTime bounds how long a collector can keep the program from ending.
const flushTime = 3 * time.Second

// Trace returns a context whose runs are traced if the environment asks for it,
// and the function that sends the last spans. Nothing is set up before the first
// run. Trouble goes to warn, and never to a run.
func Trace(ctx context.Context, warn func(error)) (_ context.Context, flush func()) {
	if !wanted() {
		return ctx, func() {}
	}
	var (
		once     sync.Once
		provider *sdk.TracerProvider
		observer runner.Observer
	)
	setUp := func() {
		exporter, err := newExporter(warn)
		if err != nil {
			warn(fmt.Errorf("no traces are sent: %w", err))
			return
		}
		// A malformed OTEL_RESOURCE_ATTRIBUTES still gives its good part, and the provider reports the rest.
		about, _ := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", "compose")), resource.WithTelemetrySDK())
		about, _ = resource.Merge(about, resource.Environment())
		provider = sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(about))
		observer = tracing.Observer(provider, tracing.Options{Content: wantsContent()})
	}
	caller := propagation.MapCarrier{"traceparent": os.Getenv("TRACEPARENT"), "tracestate": os.Getenv("TRACESTATE")}
	traced := runner.WithObserver(ctx, func(ctx context.Context, spec, session string) (func(runner.Event), func()) {
		if once.Do(setUp); observer == nil {
			return func(runner.Event) {}, func() {}
		}
		return observer(propagation.TraceContext{}.Extract(ctx, caller), spec, session)
	})
	return traced, func() {
		if once.Do(func() {}); provider == nil {
			return
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTime)
		defer cancel()
		if provider.Shutdown(ctx) != nil {
			warn(fmt.Errorf("the collector did not take the last traces within %s", flushTime))
		}
	}
}

func word(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

func wanted() bool {
	exporter := word("OTEL_TRACES_EXPORTER")
	return word("OTEL_SDK_DISABLED") != "true" && exporter != "none" && exporter+setting("ENDPOINT") != ""
}

func wantsContent() bool {
	mode := word("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT")
	return mode == "true" || mode == "span_only" || mode == "span_and_event"
}

// setting returns one of the exporter's variables, in which that for traces comes first.
func setting(name string) string {
	return strings.TrimSpace(cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name)))
}
