package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// A fatalError comes from a sub-agent and is not for the calling model to see:
// the call stays open, so that a resume continues exactly there.
type fatalError struct{ error }

// A sub-agent's own shortcomings go to the model that called it, if that can
// still be asked.
var shortcomings = []Code{CodeInvalidOutput, CodeLimitExceeded, llm.CodeContextOverflow, llm.CodeOutputTruncated, llm.CodeContentFilter}

// task returns what a job's sub-agent starts with.
func (c *conversation) task(j *job) *AgentTask {
	inputs, _ := c.inputsFor(j.tool.Agent) // delegate reports those that do not fit
	return &AgentTask{Prompt: gjson.GetBytes(j.effect.args, "task").String(), Inputs: inputs}
}

// inputsFor binds a sub-agent's inputs to the caller's of the same names.
func (c *conversation) inputsFor(child *compositor.Plan) (map[string]any, error) {
	given := map[string]any{}
	for _, name := range child.Inputs.Names() {
		if value, ok := c.inputs[name]; ok {
			given[name] = value
		}
	}
	return child.Inputs.Bind(given)
}

// delegate runs a sub-agent, from wherever its state stands.
func (c *conversation) delegate(ctx context.Context, j *job) (ToolResult, error) {
	r := c.run
	child := &conversation{state: j.open.agent, run: r, plan: j.tool.Agent, parent: c, path: append(slices.Clip(c.path), j.call.ID)}
	var err error
	if child.inputs, err = c.inputsFor(child.plan); err != nil { // anew, since its spec may have changed
		return ToolResult{}, fmt.Errorf("the sub-agent cannot start: %w", err)
	}
	if len(child.records) == 0 {
		if err := new(drift).rebase(child.state, child.plan); err != nil {
			return ToolResult{}, fatalError{err}
		}
	}
	output, err := child.work(ctx, j.tool.layer, func() error { return child.checkEntered(new(drift)) })
	if err != nil {
		if ctx.Err() != nil || c.exhausted() || !slices.Contains(shortcomings, AsError(err).Code) {
			return ToolResult{}, fatalError{err}
		}
		r.closeLeftovers(child.path, child.state, false)
		waiting := child.deferred()
		if slices.ContainsFunc(waiting, isUncertain) {
			child.elapsed = 0 // if its timeout cut that call, whoever settles it gives it time to go on
		}
		if len(waiting) > 0 {
			return ToolResult{}, fatalError{errSuspended}
		}
		err = errors.New("the sub-agent failed: " + err.Error())
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retired = append(r.retired, child.layers)
	return ToolResult{Content: (&Result{Output: output, Structured: child.shaper != nil}).Text()}, err
}

func isUncertain(call DeferredCall) bool { return call.Kind == snapshot.KindUncertain }
