package openai_test

import (
	"context"
	"fmt"
	"log"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/llm/provider"
)

func Example() {
	server := llmtest.NewServer(llmtest.Script(llmtest.Say("Hello there.")))
	defer server.Close()

	model, err := openai.Chat().New(provider.Config{Model: "gpt-6-luna", BaseURL: server.URL})
	if err != nil {
		log.Panic(err)
	}
	req := &llm.Request{Messages: []*llm.Message{{Role: llm.RoleUser, Text: "Hello"}}}
	if _, err := model.Generate(context.Background(), req, func(d llm.Delta) { fmt.Printf("%q\n", d.Text) }); err != nil {
		log.Panic(err)
	}
	// Output:
	// "Hello "
	// "there."
}
