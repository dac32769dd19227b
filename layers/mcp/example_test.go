package mcp_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/layers"
	"github.com/compose/compose/layers/mcp"
	"github.com/compose/compose/layers/model"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

func Example() {
	weather := sdk.NewServer(&sdk.Implementation{Name: "weather"}, nil)
	sdk.AddTool(weather, &sdk.Tool{Name: "forecast"}, func(context.Context, *sdk.CallToolRequest, struct{}) (*sdk.CallToolResult, any, error) {
		fmt.Println("the server is asked")
		return nil, map[string]string{"sky": "rain"}, nil
	})
	server := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return weather }, nil))
	defer server.Close()

	script := []model.Turn{{ToolCalls: []model.ToolCall{{Name: "weather_forecast"}}}, {Text: "Take a coat."}}
	plan, err := compositor.Resolve(&spec.Spec{Layers: []spec.Layer{
		{Type: "mcp", Config: mcp.Config{URL: spec.Template(server.URL), Prefix: "weather_"}},
		{Type: "model", Config: model.Config{Provider: "script", Script: script}},
	}}, layers.Builtin())
	if err != nil {
		log.Panic(err)
	}
	res, err := runner.Run(context.Background(), plan, runner.Request{Prompt: "What shall I wear?"})
	fmt.Println(res.Text(), err, plan.Close())
	// Output:
	// the server is asked
	// Take a coat. <nil> <nil>
}
