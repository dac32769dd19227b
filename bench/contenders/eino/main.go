// Eino is a ChatModelAgent of Eino's ADK. Its checkpoints stay in memory.
package main

import (
	"context"
	"errors"
	"io"

	"github.com/cloudwego/eino-ext/components/model/openai"
	"github.com/cloudwego/eino/adk"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/schema"

	"github.com/compose/compose/bench/internal/work"
)

// checkpoints holds the latest one.
type checkpoints struct {
	id   string
	data []byte
}

func (c *checkpoints) Get(_ context.Context, id string) ([]byte, bool, error) {
	return c.data, id == c.id, nil
}

func (c *checkpoints) Set(_ context.Context, id string, data []byte) error {
	c.id, c.data = id, data
	return nil
}

func newAgent(ctx context.Context, b *work.Bench) (adk.Agent, error) {
	model, modelErr := openai.NewChatModel(ctx, &openai.ChatModelConfig{BaseURL: b.URL, APIKey: b.Key, Model: work.Model, HTTPClient: b.Client})
	lookup, lookupErr := utils.InferTool("lookup", work.LookupDoc, b.Lookup)
	ship, shipErr := utils.InferTool("ship", work.ShipDoc, func(ctx context.Context, args work.Args) (string, error) {
		if _, _, approved := tool.GetResumeContext[bool](ctx); !approved {
			return "", tool.Interrupt(ctx, "approve?")
		}
		return b.Ship(ctx, args)
	})
	if err := errors.Join(modelErr, lookupErr, shipErr); err != nil {
		return nil, err
	}
	return adk.NewChatModelAgent(ctx, &adk.ChatModelAgentConfig{
		Name: "bench", Description: "Reports on records.", Instruction: work.System, Model: model, MaxIterations: work.MaxTurns,
		ToolsConfig: adk.ToolsConfig{ToolsNodeConfig: compose.ToolsNodeConfig{Tools: []tool.BaseTool{lookup, ship}}},
	})
}

// follow reads a run's events, and returns the id of the interrupt if there is one.
func follow(events *adk.AsyncIterator[*adk.AgentEvent], show func(string)) (interrupt string, err error) {
	for event, more := events.Next(); more && err == nil; event, more = events.Next() {
		switch {
		case event.Err != nil:
			err = event.Err
		case event.Action != nil && event.Action.Interrupted != nil:
			interrupt = event.Action.Interrupted.InterruptContexts[0].ID
		case event.Output != nil && event.Output.MessageOutput != nil && event.Output.MessageOutput.IsStreaming:
			err = drain(event.Output.MessageOutput, show)
		}
	}
	return interrupt, err
}

func drain(output *adk.MessageVariant, show func(string)) error {
	defer output.MessageStream.Close()
	for {
		piece, err := output.MessageStream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if output.Role == schema.Assistant {
			show(piece.Content)
		}
	}
}

func main() {
	work.Main(func(ctx context.Context, b *work.Bench) (work.Agent, error) {
		agent, err := newAgent(ctx, b)
		if err != nil {
			return nil, err
		}
		config, store := adk.RunnerConfig{Agent: agent, EnableStreaming: true}, new(checkpoints)
		if b.Pause { // the other jobs do not pay for checkpoints
			config.CheckPointStore = store
		}
		runner := adk.NewRunner(ctx, config)
		return func(ctx context.Context, prompt string, show func(string)) error {
			var options []adk.AgentRunOption
			if b.Pause {
				options = append(options, adk.WithCheckPointID(prompt))
			}
			interrupt, err := follow(runner.Query(ctx, prompt, options...), show)
			if err != nil || interrupt == "" {
				return err
			}
			b.Saved(len(store.data))
			events, err := runner.ResumeWithParams(ctx, prompt, &adk.ResumeParams{Targets: map[string]any{interrupt: true}})
			if err == nil {
				_, err = follow(events, show)
			}
			return err
		}, nil
	})
}
