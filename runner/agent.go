package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// A fatalError comes from a sub-agent and is not for the calling model to see:
// the call stays open, so that a resume continues exactly there.
type fatalError struct{ error }

// shortcomings are a sub-agent's own failures. They go to the model that called
// it, if that can still be asked.
var shortcomings = []Code{CodeInvalidOutput, CodeLimitExceeded, llm.CodeContextOverflow, llm.CodeOutputTruncated, llm.CodeContentFilter}

// describeSubAgent adds to a call's start what its sub-agent starts or goes on with.
func (c *conversation) describeSubAgent(j *job, started *ToolStarted) {
	var saved []snapshot.Layer
	if j.open.agent != nil {
		saved = j.open.agent.records
	} else {
		inputs, _ := c.inputsFor(j.tool.Agent) // runSubAgent reports those that do not fit
		started.Agent = &AgentTask{Prompt: j.task, Inputs: inputs}
	}
	// Drift, and any state that cannot be used, were reported when the run began.
	layers, _ := new(drift).compareLayers(saved, j.tool.Agent)
	if layers != nil {
		started.Plan = &PlanInfo{Layers: layers}
	}
}

// inputsFor binds a sub-agent's inputs to the caller's of the same names.
func (c *conversation) inputsFor(child *compositor.Plan) (map[string]any, error) {
	given := map[string]any{}
	for _, name := range child.Inputs.Names() {
		if value, ok := c.setup.inputs[name]; ok {
			given[name] = value
		}
	}
	return child.Inputs.Bind(given)
}

// runSubAgent runs a job's sub-agent, from wherever its state stands.
func (c *conversation) runSubAgent(ctx context.Context, j *job) (ToolResult, error) {
	plan := j.tool.Agent
	inputs, err := c.inputsFor(plan) // anew, since its spec may have changed
	if err != nil {
		return ToolResult{}, fmt.Errorf("the sub-agent cannot start: %w", err)
	}
	child := &conversation{
		state: j.open.agent, run: c.run, plan: plan, parent: c, path: append(slices.Clip(c.path), j.call.ID),
		limits: &plan.Spec.Limits, setup: setup{inputs: inputs, records: j.open.agent.records},
	}
	output, err := child.work(ctx, j.tool.layer, func(_ context.Context, entryErr error) error {
		if entryErr != nil {
			return entryErr
		}
		return child.checkEntered(new(drift))
	})
	if err != nil {
		err = c.subAgentError(ctx, child, err)
	}
	if _, staysOpen := errors.AsType[fatalError](err); staysOpen {
		return ToolResult{}, err
	}
	c.run.retire(child.layers)
	result := Result{Output: output, Structured: child.shaper != nil}
	return ToolResult{Content: result.Text()}, err
}

// subAgentError returns the error that the calling model gets, or a fatalError.
func (c *conversation) subAgentError(ctx context.Context, child *conversation, err error) error {
	if ctx.Err() != nil || c.exhausted() || !slices.Contains(shortcomings, AsError(err).Code) {
		return fatalError{err}
	}
	c.run.closeLeftovers(child.path, child.state, false)
	if len(child.deferred()) == 0 {
		return errors.New("the sub-agent failed: " + err.Error())
	}
	// Its calls still wait. Whoever answers them must be able to get them run.
	if AsError(err).Reason == "timeout" {
		child.elapsed = 0
	}
	return fatalError{errSuspended}
}

func (r *run) retire(layers *compositor.Composition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retired = append(r.retired, layers)
}
