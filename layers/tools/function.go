package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
	"github.com/compose/compose/spec"
)

// A Function is a Go function that a spec can name as a tool's func.
type Function struct {
	name, description string
	parameters        spec.Schema
	run               func(context.Context, *runner.Call) (runner.ToolResult, error)
}

// Func makes a tool of f. Its parameters are the [spec.SchemaFor] In, a struct.
// Its result goes to the model as it is if it is a string or a
// [runner.ToolResult], and otherwise as JSON. Its context has the values of the
// one given to the run, and the call: see [CallOf].
func Func[In, Out any](name, description string, f func(context.Context, In) (Out, error)) Function {
	return Function{name, description, spec.SchemaFor[In](), func(ctx context.Context, call *runner.Call) (runner.ToolResult, error) {
		var in In
		if err := schema.Unmarshal(call.Args, &in); err != nil {
			return runner.ToolResult{}, fmt.Errorf("the arguments are invalid: %w", err)
		}
		out, err := f(context.WithValue(ctx, callKey{}, call), in)
		if err != nil {
			return runner.ToolResult{}, err
		}
		switch out := any(out).(type) {
		case string:
			return runner.ToolResult{Content: out}, nil
		case runner.ToolResult:
			return out, nil
		}
		encoded, err := schema.Encode(out)
		return runner.ToolResult{Content: string(encoded)}, err
	}}
}

type callKey struct{}

// CallOf returns the call that a [Func] is serving, with its idempotency key
// and its session. It is nil for any other context.
func CallOf(ctx context.Context) *runner.Call {
	call, _ := ctx.Value(callKey{}).(*runner.Call)
	return call
}

func (l *layer) bindFunction(b *compositor.Build, config *Tool, tool *runner.Tool) bool {
	f, ok := l.functions[config.Func]
	if !ok {
		hint := cmp.Or(text.Hint(config.Func, slices.Collect(maps.Keys(l.functions))), "; only a Go program that embeds compose has functions")
		b.Errorf(&config.Func, "unknown function %q%s", config.Func, hint)
		return false
	}
	tool.Run = f.run
	tool.Target = l.targetOf(b, config, f.destination)
	tool.Description = cmp.Or(tool.Description, f.description)
	if tool.Parameters == nil {
		// They are part of the tool's definition, though the spec does not show them.
		tool.Parameters, tool.Digest = json.RawMessage(f.parameters), fmt.Sprintf("%s%08x", tool.Digest, crc32.ChecksumIEEE(f.parameters))
	}
	return true
}
