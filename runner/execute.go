package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/compose/compose/internal/drive"
	"github.com/compose/compose/internal/text"
)

// grace is how long a tool has to return once its context is done. After that
// the run goes on without it.
const grace = 3 * time.Second

// A job is an open call that has been allowed to run.
type job struct {
	open   *openCall       // as the state has it
	tool   boundTool       // zero for a flow's generate step
	call   Call            // as the tool gets it
	effect effect          // as events and people see it
	edited json.RawMessage // its arguments, if an approver gave them
	task   string          // the prompt of the sub-agent that it starts

	released drive.Call // if it is a flow's
	// Set by a sub-agent.
	ranAgent   bool
	structured bool // its output is JSON
	denied     bool // its flow has failed on a denial

	isRepeat bool // a crash cut its call, which is idempotent

	runs     toolRuns
	began    time.Time
	reported atomic.Bool // its outcome has been sent
}

// An outcome is how a job ended.
type outcome struct {
	job    *job
	result ToolResult
	err    error
}

// recordStart records that a job's tool is about to run.
func (c *conversation) recordStart(j *job) {
	if j.open.generates() { // it has no tool, and records its model calls by itself
		return
	}
	started := &ToolStarted{
		ID: j.call.ID, Name: j.call.Name, Args: j.effect.args, Step: j.call.Step, Idempotent: j.tool.Idempotent,
		ToolDigest: j.effect.toolDigest, Target: j.effect.target, TargetDigest: j.effect.targetDigest, Resumed: j.call.Resumed, EditedArgs: j.edited,
	}
	if j.tool.Kind() == KindAgent {
		c.describeSubAgent(j, started)
	}
	j.isRepeat = j.open.started != nil
	c.record(started)
	if j.open.step == nil {
		j.call.key = c.run.inheritedKey(j.call.ID)
	}
}

// runJob runs one job and sends exactly one outcome, whatever the tool does.
func (c *conversation) runJob(ctx context.Context, j *job, outcomes chan<- outcome) {
	growStack()
	report := func(o outcome) {
		if j.reported.CompareAndSwap(false, true) {
			outcomes <- o
		}
	}
	o := outcome{job: j, err: errNoResult}
	defer func() {
		if r := recover(); r != nil {
			o.err = c.reportPanic(j, r)
		}
		report(o)
	}()
	if j.open.generates() {
		o.result, o.err = c.runGeneration(ctx, j)
		return
	}
	if j.tool.Kind() == KindAgent { // it shares the state, so the run waits for it however long it takes
		o.result, o.err = c.callTool(ctx, j, c.middleware)
		return
	}

	if j.tool.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, j.tool.Timeout, toolTimeout(j.tool.Timeout))
		defer cancel()
	}
	stopWatching := context.AfterFunc(ctx, func() {
		time.AfterFunc(grace, func() { report(outcome{job: j, err: context.Cause(ctx)}) })
	})
	defer stopWatching()
	o.result, o.err = c.callTool(ctx, j, c.middleware)
	if o.err != nil && ctx.Err() != nil && o.wait() == nil && !o.hadNoEffect() {
		o.err = context.Cause(ctx)
	}
}

// reportPanic leaves the stack for the operator, and returns the error for the model.
func (c *conversation) reportPanic(j *job, value any) error {
	reason := text.Line(c.run.clean(fmt.Sprint(value)), 200)
	message := fmt.Sprintf("the tool %q panicked in the call %s", j.call.Name, j.call.ID)
	if len(c.screens.toolResult) == 0 { // else the reason is logged only as the call's result, once it has passed
		message += ": " + reason
	}
	if !c.exited.Load() {
		c.record(&Warning{Message: message, Stack: c.run.clean(string(debug.Stack()))})
	}
	return fmt.Errorf("%w: %s", errPanicked, reason)
}

var (
	errNoResult = errors.New("the tool stopped without a result")
	errPanicked = errors.New("the tool panicked")
)

// wait returns the wait that the job's own tool has asked for, or nil.
func (o outcome) wait() *Wait {
	w, _ := errors.AsType[*Wait](o.err)
	if o.job.tool.Kind() != KindFunction {
		return nil
	}
	return w
}

// isUnknown reports whether a job may have taken effect although it failed. A flow acts
// on a failure with no model to read it, so there a tool's own timeout and its panic count too.
func (o outcome) isUnknown() bool {
	isStep := o.job.open.step != nil && o.job.tool.Kind() == KindFunction
	brokeOff := errors.Is(o.err, context.DeadlineExceeded) || errors.Is(o.err, errPanicked)
	return errors.Is(o.err, ErrOutcomeUnknown) || isStep && brokeOff && !o.hadNoEffect()
}

type toolTimeout time.Duration

func (t toolTimeout) Error() string {
	return fmt.Sprintf("the tool timed out after %s; %v", time.Duration(t), ErrOutcomeUnknown)
}

func (toolTimeout) Unwrap() error { return ErrOutcomeUnknown }

// recordOutcome records how a job ended. It returns an error if the run cannot go
// on; the call then stays open, for the run's end or its recovery to deal with.
func (c *conversation) recordOutcome(ctx context.Context, o outcome) error {
	c.saveLayers()
	j := o.job
	if w := o.wait(); w != nil {
		deferred, err := c.beginToolsWait(j, w)
		if err == nil {
			c.record(deferred)
			return nil
		}
		o.err = fmt.Errorf("the tool ran and asked to wait, but %w", err)
	}
	if o.keepsApproval() {
		return c.takeBackStart(o)
	}
	if o.err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if fatal, ok := errors.AsType[fatalError](o.err); ok {
		if errors.Is(fatal.error, errSuspended) { // the other jobs go on
			c.park(j.open)
			return nil
		}
		return fatal.error
	}
	if j.open.generates() { // its outcome is recorded as the end of its step
		return nil
	}
	// A person decides again on a call that a person has approved. A flow has no model
	// that could weigh the doubt.
	unknown := o.isUnknown()
	if unknown && !j.tool.Idempotent && (j.open.approved || j.open.step != nil) {
		c.record(c.inStep(j.open, uncertain(j.open)))
		return nil
	}

	done := finished(j.call.ID, j.call.Name, o.result)
	done.DurationMS = time.Since(j.began).Milliseconds()
	if o.err != nil {
		done.Content = o.err.Error()
		done.IsError = true
		done.OutcomeUnknown = unknown
	}
	if j.open.step != nil && j.tool.Kind() == KindAgent {
		describeSubAgentEnd(o, done)
	}
	done, isChecked := c.finishCall(ctx, done)
	if !isChecked && j.open.step != nil { // a flow would take the note for the step's result
		return context.Cause(ctx)
	}
	if o.err == nil {
		c.withdraw(o.result.CancelCalls)
	}
	c.record(done)
	return nil
}

// park notes that a call's sub-agent can do nothing more without an answer.
func (c *conversation) park(open *openCall) {
	c.run.mu.Lock()
	defer c.run.mu.Unlock()
	open.isParked = true
}
