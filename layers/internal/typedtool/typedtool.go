// Package typedtool makes tools of the methods of a layer's instance.
package typedtool

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// New completes a tool, whose calls go to a method of the instance that its
// layer has in their run. Its parameters are the [spec.SchemaFor] In.
func New[Instance, In any](tool *runner.Tool, method func(Instance, context.Context, In) (runner.ToolResult, error)) *runner.Tool {
	tool.Parameters = json.RawMessage(spec.SchemaFor[In]())
	tool.Run = func(ctx context.Context, call *runner.Call) (runner.ToolResult, error) {
		var in In
		if err := schema.Unmarshal(call.Args, &in); err != nil {
			return runner.ToolResult{}, fmt.Errorf("the arguments are invalid: %w", err)
		}
		return method(call.Layer.Value.(Instance), ctx, in)
	}
	return tool
}
