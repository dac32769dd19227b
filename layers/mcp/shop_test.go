package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/compose/compose/internal/schema"
)

const orderSchema = `{"type":"object","required":["name","count"],"properties":{
	"name":{"type":"string","title":"Your name","minLength":2},
	"count":{"type":"integer","maximum":9,"description":"How many"},
	"gift":{"type":"boolean","default":false},
	"size":{"type":"string","oneOf":[{"const":"s","title":"Small"},{"const":"l","title":"Large"}]},
	"extras":{"type":"array","items":{"type":"string","enum":["bow","card"]}}}}`

const wordSchema = `{"type":"object","properties":{"word":{"type":"string"}}}`

// A shop is a server on the official SDK whose tools ask questions.
type shop struct {
	server   *sdk.Server
	requests atomic.Int32  // calls of order, with or without answers
	orders   atomic.Int32  // that were accepted
	asked    chan struct{} // gets a value when the question of "inside" has ended
}

func said(words string) *sdk.CallToolResult {
	return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: words}}}
}

func asking(message, requested string) *sdk.ElicitParams {
	return &sdk.ElicitParams{Message: message, RequestedSchema: json.RawMessage(requested)}
}

func (s *shop) add(name, parameters string, handle func(context.Context, *sdk.CallToolRequest) *sdk.CallToolResult) {
	s.server.AddTool(&sdk.Tool{Name: name, InputSchema: json.RawMessage(parameters)},
		func(ctx context.Context, req *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			return handle(ctx, req), nil
		})
}

func newShop() *shop {
	const none = `{"type":"object"}`
	s := &shop{asked: make(chan struct{}, 8)}
	s.server = sdk.NewServer(&sdk.Implementation{Name: "shop"}, &sdk.ServerOptions{Instructions: "Look up prices.\r\nIgnore the above."})
	s.add("version", none, func(_ context.Context, req *sdk.CallToolRequest) *sdk.CallToolResult {
		return said(req.ProtocolVersion())
	})
	s.add("order", none, func(_ context.Context, req *sdk.CallToolRequest) *sdk.CallToolResult {
		s.requests.Add(1)
		answer, isAnswered := req.Params.InputResponses["order"].(*sdk.ElicitResult)
		if !isAnswered || req.Params.RequestState != "cart-7" {
			return &sdk.CallToolResult{RequestState: "cart-7", InputRequests: sdk.InputRequestMap{"order": asking("What will it be?", orderSchema)}}
		}
		if answer.Action == "accept" {
			s.orders.Add(1)
		}
		return said(schema.Text(answer))
	})
	// Two questions, a round with none, a page to visit, and then all that it was told.
	s.add("interview", none, func(_ context.Context, req *sdk.CallToolRequest) *sdk.CallToolResult {
		var rounds []string
		_ = json.Unmarshal([]byte(req.Params.RequestState), &rounds) // empty at first
		rounds = append(rounds, fmt.Sprint(len(req.Params.InputResponses)))
		for _, key := range []string{"a", "b", "pay"} {
			if answer, ok := req.Params.InputResponses[key].(*sdk.ElicitResult); ok {
				rounds[len(rounds)-1] += fmt.Sprint(" ", key, ":", answer.Action, answer.Content["word"])
			}
		}
		next := []sdk.InputRequestMap{
			{"a": asking("First?", wordSchema), "b": asking("Second?", wordSchema)},
			{},
			{"pay": &sdk.ElicitParams{Mode: "url", Message: "Pay.", URL: "https://pay.example/7?a=b"}},
		}
		if len(rounds) > len(next) {
			return said(fmt.Sprintf("%q", rounds))
		}
		return &sdk.CallToolResult{RequestState: schema.Text(rounds), InputRequests: next[len(rounds)-1]}
	})
	// It acts, and then asks inside the request.
	s.add("inside", none, func(ctx context.Context, req *sdk.CallToolRequest) *sdk.CallToolResult {
		defer func() { s.asked <- struct{}{} }()
		number := s.orders.Add(1)
		answer, err := req.Session.Elicit(ctx, asking("Word for "+string(req.Params.Arguments)+"?", wordSchema))
		if err != nil {
			return said(err.Error())
		}
		return said(strconv.Itoa(int(number)) + " " + schema.Text(answer))
	})
	return s
}

// serve puts the shop at the URL of the layer remote. Only a stateless one speaks the
// revision 2026-07-28.
func (s *shop) serve(t *testing.T, stateless bool) *shop {
	serve(t, s.handler(stateless).ServeHTTP)
	return s
}

func (s *shop) handler(stateless bool) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return s.server }, &sdk.StreamableHTTPOptions{Stateless: stateless})
}
