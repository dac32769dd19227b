package llmtest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/llmtest"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/llm/provider"
)

// In a test, llmtest.Serve(t, replies...) does the work of the first two lines.
func Example() {
	server := llmtest.NewServer(llmtest.Script(llmtest.Call("ship", `{"version":"2.4"}`)))
	defer server.Close()

	model, err := openai.Chat().New(provider.Config{Model: "any", BaseURL: server.URL})
	if err != nil {
		log.Panic(err)
	}
	resp, err := model.Generate(context.Background(), &llm.Request{Messages: []*llm.Message{{Role: llm.RoleUser, Text: "Ship 2.4"}}}, nil)
	if err != nil {
		log.Panic(err)
	}
	call := resp.Message.Calls[0]
	fmt.Printf("%s: %s %s\n", server.Requests()[0].Last().Text, call.Name, call.Args)
	// Output: Ship 2.4: ship {"version":"2.4"}
}
