package guardrail_test

import (
	"context"
	"fmt"
	"log"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/guardrail"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func Example() {
	file, err := spec.Load("../../examples/compositions/guardrail.yaml")
	if err != nil {
		log.Fatal(err)
	}
	plan, err := compositor.Resolve(file, layers.Builtin())
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()

	_, err = runner.Run(context.Background(), plan, runner.Request{OnEvent: func(e runner.Event) {
		if started, ok := e.Data.(*runner.RunStarted); ok {
			fmt.Println(started.Prompt)
		}
	}})
	fmt.Println(err)
	// Output:
	// I paid with [removed]. Where is my order?
	// <nil>
}

func ExampleFunc() {
	short := guardrail.Func("short", func(_ context.Context, text runner.Text) (guardrail.Verdict, error) {
		return guardrail.Verdict{Pass: len(text.Value) <= 10}, nil
	})
	plan, err := compositor.Resolve(&spec.Spec{Name: "greeter", Layers: []spec.Layer{
		{Type: "guardrail", Config: guardrail.Config{Func: "short", Message: "Say less."}},
		{Type: "model", Config: model.Config{Provider: "script", Script: []model.Turn{{Text: "Hello."}}}},
	}}, layers.Builtin().With(guardrail.Type(short)))
	if err != nil {
		log.Fatal(err)
	}
	defer plan.Close()

	result, _ := runner.Run(context.Background(), plan, runner.Request{Prompt: "Good morning to you."})
	fmt.Println(result.Error.Code, result.Error.Reason)
	fmt.Println(result.Error.Message)
	// Output:
	// content_filter guardrail
	// the prompt was blocked by "guardrail": Say less.
}
