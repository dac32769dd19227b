package tools

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/layers/internal/step"
	"github.com/compose/compose/layers/internal/typedtool"
	"github.com/compose/compose/runner"
)

// A Function is a Go function that a spec can name as a tool's func.
type Function struct {
	name        string
	description string
	parameters  json.RawMessage
	returns     json.RawMessage // nil if the result may be text
	run         func(context.Context, *runner.Call) (runner.ToolResult, error)
	waits       bool
	// fingerprint changes with the fields of the function's argument.
	fingerprint uint32
}

// Func makes a tool of f. Its parameters are the [spec.SchemaFor] In, a struct.
// Its result goes to the model as it is if it is a string or a
// [runner.ToolResult], and otherwise as JSON. Its context has the values of the
// one given to the run, and the call: see [CallOf]. Calls may be concurrent.
//
// A flow reads a JSON result as a value, and checks its expressions against the
// schema of Out. If Out is an interface, the flow gets text unless its step has a schema.
// A nil slice or map, at any depth, is [] or {} for a flow, and null for a model.
func Func[In, Out any](name, description string, f func(context.Context, In) (Out, error)) Function {
	tool := typedtool.Func(new(runner.Tool), func(ctx context.Context, call *runner.Call, in In) (runner.ToolResult, error) {
		out, err := f(context.WithValue(ctx, callKey{}, call), in)
		if err != nil {
			return runner.ToolResult{}, err
		}
		result, err := resultOf(out)
		if err == nil && call.Step != "" { // a value that encodes has no cycle
			result, err = resultOf(withEmptyForNil(out))
		}
		if call.Step != "" && len(result.Content) > step.MaxResult {
			return runner.ToolResult{}, fmt.Errorf("the function succeeded, but %w", step.TooLarge("its result"))
		}
		return result, err
	})
	return Function{
		name:        name,
		description: description,
		parameters:  tool.Parameters,
		returns:     returnsOf[Out](),
		run:         tool.Run,
		fingerprint: fingerprintOf[In](tool.Parameters),
	}
}

// Tool returns the function as a new tool, for a layer of your own to offer. You
// may set its other fields, such as Confirm, before the layer does.
//
// A test can call the tool's Run with a [runner.Call] of its own, which is what
// [CallOf] then returns. Run decodes the call's arguments but, unlike a run, does
// not check them against the tool's parameters.
func (f Function) Tool() *runner.Tool {
	return &runner.Tool{
		Name:        f.name,
		Description: f.description,
		Parameters:  slices.Clone(f.parameters),
		Returns:     slices.Clone(f.returns),
		Run:         f.run,
		MayWait:     f.waits,
	}
}

func resultOf(out any) (runner.ToolResult, error) {
	switch out := out.(type) {
	case string:
		return runner.ToolResult{Content: out}, nil
	case runner.ToolResult:
		return out, nil
	}
	encoded, err := schema.Encode(out)
	return runner.ToolResult{Content: string(encoded)}, err
}

// fingerprintOf sums up the plain Go form of In. Stored calls hold this sum, so it
// must not depend on what [spec.SchemaFor] makes of tags and methods. A change in
// those is still safe: a waiting call is checked against the schema again before it runs.
func fingerprintOf[In any](parameters json.RawMessage) uint32 {
	plain, err := jsonschema.For[In](nil)
	if err != nil { // only its methods make JSON of some type in it
		return crc32.ChecksumIEEE(parameters)
	}
	encoded, _ := json.Marshal(plain) // an inferred schema always encodes
	return crc32.ChecksumIEEE(encoded)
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
	tool.MayWait = f.waits
	tool.Returns = f.returns
	tool.Target = l.targetOf(b, config, f.destination())
	tool.Description = cmp.Or(tool.Description, f.description)
	if tool.Parameters == nil {
		// They are part of the tool's definition, though the spec does not show them.
		tool.Parameters = f.parameters
		tool.Digest += fmt.Sprintf("%08x", f.fingerprint)
	}
	return true
}
