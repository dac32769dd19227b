package knowledge

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/compose/compose/layers/internal/step"
	"github.com/compose/compose/runner"
)

const toolName = "knowledge_search"

// returns is the schema of a step's result, a list of [shownPassage].
const returns = `{"type":"array","items":{"type":"object","required":["source","text"],"additionalProperties":false,"properties":{` +
	`"number":{"type":"integer"},"source":{"type":"string"},"lines":{"type":"array","items":{"type":"integer"}},` +
	`"page":{"type":"integer"},"id":{"type":"string"},"heading":{"type":"string"},"text":{"type":"string"}}}}`

// newTool returns the one tool that searches the given layers.
func newTool(layers []*layer) *runner.Tool {
	description := "Search the knowledge base for passages that answer a question."
	for _, l := range layers {
		if l.config.Description != "" || len(layers) > 1 {
			description += fmt.Sprintf("\n- %s: %s", l.name, l.config.Description)
		}
	}
	properties := map[string]any{
		"query": map[string]any{"type": "string", "pattern": `\S`, "description": "A question, or the words that a passage would use."},
	}
	if len(layers) > 1 {
		properties["collections"] = map[string]any{
			"type": "array", "items": map[string]any{"type": "string", "enum": names(layers)},
			"description": "Where to search. Default: everywhere.",
		}
	}
	parameters, _ := json.Marshal(map[string]any{
		"type": "object", "properties": properties, "required": []string{"query"}, "additionalProperties": false,
	})
	return &runner.Tool{
		Name: toolName, Description: description, Parameters: parameters, Returns: json.RawMessage(returns),
		Run: runTool, Idempotent: true, ReadOnly: true,
	}
}

func runTool(ctx context.Context, call *runner.Call) (runner.ToolResult, error) {
	var args struct {
		Query       string
		Collections []string
	}
	if err := json.Unmarshal(call.Args, &args); err != nil {
		return runner.ToolResult{}, err
	}
	lib := call.Layer.Value.(*instance).library
	layers := slices.DeleteFunc(inMode(lib.layers, toolMode), func(l *layer) bool {
		return len(args.Collections) > 0 && !slices.Contains(args.Collections, l.name)
	})
	found, err := lib.retrieve(ctx, layers, args.Query, call.Step != "")
	if err != nil {
		return runner.ToolResult{}, fmt.Errorf("%s: %w", runner.AsError(err).Code, err)
	}
	if len(found.Grounding) > step.MaxResult {
		return runner.ToolResult{}, step.TooLarge("the list of passages")
	}
	runner.Emit(ctx, found)
	return runner.ToolResult{Content: found.Grounding}, nil
}
