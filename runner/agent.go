package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/compose/compose/compositor"
	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/schema"
	"github.com/compose/compose/internal/text"
	"github.com/compose/compose/llm"
	"github.com/compose/compose/snapshot"
)

// A fatalError comes from a sub-agent and is not for the calling model to see:
// the call stays open, so that a resume continues exactly there.
type fatalError struct{ error }

// shortcomings are a sub-agent's own failures. They go to the model that called
// it, if that can still be asked.
var shortcomings = []Code{CodeInvalidOutput, CodeStepFailed, CodeLimitExceeded, llm.CodeContextOverflow, llm.CodeOutputTruncated, llm.CodeContentFilter}

// failsStep reports whether an error of a sub-agent or of a generation is the failure
// of its step: the model or its provider has failed. Any other, such as a limit, ends
// the run, and neither a retry nor an on_error sees it.
func failsStep(err error) bool {
	endsRun := []Code{CodeLimitExceeded, CodeLayerError, CodeStoreError, CodeConflict, CodeSpecDrift, CodeInvalidSpec, CodeInvalidSnapshot, CodeInvalidRequest}
	return !slices.Contains(endsRun, AsError(err).Code)
}

// stepError returns such an error as the step has it. A provider's error keeps its code,
// and any other becomes step_failed.
func stepError(err error) *Error {
	coded := AsError(err)
	if !failsStep(coded) || coded.Code == CodeInvalidOutput || coded.Code == CodeStepFailed {
		coded.Code = CodeStepFailed
		coded.Reason = ""
	}
	return coded
}

// withTask gives the job of a sub-agent its prompt, or refuses it.
func (c *conversation) withTask(ctx context.Context, j *job) (*job, EventData) {
	task := gjson.GetBytes(j.effect.args, "task").String()
	if strings.TrimSpace(task) == "" {
		inputs, _ := c.inputsFor(j) // runSubAgent reports those that do not fit
		_, task = prompts(declared[Instructor](j.tool.Agent), inputs)
		task = c.run.clean(task)
	}
	task, blocked := c.screenTask(ctx, j.tool.Agent, task)
	if blocked != nil {
		return nil, c.run.fitResult(failed(j.call.ID, j.open.name(), "This call did not run: its task was "+blocked.Error()), c.limits)
	}
	j.task = task
	return j, nil
}

// describeSubAgent adds to a call's start what its sub-agent starts or goes on with.
func (c *conversation) describeSubAgent(j *job, started *ToolStarted) {
	var saved []snapshot.Layer
	if j.open.agent != nil {
		saved = j.open.agent.records
	} else {
		inputs, _ := c.inputsFor(j) // runSubAgent reports those that do not fit
		started.Agent = &AgentTask{Prompt: j.task, Inputs: inputs, Flow: HasFlow(j.tool.Agent)}
	}
	// Drift, and any state that cannot be used, were reported when the run began.
	layers, _ := new(drift).compareLayers(saved, j.tool.Agent)
	if layers != nil {
		started.Plan = &PlanInfo{Layers: layers}
	}
}

// describeSubAgentEnd adds to the end of a step's call what the flow must know of it.
func describeSubAgentEnd(o outcome, done *ToolFinished) {
	if o.err == nil {
		// Middleware may have answered for a flow, whose output can be any value.
		standsIn := !o.job.ranAgent && HasFlow(o.job.tool.Agent)
		done.Structured = o.job.structured || standsIn && gjson.Valid(done.Content)
		return
	}
	failure := stepError(o.err)
	done.Code = failure.Code
	done.Reason = failure.Reason
	done.Denied = o.job.denied
}

// inputsFor binds a sub-agent's inputs: those that are its tool's arguments to the
// call's, and the others to the caller's inputs of the same names.
func (c *conversation) inputsFor(j *job) (map[string]any, error) {
	decoded, _ := schema.Decode(j.effect.args) // they have been checked
	args, _ := decoded.(map[string]any)
	given := map[string]any{}
	for _, name := range j.tool.Agent.Inputs.Names() {
		source := c.setup.inputs
		if slices.Contains(j.tool.AgentInputs, name) {
			source = args
		}
		if value, ok := source[name]; ok {
			given[name] = value
		}
	}
	return j.tool.Agent.Inputs.Bind(given)
}

// runSubAgent runs a job's sub-agent, from wherever its state stands.
func (c *conversation) runSubAgent(ctx context.Context, j *job) (ToolResult, error) {
	j.ranAgent = true
	plan := j.tool.Agent
	inputs, err := c.inputsFor(j) // anew, since its spec may have changed
	if err != nil {
		return ToolResult{}, fmt.Errorf("the sub-agent cannot start: %w", err)
	}
	if HasFlow(plan) != (j.open.agent.flow != nil) {
		c.run.abandonInside(c.path, j.open)
		return ToolResult{}, errors.New("the sub-agent cannot go on: its spec has gained or lost its flow")
	}
	child := &conversation{
		state: j.open.agent, run: c.run, plan: plan, parent: c, path: append(slices.Clip(c.path), j.call.ID),
		limits: limitsFor(plan), driver: driverOf(plan), inSteps: joinSteps(c.inSteps, j.open),
		setup: setup{inputs: c.run.withCaller(plan, inputs), records: j.open.agent.records},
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
	mayGoOn := err != nil && j.open.step != nil && !j.released.IsFinalTry
	if !mayGoOn {
		c.run.retire(child.layers)
	}
	if err != nil && child.walkIsIdle {
		_, failure := child.walk.Result()
		j.denied = failure != nil && failure.Denied
	}
	j.structured = child.isStructured(output)
	result := Result{Output: output, Structured: j.structured}
	return ToolResult{Content: result.Text()}, err
}

// repeatWarning tells a model which calls of a failed flow another try would make again.
// It is empty for a caller that is a flow, whose next try goes on from the failed step.
func (c *conversation) repeatWarning(child *conversation) string {
	if c.driver != nil || child.flow == nil {
		return ""
	}
	var done []string
	for _, name := range child.flow.Names() {
		if step := child.flow.Step(name); step.Kind == drive.KindCall && step.Status == snapshot.StepSucceeded {
			done = append(done, name)
		}
	}
	if len(done) == 0 {
		return ""
	}
	return "\nThese steps have taken effect, and calling it again would repeat them: " + text.Line(strings.Join(done, ", "), 500)
}

// abandonInside closes the calls that are open in a sub-agent.
func (r *run) abandonInside(path []string, caller *openCall) {
	caller.agent.eachCall(append(slices.Clip(path), caller.ID), func(path []string, c *openCall) {
		r.record(path, failed(c.ID, c.name(), "The sub-agent that made this call cannot go on."))
	})
}

// subAgentError returns the error that the calling model or flow gets, or a fatalError.
func (c *conversation) subAgentError(ctx context.Context, child *conversation, err error) error {
	forCaller := failsStep(err)
	if c.driver == nil {
		forCaller = !c.exhausted() && slices.Contains(shortcomings, AsError(err).Code)
	}
	// A blocked message is no failure of the sub-agent that happened to take it.
	if blocked, ok := errors.AsType[*block](err); ok && blocked.isMail {
		forCaller = false
	}
	if ctx.Err() != nil || !forCaller {
		return fatalError{err}
	}
	c.run.closeLeftovers(child.path, child.state, false)
	if len(child.deferred()) == 0 {
		return fmt.Errorf("the sub-agent failed: %w%s", err, c.repeatWarning(child))
	}
	// Its calls still wait. Whoever answers them must be able to get them run. The warning
	// leaves out the error's message, which has passed no screen.
	failure := AsError(err)
	cause := strings.TrimSpace(string(failure.Code) + " " + failure.Reason)
	c.warn(fmt.Sprintf("the sub-agent %q has stopped (%s), and its call stays open because calls in it still wait", child.plan.Spec.Name, cause))
	if failure.Reason == "timeout" {
		child.elapsed = 0
	}
	return fatalError{errSuspended}
}

func (r *run) retire(layers *compositor.Composition) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.retired = append(r.retired, layers)
}
