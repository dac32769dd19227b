package knowledge_test

import (
	"context"
	"fmt"
	"log"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/knowledge"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A program's own store grounds an answer. The model here is scripted, and its
// second citation is made up.
func Example() {
	wiki := knowledge.RetrieverFunc(func(context.Context, knowledge.Query) ([]knowledge.Hit, error) {
		return []knowledge.Hit{{Source: "wiki/returns", Text: "Returns are free for 30 days."}}, nil
	})
	registry := layers.Builtin().With(knowledge.RetrieverType("wiki", wiki))

	plan, err := compositor.Resolve(&spec.Spec{Layers: []spec.Layer{
		{Type: "wiki"},
		{Type: "knowledge", Deps: map[string]string{"retriever": "wiki"}},
		{Type: "model", Config: model.Config{Provider: "script", Script: []model.Turn{{Text: "Yes [1], worldwide [2]."}}}},
	}}, registry)
	if err != nil {
		log.Fatal(err)
	}
	result, err := runner.Run(context.Background(), plan, runner.Request{Prompt: "Are returns free?"})
	if err != nil {
		log.Fatal(err)
	}
	for _, citation := range result.Citations {
		fmt.Printf("[%d] source %q, unknown %t\n", citation.Number, citation.Source, citation.Unknown)
	}
	_ = plan.Close()
	// Output:
	// [1] source "wiki/returns", unknown false
	// [2] source "", unknown true
}
