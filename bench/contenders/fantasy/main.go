// Fantasy is an agent of charm.land/fantasy, which cannot suspend a run.
package main

import (
	"context"

	"charm.land/fantasy"
	"charm.land/fantasy/providers/openai"

	"github.com/compose/compose/bench/internal/work"
)

func tool(name, description string, run func(context.Context, work.Args) (string, error)) fantasy.AgentTool {
	return fantasy.NewAgentTool(name, description, func(ctx context.Context, args work.Args, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
		result, err := run(ctx, args)
		return fantasy.NewTextResponse(result), err
	})
}

func main() {
	work.Main(func(ctx context.Context, b *work.Bench) (work.Agent, error) {
		provider, err := openai.New(openai.WithBaseURL(b.URL), openai.WithAPIKey(b.Key), openai.WithHTTPClient(b.Client))
		if err != nil {
			return nil, err
		}
		model, err := provider.LanguageModel(ctx, work.Model)
		if err != nil {
			return nil, err
		}
		agent := fantasy.NewAgent(model, fantasy.WithSystemPrompt(work.System),
			fantasy.WithTools(tool("lookup", work.LookupDoc, b.Lookup), tool("ship", work.ShipDoc, b.Ship)))
		return func(ctx context.Context, prompt string, show func(string)) error {
			_, err := agent.Stream(ctx, fantasy.AgentStreamCall{Prompt: prompt, OnTextDelta: func(_, text string) error {
				show(text)
				return nil
			}})
			return err
		}, nil
	})
}
