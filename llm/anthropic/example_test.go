package anthropic_test

import (
	"context"
	"fmt"
	"log"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/anthropic"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/llm/provider"
)

func Example() {
	server := llmtest.NewServer(llmtest.Script(llmtest.Reply{Reasoning: "Six sevens.", Text: "42"}))
	defer server.Close()

	config := provider.Config{Model: "claude-haiku-4-5", BaseURL: server.Host, Settings: provider.Settings{Reasoning: "low"}}
	model, err := anthropic.Provider().New(config)
	if err != nil {
		log.Panic(err)
	}
	resp, err := model.Generate(context.Background(), &llm.Request{Messages: []*llm.Message{{Role: llm.RoleUser, Text: "6 * 7?"}}}, nil)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(resp.Message.Reasoning, resp.Message.Text)
	// Output: Six sevens. 42
}
