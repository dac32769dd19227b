package history_test

import (
	"context"
	"fmt"
	"log"
	"strings"
	"testing/fstest"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers/history"
	"github.com/compose/compose/layers/history/tiktoken"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

const support = `
layers:
  - type: history
  - type: model
    config: {provider: script, context_window: 2000, script: [{text: Noted.}, {text: Noted.}, {text: It has shipped.}]}
`

func Example() {
	registry := compositor.NewRegistry(history.Type(history.WithTokenizer(tiktoken.Count)), model.Type())
	file, err := spec.LoadFS(fstest.MapFS{"support.yaml": {Data: []byte(support)}}, "support.yaml")
	if err != nil {
		log.Fatal(err)
	}
	plan, err := compositor.Resolve(file, registry)
	if err != nil {
		log.Fatal(err)
	}
	req := runner.Request{OnEvent: func(e runner.Event) {
		if compacted, ok := e.Data.(*runner.Compacted); ok {
			fmt.Println(compacted.Step)
		}
	}}
	story := strings.Repeat("It is a long story. ", 100)
	for _, req.Prompt = range []string{story + "My order is A-1042.", story, story + "Where is it?"} {
		res, err := runner.Run(context.Background(), plan, req)
		if err != nil {
			log.Fatal(err)
		}
		req.Snapshot = res.Snapshot
	}
	summary := req.Snapshot.Messages[0].Text
	fmt.Println(summary[strings.LastIndex(summary, "\n")+1:])
	// Output:
	// summarize
	// Identifiers from the user: A-1042
}
