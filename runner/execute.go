package runner

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/compose/compose/internal/text"
)

// grace is how long a tool has to return once its context is done. After that
// the run goes on without it.
const grace = 3 * time.Second

// A job is a call that may run.
type job struct {
	tool   boundTool
	open   *call
	call   Call
	effect effect // for events and people

	began    time.Time
	reported atomic.Bool
}

// An outcome is how a job ended.
type outcome struct {
	job    *job
	result ToolResult
	err    error
}

// execute runs jobs side by side, up to the limit. It returns once none is
// running, with the reason if it could not finish them all.
func (c *conversation) execute(ctx context.Context, jobs []*job) error {
	if len(jobs) == 0 {
		return nil
	}
	outcomes := make(chan outcome, len(jobs))
	var failure error
	for running := 0; running > 0 || len(jobs) > 0 && failure == nil; {
		var starting []*job
		if len(jobs) > 0 && failure == nil {
			if failure = c.halted(ctx); failure == nil {
				n := min(len(jobs), c.plan.Spec.Limits.ParallelTools-running)
				starting, jobs = jobs[:n], jobs[n:]
			}
		}
		for _, j := range starting {
			c.record(c.started(j))
			j.call.keyID = c.keyID(j.call.ID)
		}
		if err := c.run.commit(); err != nil {
			failure, starting = err, nil
		}
		for _, j := range starting {
			running, j.began = running+1, time.Now()
			go c.runJob(ctx, j, outcomes)
		}
		if running > 0 {
			running--
			failure = cmp.Or(failure, c.recordOutcome(ctx, <-outcomes))
		}
	}
	return failure
}

func (c *conversation) started(j *job) *ToolStarted {
	started := &ToolStarted{
		ID: j.call.ID, Name: j.call.Name, Args: j.effect.args, Idempotent: j.tool.Idempotent,
		ToolDigest: j.effect.toolDigest, Target: j.effect.target, TargetDigest: j.effect.targetDigest,
	}
	if j.tool.Agent != nil && j.open.agent == nil {
		started.Agent = c.task(j)
	}
	return started
}

// runJob runs one job and sends exactly one outcome, whatever the tool does.
func (c *conversation) runJob(ctx context.Context, j *job, outcomes chan<- outcome) {
	report := func(o outcome) {
		if j.reported.CompareAndSwap(false, true) {
			outcomes <- o
		}
	}
	o := outcome{job: j, err: errors.New("the tool stopped without a result")}
	defer func() {
		if r := recover(); r != nil {
			o.err = fmt.Errorf("the tool panicked: %s", text.Line(c.run.clean(fmt.Sprint(r)), 200))
		}
		report(o)
	}()
	if j.tool.Agent != nil {
		o.result, o.err = c.invoke(ctx, j)
		return
	}
	if j.tool.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, j.tool.Timeout, toolTimeout(j.tool.Timeout))
		defer cancel()
	}
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(grace, func() { report(outcome{job: j, err: context.Cause(ctx)}) })
	})()
	if o.result, o.err = c.invoke(ctx, j); o.err != nil && ctx.Err() != nil {
		o.err = context.Cause(ctx)
	}
}

// invoke runs a job's tool, through the request's Intercept if it has one.
func (c *conversation) invoke(ctx context.Context, j *job) (ToolResult, error) {
	intercept := c.run.req.Intercept
	if intercept == nil {
		return c.runTool(ctx, j)
	}
	seen := j.call.clone()
	return intercept(ctx, j.tool.Tool, seen, func(ctx context.Context) (ToolResult, error) {
		if !bytes.Equal(seen.Args, j.call.Args) {
			return ToolResult{}, errors.New("this call did not run: its arguments were changed after they had been judged and logged")
		}
		return c.runTool(ctx, j)
	})
}

func (c *conversation) runTool(ctx context.Context, j *job) (ToolResult, error) {
	if j.tool.Agent != nil {
		return c.delegate(ctx, j)
	}
	return j.tool.Run(ctx, &j.call)
}

type toolTimeout time.Duration

func (t toolTimeout) Error() string {
	return fmt.Sprintf("the tool timed out after %s; %v", time.Duration(t), ErrOutcomeUnknown)
}

func (toolTimeout) Unwrap() error { return ErrOutcomeUnknown }

// recordOutcome records an outcome. It returns an error if the run cannot go on; the
// call then stays open, for the run's end or its recovery to deal with.
func (c *conversation) recordOutcome(ctx context.Context, o outcome) error {
	c.saveLayers()
	j, done := o.job, finished(o.job.call.ID, o.job.call.Name, o.result)
	switch fatal, isFatal := errors.AsType[fatalError](o.err); {
	case o.err == nil:
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case isFatal && errors.Is(fatal.error, errSuspended):
		return nil
	case isFatal:
		return fatal.error
	case errors.Is(o.err, ErrOutcomeUnknown) && j.open.approved && !j.tool.Idempotent:
		c.record(uncertain(j.open.started))
		return nil
	default:
		done.Content = o.err.Error()
		done.IsError = true
		done.OutcomeUnknown = errors.Is(o.err, ErrOutcomeUnknown)
	}
	done.DurationMS = time.Since(j.began).Milliseconds()
	c.record(c.run.fitResult(done, c.plan))
	return nil
}
