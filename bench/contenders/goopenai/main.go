// Goopenai is a loop written by hand over the client go-openai.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/sashabaranov/go-openai"

	"github.com/compose/compose/bench/internal/work"
)

func tool(name, description string) openai.Tool {
	return openai.Tool{Type: openai.ToolTypeFunction, Function: &openai.FunctionDefinition{
		Name: name, Description: description, Parameters: json.RawMessage(work.Parameters),
	}}
}

func ask(ctx context.Context, client *openai.Client, req openai.ChatCompletionRequest, show func(string)) (calls []openai.ToolCall, err error) {
	stream, err := client.CreateChatCompletionStream(ctx, req)
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	for {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return calls, nil
		} else if err != nil {
			return nil, err
		}
		for _, choice := range chunk.Choices {
			show(choice.Delta.Content)
			for _, piece := range choice.Delta.ToolCalls {
				if piece.ID != "" {
					calls = append(calls, piece)
				} else {
					calls[len(calls)-1].Function.Arguments += piece.Function.Arguments
				}
			}
		}
	}
}

func main() {
	work.Main(func(_ context.Context, b *work.Bench) (work.Agent, error) {
		config := openai.DefaultConfig(b.Key)
		config.BaseURL, config.HTTPClient = b.URL, b.Client
		client := openai.NewClientWithConfig(config)
		tools := []openai.Tool{tool("lookup", work.LookupDoc), tool("ship", work.ShipDoc)}
		return func(ctx context.Context, prompt string, show func(string)) error {
			req := openai.ChatCompletionRequest{
				Model: work.Model, Tools: tools, StreamOptions: &openai.StreamOptions{IncludeUsage: true},
				Messages: []openai.ChatCompletionMessage{{Role: "system", Content: work.System}, {Role: "user", Content: prompt}},
			}
			for {
				calls, err := ask(ctx, client, req, show)
				if err != nil || len(calls) == 0 {
					return err
				}
				req.Messages = append(req.Messages, openai.ChatCompletionMessage{Role: "assistant", ToolCalls: calls})
				for _, call := range calls {
					var args work.Args
					if err := json.Unmarshal([]byte(call.Function.Arguments), &args); err != nil {
						return err
					}
					req.Messages = append(req.Messages, openai.ChatCompletionMessage{Role: "tool", ToolCallID: call.ID, Content: work.Record(args.Number)})
				}
			}
		}, nil
	})
}
