package flow_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/testkit/rig"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// weatherFlow starts an MCP server and a session of a flow that can call it. The
// steps start on line 6. calls counts those that reach the server's tool.
func weatherFlow(t *testing.T, steps string) (s *rig.Session, calls *atomic.Int32) {
	type query struct {
		City string `json:"city"`
	}
	type forecast struct {
		Degrees int `json:"degrees"`
	}
	calls = new(atomic.Int32)
	server := mcp.NewServer(&mcp.Implementation{Name: "weather"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "forecast"}, func(context.Context, *mcp.CallToolRequest, query) (*mcp.CallToolResult, forecast, error) {
		calls.Add(1)
		return nil, forecast{Degrees: 4}, nil
	})
	listener := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(listener.Close)

	source := fmt.Sprintf("layers:\n- {type: mcp, config: {url: %q}}\n- type: flow\n  config:\n    steps:", listener.URL)
	return rig.Start(t, source+steps), calls
}

func TestACorrectCallOfAnMCPToolRuns(t *testing.T) {
	s, calls := weatherFlow(t, `
    - {id: oslo, call: forecast, with: {city: Oslo}}
    - value: ${steps.oslo.degrees + 1}`)
	result := s.Prompt("Go.")

	rig.Must(t, s.Err)
	rig.Equal(t, string(result.Output), "5")
	rig.Equal(t, calls.Load(), 1)
}

func TestAnMCPToolIsCheckedBeforeAnyStepRuns(t *testing.T) {
	s, calls := weatherFlow(t, `
    - {id: oslo, call: forecast, with: {city: Oslo}}
    - {call: forcast}
    - {call: forecast, with: {cty: Oslo}}
    - {call: forecast, with: {city: 7}}
    - value: ${steps.oslo.degres}`)
	result := s.Prompt("Go.")

	rig.Equal(t, result.Error.Code, runner.CodeInvalidSpec)
	rig.Equal(t, calls.Load(), 0)
	problems, _ := errors.AsType[spec.Problems](s.Err)
	var got []string
	for _, problem := range problems {
		got = append(got, problem.String())
	}
	rig.Match(t, got,
		`s.yaml:7:8: …: unknown tool "forcast"; did you mean "forecast"?`,
		`s.yaml:8:31: …has the unknown key "cty"; did you mean "city"?`,
		`s.yaml:9:37: …: city must be a string, not a number`,
		`s.yaml:10:27: …: unknown field "degres" in steps.oslo; did you mean "degrees"?`)
}
