package mcp_test

import (
	"context"
	"net/http"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
)

func TestAServersProgressPrecedesItsResult(t *testing.T) {
	server := sdk.NewServer(&sdk.Implementation{Name: "test"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "copy"}, func(ctx context.Context, req *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
		token := req.Params.GetProgressToken()
		for _, note := range []sdk.ProgressNotificationParams{
			{ProgressToken: token, Progress: 0.5},
			{ProgressToken: "of another call", Progress: 2},
			{ProgressToken: token, Progress: 3, Total: 10, Message: "with a-long-token"},
		} {
			if err := req.Session.NotifyProgress(ctx, &note); err != nil {
				return nil, nil, err
			}
		}
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: "copied"}}}, nil, nil
	})
	serve(t, sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, nil).ServeHTTP)

	var got []string
	for _, e := range succeed(t, files(remote, calls("copy")).Plan(t)).Events {
		switch data := e.Data.(type) {
		case *runner.ToolProgress:
			got = append(got, data.Message)
		case *runner.ToolFinished:
			got = append(got, data.Content)
		}
	}
	rig.Equal(t, got, []string{"0.5", "with [redacted] (3 of 10)", "copied"})
}
