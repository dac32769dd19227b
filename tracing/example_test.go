package tracing_test

import (
	"context"
	"fmt"
	"log"

	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
	"github.com/compose/compose/tracing"
)

func Example() {
	plan, err := compositor.Resolve(&spec.Spec{Name: "greeter", Layers: []spec.Layer{
		{Type: "model", Config: model.Config{Provider: "script", Script: []model.Turn{{Text: "Hello."}}}},
	}}, layers.Builtin())
	if err != nil {
		log.Fatal(err)
	}
	recorder := tracetest.NewSpanRecorder()
	provider := sdk.NewTracerProvider(sdk.WithSpanProcessor(recorder))

	ctx := runner.WithObserver(context.Background(), tracing.Observer(provider, tracing.Options{}))
	_, err = runner.Run(ctx, plan, runner.Request{Prompt: "Hi."})

	for _, span := range recorder.Ended() {
		fmt.Println(span.Name())
	}
	fmt.Println(err)
	// Output:
	// chat script
	// invoke_agent greeter
	// <nil>
}
