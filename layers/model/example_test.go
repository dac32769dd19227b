package model_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A program that links one adapter, and brings its own HTTP client.
func ExampleType() {
	server := llmtest.NewServer(llmtest.Script(llmtest.Say("Hello.")))
	defer server.Close()

	client := &http.Client{Transport: http.DefaultTransport}
	registry := compositor.NewRegistry(model.Type(openai.Chat().WithClient(client)))

	plan, err := compositor.Resolve(&spec.Spec{Layers: []spec.Layer{
		{Type: "model", Config: model.Config{Provider: "openai", Model: "gpt-6-luna", BaseURL: server.URL}},
	}}, registry)
	if err != nil {
		log.Panic(err)
	}
	defer plan.Close()
	result, err := runner.Run(context.Background(), plan, runner.Request{Prompt: "Hello"})
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Text())
	// Output: Hello.
}
