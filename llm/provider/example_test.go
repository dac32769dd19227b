package provider_test

import (
	"fmt"

	"github.com/compose/compose/llm"
	"github.com/compose/compose/llm/openai"
	"github.com/compose/compose/llm/provider"
)

// A preset for a host that speaks chat completions is a copy with new defaults.
func ExampleProvider() {
	gateway := openai.Chat()
	gateway.Name, gateway.BaseURL, gateway.BaseURLEnv, gateway.KeyEnv = "gateway", "https://llm.example.com/v1", "", "GATEWAY_KEY"

	model, err := gateway.New(provider.Config{Model: "large", BaseURL: gateway.BaseURL})
	fmt.Println(llm.Describe(model).Name, err)
	// Output: large <nil>
}
