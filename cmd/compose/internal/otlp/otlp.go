// Package otlp sends traces where the standard OTEL_ variables say, by OTLP over HTTP.
package otlp

import (
	"context"
	"fmt"
	"os"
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
	if !wantsTraces() {
		return ctx, func() {}
	}
	p := &pipeline{ctx: context.WithoutCancel(ctx), warn: warn}
	return runner.WithObserver(ctx, p.observe), p.flush
}

// A pipeline takes the spans of all a process's runs to the collector.
type pipeline struct {
	ctx  context.Context
	warn func(error)

	once     sync.Once
	provider *sdk.TracerProvider // nil if it is not set up, or could not be
}

func (p *pipeline) setUp() {
	exporter, err := newExporter(p.ctx, p.warn)
	if err != nil {
		p.warn(fmt.Errorf("no traces are sent: %w", err))
		return
	}
	// A malformed OTEL_RESOURCE_ATTRIBUTES still gives its good part, and the provider reports the rest.
	service, _ := resource.New(p.ctx, resource.WithAttributes(attribute.String("service.name", "compose")), resource.WithTelemetrySDK())
	service, _ = resource.Merge(service, resource.Environment())
	p.provider = sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
}

// observe is a [runner.Observer].
func (p *pipeline) observe(ctx context.Context, spec, session string) (func(runner.Event), func()) {
	p.once.Do(p.setUp)
	if p.provider == nil {
		return func(runner.Event) {}, func() {}
	}
	caller := propagation.MapCarrier{"traceparent": os.Getenv("TRACEPARENT"), "tracestate": os.Getenv("TRACESTATE")}
	ctx = propagation.TraceContext{}.Extract(ctx, caller)
	observer := tracing.Observer(p.provider, tracing.Options{Content: wantsContent()})
	return observer(ctx, spec, session)
}

func (p *pipeline) flush() {
	p.once.Do(func() {}) // waits for a set-up under way, and prevents a later one
	if p.provider == nil {
		return
	}
	ctx, cancel := context.WithTimeout(p.ctx, flushTime)
	defer cancel()
	if err := p.provider.Shutdown(ctx); err != nil {
		p.warn(fmt.Errorf("the collector did not take the last traces within %s", flushTime))
	}
}
