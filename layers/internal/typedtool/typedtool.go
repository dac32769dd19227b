// Package typedtool makes tools of Go functions that take their arguments as a struct.
package typedtool

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// Func completes a tool whose calls go to f. Its parameters are the
// [spec.SchemaFor] In.
func Func[In any](tool *runner.Tool, f func(context.Context, *runner.Call, In) (runner.ToolResult, error)) *runner.Tool {
	tool.Parameters = json.RawMessage(spec.SchemaFor[In]())
	tool.Run = func(ctx context.Context, call *runner.Call) (runner.ToolResult, error) {
		var in In
		// The runner always gives arguments. A test of a tool that takes none may not.
		if len(call.Args) > 0 {
			if err := schema.Unmarshal(call.Args, &in); err != nil {
				return runner.ToolResult{}, fmt.Errorf("the arguments are invalid: %w", err)
			}
		}
		return f(ctx, call, in)
	}
	return tool
}

// New is [Func] for a method of the instance that the tool's layer has in the run
// of each call.
func New[Instance, In any](tool *runner.Tool, method func(Instance, context.Context, In) (runner.ToolResult, error)) *runner.Tool {
	return Func(tool, func(ctx context.Context, call *runner.Call, in In) (runner.ToolResult, error) {
		return method(call.Layer.Value.(Instance), ctx, in)
	})
}

// WithSteps is [New] for a tool that answers a flow's steps with another method
// than a model's calls.
func WithSteps[Instance, In any](tool *runner.Tool, forModel, forStep func(Instance, context.Context, In) (runner.ToolResult, error)) *runner.Tool {
	return Func(tool, func(ctx context.Context, call *runner.Call, in In) (runner.ToolResult, error) {
		instance := call.Layer.Value.(Instance)
		if call.Step != "" {
			return forStep(instance, ctx, in)
		}
		return forModel(instance, ctx, in)
	})
}
