package spectest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/runner"
)

// hasNoStub is in the error of a call that was kept from running.
const hasNoStub = "and has no stub, so it did not run"

// A setupError ends a case that its file does not provide for.
type setupError struct{ error }

// callTool is the middleware for tool calls. It lets one run only if that is
// harmless, or if a stub says so.
func (t *trial) callTool(ctx context.Context, tool *runner.Tool, call *runner.Call, run func(context.Context) (runner.ToolResult, error)) (runner.ToolResult, error) {
	made := t.origins.describe(call.ID, call.Name, call.Args)
	stub := t.takeStub(made)
	switch {
	case stub.Result != nil:
		value, err := schema.Decode(stub.Result)
		if content, isText := value.(string); isText {
			return runner.ToolResult{Content: content}, err
		}
		return runner.ToolResult{Content: string(stub.Result)}, err
	case stub.Error != "":
		return runner.ToolResult{}, errors.New(stub.Error)
	case tool.Kind() == runner.KindAgent && t.offline:
		if t.castAgent(tool, call, stub) {
			return run(ctx)
		}
		return runner.ToolResult{}, t.halt("the sub-agent %s has no script and no recording of %s; give it a stub with a script or a result", call.Name, call.Args)
	case stub.Run || stub.Script != nil || !needsStub(call.Layer.Layer, tool):
		return run(ctx)
	}
	return runner.ToolResult{}, t.halt("%s was called with %s "+hasNoStub+"; add under stubs\n"+
		"  - {tool: %s, result: …}\nor, to let it run, {tool: %[3]s, run: true}",
		callName(made.step, call.Name), text.Line(string(call.Args), 300), call.Name)
}

// needsStub reports whether running a tool could change something outside a case. A
// sub-agent cannot, though its own tools may. A memory layer's tools change only the case's memories.
func needsStub(layer *compositor.Layer, tool *runner.Tool) bool {
	return tool.Kind() == runner.KindFunction && !tool.ReadOnly && !compositor.Provides[runner.MemoryUser](layer)
}

// followCalls learns from an event what the stubs need: where a call comes from, or that a
// generate step begins.
func (t *trial) followCalls(e runner.Event) {
	t.origins.add(e)
	if started, ok := e.Data.(*runner.StepStarted); ok && started.Kind == drive.KindGenerate {
		t.castGeneration(started)
	}
}

// halt ends the case, and returns the reason.
func (t *trial) halt(format string, args ...any) error {
	err := setupError{fmt.Errorf(format, args...)}
	t.stop(err)
	return err
}

// takeStub returns the stub for a call, or a blank one.
func (t *trial) takeStub(call made) *Stub {
	t.mu.Lock()
	defer t.mu.Unlock()
	if stub, ok := t.taken[call.id]; ok {
		return stub
	}
	i := slices.IndexFunc(t.stubs, func(s *Stub) bool { return s.matches(call) })
	if i < 0 {
		return new(Stub)
	}
	stub := t.stubs[i]
	t.taken[call.id] = stub
	if stub.Once {
		t.stubs = slices.Delete(t.stubs, i, i+1)
	}
	return stub
}
